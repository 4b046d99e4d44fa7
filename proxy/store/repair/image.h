/* The pages of a damaged store, read from its database and its log without SQLite, and never written. */
#pragma once

#include "proxy/store/engine/sqlite/log.h"
#include "proxy/store/engine/sqlite/page.h"

struct image {
    int database; /* either descriptor is -1 if there is no such file */
    int log_file;
    bool guarded; /* its pages have room for checksums */
    bool has_checksums;
    size_t page_bytes;
    size_t usable_bytes;
    int64_t database_bytes;
    struct log log;

    /* Nobody knows which pages a lost frame held. So any page from before it may be out of date. These count
     * frames, and are all the log's length unless `has_gap`. */
    bool has_gap;
    size_t before_gap; /* up to the last commit before the first lost frame */
    size_t after_gap;  /* up to the last lost frame */
    size_t certain;    /* up to the first commit after that */
};

/* False, with errno set, if a file is there but cannot be opened. Close it either way. */
MUST_USE bool image_open(struct image *image, const struct folder *folder);
void image_close(struct image *image);

/* The store as the first so many frames leave it. */
struct view {
    const struct image *image;
    uint32_t page_count;
    uint32_t *frames; /* for each page: which frame has it, counted from 1, or 0 for the database */
};

struct view view_of(const struct image *image, size_t frames);
void view_release(struct view *view);

/* False if the page is damaged or missing. Without checksums, that means only that it is all zeros. */
MUST_USE bool view_read(const struct view *view, uint32_t number, uint8_t page[UNGUARDED_PAGE_BYTES]);
/* Whether all pages can be read. */
bool view_is_whole(const struct view *view);
/* Whether two pages are known to be of one time, as a row's must be. */
bool view_pages_agree(const struct view *view, uint32_t one, uint32_t other);

/* What the pointer map says of a page (sqlite.org/fileformat2.html, 1.8). */
enum page_use {
    USE_UNKNOWN,
    USE_TREE,
    USE_OTHER
};

/* For USE_TREE it also gives the page's parent, which is 0 for a root. */
enum page_use view_use_of(const struct view *view, uint32_t number, uint32_t *parent);
