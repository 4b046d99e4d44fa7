#include "proxy/store/engine/sqlite/page.h"

#include <string.h>
#include <xxhash.h>

enum {
    CHECKSUM_AT = PAGE_BYTES - PAGE_RESERVED_BYTES,
    DROPPED_BYTES = sizeof(XXH64_canonical_t) - PAGE_RESERVED_BYTES, /* the highest */
};

static XXH64_canonical_t checksum_of(const uint8_t *page, int64_t offset)
{
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(page, CHECKSUM_AT) + (uint64_t)(offset / PAGE_BYTES));
    return checksum;
}

void page_stamp(uint8_t page[PAGE_BYTES], int64_t offset)
{
    memcpy(page + CHECKSUM_AT, checksum_of(page, offset).digest + DROPPED_BYTES, PAGE_RESERVED_BYTES);
}

bool page_is_sound(const uint8_t page[PAGE_BYTES], int64_t offset)
{
    return offset == LOCK_PAGE_OFFSET ||
           memcmp(page + CHECKSUM_AT, checksum_of(page, offset).digest + DROPPED_BYTES,
                  PAGE_RESERVED_BYTES) == 0;
}

uint64_t page_sum(const void *page, size_t bytes)
{
    return XXH3_64bits(page, bytes);
}
