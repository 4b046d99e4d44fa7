#include "proxy/store/repair/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/value/memory.h"

enum {
    SAMPLED_PAGES = 256,
    MAP_ENTRY_BYTES = 5,
    MAP_ROOT = 1,
    MAP_TREE = 5,
};

static bool read_exactly(int descriptor, uint8_t *out, size_t count, int64_t offset)
{
    return pread(descriptor, out, count, offset) == (ssize_t)count;
}

static bool any_page_is_sound(const struct image *image)
{
    uint8_t page[PAGE_BYTES];
    for (int64_t offset = 0; offset < (int64_t)SAMPLED_PAGES * PAGE_BYTES; offset += PAGE_BYTES)
        if (read_exactly(image->database, page, PAGE_BYTES, offset) && page_is_sound(page, offset))
            return true;
    return false;
}

/* The header may be what is damaged, so it is believed only if no page says otherwise. One that leaves room
 * for checksums which no page has is that of a file which SQLite has written anew, as VACUUM does. */
static void find_layout(struct image *image, const struct testimony *testimony)
{
    uint8_t header[FILE_HEADER_BYTES];
    bool has_header = read_exactly(image->database, header, sizeof header, 0) &&
                      memcmp(header, "SQLite format 3", sizeof "SQLite format 3") == 0;
    image->has_checksums = any_page_is_sound(image) || (!has_header && testimony->frames > 0);
    image->guarded =
        image->has_checksums || (has_header && header[FILE_HEADER_RESERVED_AT] == PAGE_RESERVED_BYTES);
    image->page_bytes = image->guarded ? PAGE_BYTES : UNGUARDED_PAGE_BYTES;
    image->usable_bytes = image->page_bytes - (image->guarded ? PAGE_RESERVED_BYTES : 0);
}

static void find_gap(struct image *image)
{
    const struct log *log = &image->log;
    size_t first = 0;
    for (; first < log->count && log->frames[first].page; first++)
        if (log->frames[first].database_pages)
            image->before_gap = first + 1;
    image->has_gap = first < log->count || !log->end_is_known;

    image->after_gap = log->count;
    while (log->end_is_known && image->after_gap > first && log->frames[image->after_gap - 1].page)
        image->after_gap--;
    image->certain = image->after_gap;
    while (image->certain < log->count && !log->frames[image->certain++].database_pages)
        continue;
}

static bool open_if_there(const struct folder *folder, const char *name, int *descriptor)
{
    *descriptor = openat(folder->descriptor, name, O_RDONLY | O_CLOEXEC);
    return *descriptor >= 0 || errno == ENOENT;
}

bool image_open(struct image *image, const struct folder *folder)
{
    *image =
        (struct image){.log_file = -1, .database_bytes = GREATER(folder_file_size(folder, SQLITE_FILE), 0)};
    if (!open_if_there(folder, SQLITE_FILE, &image->database) ||
        !open_if_there(folder, SQLITE_LOG_FILE, &image->log_file))
        return false;
    struct testimony testimony = witness_read(folder);
    find_layout(image, &testimony);
    if (!log_read(&image->log, folder, &testimony, image->page_bytes))
        return false;
    find_gap(image);
    return true;
}

void image_close(struct image *image)
{
    if (image->database >= 0)
        close(image->database);
    if (image->log_file >= 0)
        close(image->log_file);
    log_release(&image->log);
}

struct view view_of(const struct image *image, size_t frames)
{
    const struct frame *all = image->log.frames;
    struct view view = {image, (uint32_t)(image->database_bytes / (int64_t)image->page_bytes)};
    for (size_t i = 0; i < frames; i++)
        view.page_count =
            all[i].database_pages ? all[i].database_pages : GREATER(view.page_count, all[i].page);
    view.frames = memory_new_array((size_t)view.page_count + 1, sizeof *view.frames);
    for (size_t i = 0; i < frames; i++)
        if (all[i].page && all[i].page <= view.page_count)
            view.frames[all[i].page] = (uint32_t)i + 1;
    return view;
}

void view_release(struct view *view)
{
    free(view->frames);
}

bool view_read(const struct view *view, uint32_t number, uint8_t page[UNGUARDED_PAGE_BYTES])
{
    const struct image *image = view->image;
    size_t bytes = image->page_bytes;
    if (number == 0 || number > view->page_count)
        return false;
    if (view->frames[number])
        return read_exactly(image->log_file, page, bytes,
                            log_frame_offset(view->frames[number] - 1, bytes) + FRAME_HEADER_BYTES);
    int64_t offset = (int64_t)((number - 1) * bytes);
    if (!read_exactly(image->database, page, bytes, offset))
        return false;
    return image->has_checksums ? page_is_sound(page, offset)
                                : page[0] || memcmp(page, page + 1, bytes - 1) != 0;
}

bool view_is_whole(const struct view *view)
{
    uint8_t page[UNGUARDED_PAGE_BYTES];
    for (uint32_t number = 1; number <= view->page_count; number++)
        if (!view_read(view, number, page))
            return false;
    return true;
}

bool view_pages_agree(const struct view *view, uint32_t one, uint32_t other)
{
    return GREATER(view->frames[one], view->frames[other]) <= view->image->before_gap ||
           LESSER(view->frames[one], view->frames[other]) > view->image->after_gap;
}

enum page_use view_use_of(const struct view *view, uint32_t number, uint32_t *parent)
{
    const struct image *image = view->image;
    *parent = 0;
    if (number == 1)
        return USE_TREE;
    uint32_t stride = (uint32_t)(image->usable_bytes / MAP_ENTRY_BYTES) + 1;
    uint32_t map = (number - 2) / stride * stride + 2;
    map += map == LOCK_PAGE_OFFSET / image->page_bytes + 1;
    if (number <= map)
        return USE_OTHER;
    uint8_t page[UNGUARDED_PAGE_BYTES];
    if (!view_read(view, map, page) || !view_pages_agree(view, map, number))
        return USE_UNKNOWN;
    const uint8_t *entry = page + (size_t)(number - map - 1) * MAP_ENTRY_BYTES;
    *parent = big_endian_at(entry + 1);
    return entry[0] == MAP_ROOT || entry[0] == MAP_TREE ? USE_TREE : USE_OTHER;
}
