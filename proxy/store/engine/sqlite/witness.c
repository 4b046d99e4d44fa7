#include "proxy/store/engine/sqlite/witness.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "proxy/store/engine/sqlite/page.h"

/* It lies within one sector, so a power cut leaves either the old record or the new. Numbers are big-endian.
 */
struct record {
    uint8_t log_header[LOG_HEADER_BYTES];
    uint32_t frames;
    uint32_t flags;
    uint32_t checksum;
};

enum {
    FLAG_SPENT = 1,
    FLAG_DAMAGED = 2
};

static uint32_t checksum_of(const struct record *record)
{
    return htonl((uint32_t)crc32(0, (const Bytef *)record, offsetof(struct record, checksum)));
}

/* By how its header begins: the name of the format, and pages of 4096 bytes with none reserved. */
static bool database_is_unguarded(const struct folder *folder)
{
    static const char unguarded[FILE_HEADER_RESERVED_AT + 1] = "SQLite format 3\0\x10\0\2\2";
    char header[sizeof unguarded];
    int descriptor = openat(folder->descriptor, SQLITE_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool was_read = read(descriptor, header, sizeof header) == sizeof header;
    close(descriptor);
    return was_read && memcmp(header, unguarded, sizeof header) == 0;
}

struct testimony witness_read(const struct folder *folder)
{
    struct testimony testimony = {0};
    if (database_is_unguarded(folder))
        return testimony;
    int descriptor = openat(folder->descriptor, WITNESS_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return testimony;
    struct record record;
    if (read(descriptor, &record, sizeof record) == sizeof record &&
        record.checksum == checksum_of(&record)) {
        memcpy(testimony.log_header, record.log_header, LOG_HEADER_BYTES);
        testimony.frames = ntohl(record.frames);
        testimony.spent = ntohl(record.flags) & FLAG_SPENT;
        testimony.damaged = ntohl(record.flags) & FLAG_DAMAGED;
    }
    close(descriptor);
    return testimony;
}

int witness_open(const struct folder *folder)
{
    return openat(folder->descriptor, WITNESS_FILE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool witness_write(int descriptor, const struct testimony *testimony)
{
    struct record record = {
        .frames = htonl(testimony->frames),
        .flags = htonl((testimony->spent ? FLAG_SPENT : 0) | (testimony->damaged ? FLAG_DAMAGED : 0)),
    };
    memcpy(record.log_header, testimony->log_header, LOG_HEADER_BYTES);
    record.checksum = checksum_of(&record);
    return pwrite(descriptor, &record, sizeof record, 0) == sizeof record;
}
