#include "proxy/store/engine/sqlite/page.h"

#include <arpa/inet.h>
#include <string.h>
#include <zlib.h>

enum {
    CHECKSUM_AT = PAGE_BYTES - sizeof(uint32_t)
};

static uint32_t checksum_of(const uint8_t *page, int64_t offset)
{
    return (uint32_t)crc32((uLong)(offset / PAGE_BYTES + 1), page, CHECKSUM_AT);
}

void page_stamp(uint8_t page[PAGE_BYTES], int64_t offset)
{
    uint32_t checksum = htonl(checksum_of(page, offset));
    memcpy(page + CHECKSUM_AT, &checksum, sizeof checksum);
}

bool page_is_sound(const uint8_t page[PAGE_BYTES], int64_t offset)
{
    return offset == LOCK_PAGE_OFFSET || big_endian_at(page + CHECKSUM_AT) == checksum_of(page, offset);
}
