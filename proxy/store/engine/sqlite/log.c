#include "proxy/store/engine/sqlite/log.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/sqlite/page.h"

enum {
    MAGIC = 0x377f0682, /* its last bit is set if checksums read words as big-endian */
    HEADER_PAGE_BYTES_AT = 8,
    HEADER_SALTS_AT = 16,
    HEADER_SUM_AT = 24,
    FRAME_DATABASE_PAGES_AT = 4,
    FRAME_SALTS_AT = 8,
    FRAME_SUM_AT = 16,
    SALTS_BYTES = 8,
};

/* The log's own checksum, of a multiple of 8 bytes, going on from `sum`. */
static uint64_t log_checksum(uint64_t sum, const uint8_t *bytes, size_t count, bool big_endian)
{
    uint32_t first = (uint32_t)(sum >> 32);
    uint32_t second = (uint32_t)sum;
    for (uint32_t words[2]; count; bytes += sizeof words, count -= sizeof words) {
        memcpy(words, bytes, sizeof words);
        first += (big_endian ? be32toh(words[0]) : le32toh(words[0])) + second;
        second += (big_endian ? be32toh(words[1]) : le32toh(words[1])) + first;
    }
    return (uint64_t)first << 32 | second;
}

static uint64_t sum_at(const uint8_t *bytes)
{
    return (uint64_t)big_endian_at(bytes) << 32 | big_endian_at(bytes + 4);
}

static bool is_big_endian(const uint8_t *header)
{
    return big_endian_at(header) & 1;
}

static bool header_is_sound(const uint8_t *header, size_t page_bytes)
{
    return (big_endian_at(header) & ~1U) == MAGIC &&
           big_endian_at(header + HEADER_PAGE_BYTES_AT) == page_bytes &&
           log_checksum(0, header, HEADER_SUM_AT, is_big_endian(header)) == sum_at(header + HEADER_SUM_AT);
}

/* Each frame's checksum goes on from the one that is written in the frame before. So frames can be checked
 * again soon after a bad one. */
static struct frame read_frame(int descriptor, const struct log *log, size_t page_bytes, uint64_t *sum)
{
    uint8_t bytes[FRAME_HEADER_BYTES + UNGUARDED_PAGE_BYTES];
    size_t length = FRAME_HEADER_BYTES + page_bytes;
    if (pread(descriptor, bytes, length, log_frame_offset(log->count, page_bytes)) != (ssize_t)length)
        return (struct frame){0};
    const uint8_t *page = bytes + FRAME_HEADER_BYTES;
    bool big_endian = is_big_endian(log->header);
    uint64_t expected =
        log_checksum(log_checksum(*sum, bytes, FRAME_SALTS_AT, big_endian), page, page_bytes, big_endian);
    *sum = sum_at(bytes + FRAME_SUM_AT);
    if (*sum != expected || memcmp(bytes + FRAME_SALTS_AT, log->header + HEADER_SALTS_AT, SALTS_BYTES) != 0)
        return (struct frame){0};
    return (struct frame){big_endian_at(bytes), big_endian_at(bytes + FRAME_DATABASE_PAGES_AT),
                          page_sum(page, page_bytes)};
}

/* Returns whether the first `synced` frames are all sound. Past those, a bad one is the end. */
static bool read_frames(int descriptor, struct log *log, size_t page_bytes, size_t synced)
{
    bool whole = true;
    size_t committed = synced;
    uint64_t sum = sum_at(log->header + HEADER_SUM_AT);
    for (size_t capacity = 0;;) {
        struct frame frame = read_frame(descriptor, log, page_bytes, &sum);
        if (!frame.page && log->count >= synced)
            break;
        if (log->count == capacity) {
            capacity = 2 * capacity + 64;
            log->frames = memory_resize(log->frames, capacity * sizeof *log->frames);
        }
        log->frames[log->count++] = frame;
        whole = whole && frame.page;
        if (frame.database_pages)
            committed = GREATER(committed, log->count);
    }
    log->count = committed;
    return whole;
}

/* SQLite syncs a log's header before it writes a frame, and the witness is synced as spent before the next
 * log begins. So no power cut leaves frames without a header, or another header than the witness needs. */
static void judge(int descriptor, struct log *log, const struct testimony *testimony, size_t page_bytes)
{
    bool has_header = pread(descriptor, log->header, LOG_HEADER_BYTES, 0) == LOG_HEADER_BYTES &&
                      header_is_sound(log->header, page_bytes);
    bool is_witnessed = has_header && memcmp(log->header, testimony->log_header, LOG_HEADER_BYTES) == 0;
    if (testimony->frames && !testimony->spent && !is_witnessed) {
        memcpy(log->header, testimony->log_header, LOG_HEADER_BYTES);
        read_frames(descriptor, log, page_bytes, testimony->frames);
        log->verdict = LOG_DAMAGED;
        log->end_is_known = !has_header;
    } else if (!has_header && lseek(descriptor, 0, SEEK_END) > LOG_HEADER_BYTES) {
        log->verdict = LOG_DAMAGED;
        log->end_is_known = false;
    } else if (has_header &&
               !read_frames(descriptor, log, page_bytes, is_witnessed ? testimony->frames : 0)) {
        log->verdict = testimony->spent ? LOG_SPENT : LOG_DAMAGED;
        log->count = testimony->spent ? 0 : log->count;
    }
}

bool log_read(struct log *log, const struct folder *folder, const struct testimony *testimony,
              size_t page_bytes)
{
    assert(page_bytes <= UNGUARDED_PAGE_BYTES);
    *log = (struct log){.verdict = LOG_SOUND, .end_is_known = true};
    int descriptor = openat(folder->descriptor, SQLITE_LOG_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0 && errno != ENOENT)
        return false;
    judge(descriptor, log, testimony, page_bytes); /* every read of a log that is missing fails */
    if (descriptor >= 0)
        close(descriptor);
    return true;
}

void log_release(struct log *log)
{
    free(log->frames);
    *log = (struct log){0};
}
