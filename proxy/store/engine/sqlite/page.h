/* The pages of the database file, and the checksum that ends each of them.
 *
 * SQLite has no checksums, but leaves some bytes of each page to an extension if the file's header says so
 * (sqlite.org/fileformat2.html, 1.3.4). A file of format 1 has no such bytes. */
#pragma once

#include "policy/value/basics.h"

enum {
    /* A row that does not fit in what is left of a page wastes that, and a commit writes whole pages. */
    PAGE_BYTES = 1024,
    /* For the checksum. With two bits set, no one flipped bit makes a file look unguarded. */
    PAGE_RESERVED_BYTES = 6,
    /* Of a file without checksums, and the most that any of ours has. */
    UNGUARDED_PAGE_BYTES = 4096,

    FILE_HEADER_BYTES = 100,
    FILE_HEADER_RESERVED_AT = 20,
    /* SQLite never writes the page that begins here. */
    LOCK_PAGE_OFFSET = 1 << 30,
};

static inline uint32_t big_endian_at(const uint8_t *bytes)
{
    return (uint32_t)bytes[0] << 24 | (uint32_t)bytes[1] << 16 | (uint32_t)bytes[2] << 8 | bytes[3];
}

/* The checksum covers the page's place in the file too, so a page that is written to another is not sound. */
void page_stamp(uint8_t page[PAGE_BYTES], int64_t offset);
bool page_is_sound(const uint8_t page[PAGE_BYTES], int64_t offset);
/* For a page in the log, which has no checksum of ours yet. It is only kept in memory. */
uint64_t page_sum(const void *page, size_t bytes);
