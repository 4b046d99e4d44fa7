#include "proxy/store/engine/sqlite/guard.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/sqlite/page.h"

enum {
    FRAME_BYTES = FRAME_HEADER_BYTES + PAGE_BYTES,
    /* SQLite writes each page, and each frame's header, with a call of its own. Neighbours are gathered,
     * but not many: Linux may cache a long write as one piece, all of which a later small one makes dirty. */
    GATHERED_BYTES = 16 * 1024,
    /* It reads each with a call of its own too, though a body's pages and a checkpoint's frames are in a row.
     */
    AHEAD_BYTES = 16 * 1024,
};

/* SQLite allocates this, and the real VFS's file follows it. */
struct file {
    sqlite3_file base;
    struct guard *guard;
    sqlite3_file *real;
    uint8_t *gathered;
    int gathered_bytes;
    int64_t gathered_at;

    uint8_t *ahead;
    int ahead_bytes;
    int64_t ahead_at;
    int64_t read_until; /* where the last read ended */
};

struct guard {
    sqlite3_vfs vfs;
    sqlite3_vfs *real;
    char name[32];
    const struct folder *folder;
    struct file *database;
    struct buffer damage;

    uint64_t *sums; /* of the page in each frame */
    size_t sum_count;
    uint8_t log_header[LOG_HEADER_BYTES];
    uint32_t committed;  /* frames */
    int64_t pages;       /* of the database, as of that commit */
    uint32_t next_pages; /* by the last frame's header that was written; 0 unless it ends a transaction */
    bool log_is_synced;
    bool log_is_suspect; /* Linux forgets what a failed sync was to write, also for an earlier process */
    bool may_be_torn;    /* the database, by a checkpoint that has not ended */

    struct testimony testimony;
    int witness; /* -1 until it is first written */
};

static struct file *file_of(sqlite3_file *base)
{
    return OWNER_OF(base, struct file, base);
}

#define REAL(file, method, ...) ((file)->real->pMethods->method((file)->real, ##__VA_ARGS__))

/* ---- Damage, and the witness ---- */

const char *guard_damage(const struct guard *guard)
{
    return guard->damage.data;
}

void guard_note_damage(struct guard *guard, const char *format, ...)
{
    if (guard_damage(guard))
        return;
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&guard->damage, format, arguments);
    va_end(arguments);
}

static bool write_witness(struct guard *guard)
{
    if (guard->witness < 0) {
        guard->witness = witness_open(guard->folder);
        if (guard->witness >= 0 && !folder_sync(guard->folder)) {
            close(guard->witness);
            guard->witness = -1;
        }
    }
    return guard->witness >= 0 && witness_write(guard->witness, &guard->testimony);
}

static bool sync_witness(struct guard *guard)
{
    return write_witness(guard) && fdatasync(guard->witness) == 0;
}

/* A witness that cannot be written stays behind, which does no harm. */
static void testify(struct guard *guard)
{
    struct testimony *testimony = &guard->testimony;
    if (!guard->log_is_synced || guard->log_is_suspect ||
        (testimony->frames == guard->committed &&
         memcmp(testimony->log_header, guard->log_header, LOG_HEADER_BYTES) == 0))
        return;
    *testimony = (struct testimony){.frames = guard->committed};
    memcpy(testimony->log_header, guard->log_header, LOG_HEADER_BYTES);
    write_witness(guard);
}

bool guard_committed(struct guard *guard, int frames)
{
    guard->committed = (uint32_t)frames;
    guard->pages = guard->next_pages;
    testify(guard);
    return !guard->log_is_suspect;
}

void guard_record_damage(struct guard *guard)
{
    if (guard->testimony.damaged)
        return;
    guard->testimony.damaged = true;
    sync_witness(guard);
}

/* ---- Either file ---- */

/* After a failure SQLite gives up the transaction or the checkpoint, and with it all that was gathered. */
static int flush(struct file *file)
{
    int count = file->gathered_bytes;
    file->gathered_bytes = 0;
    if (guard_damage(file->guard))
        return SQLITE_IOERR_DATA;
    return count ? REAL(file, xWrite, file->gathered, count, file->gathered_at) : SQLITE_OK;
}

static int gather(struct file *file, const void *bytes, int count, int64_t offset)
{
    assert(count <= GATHERED_BYTES);
    file->ahead_bytes = 0;
    if (offset != file->gathered_at + file->gathered_bytes || file->gathered_bytes + count > GATHERED_BYTES) {
        int result = flush(file);
        if (result != SQLITE_OK)
            return result;
        file->gathered_at = offset;
    }
    memcpy(file->gathered + file->gathered_bytes, bytes, (size_t)count);
    file->gathered_bytes += count;
    return SQLITE_OK;
}

/* What fails here, as at the end of the file, is left to a read of its own. */
static void read_ahead(struct file *file, int64_t offset)
{
    file->ahead_at = offset;
    file->ahead_bytes = REAL(file, xRead, file->ahead, AHEAD_BYTES, offset) == SQLITE_OK ? AHEAD_BYTES : 0;
}

static bool is_ahead(const struct file *file, int count, int64_t offset)
{
    return offset >= file->ahead_at && offset + count <= file->ahead_at + file->ahead_bytes;
}

static int read_bytes(struct file *file, void *out, int count, int64_t offset)
{
    int result = flush(file);
    if (result != SQLITE_OK)
        return result;
    bool goes_on = offset >= file->read_until && offset <= file->read_until + FRAME_HEADER_BYTES;
    file->read_until = offset + count;
    if (goes_on && count == PAGE_BYTES && !is_ahead(file, count, offset))
        read_ahead(file, offset);
    if (!is_ahead(file, count, offset))
        return REAL(file, xRead, out, count, offset);
    memcpy(out, file->ahead + (offset - file->ahead_at), (size_t)count);
    return SQLITE_OK;
}

static int sync_file(struct file *file, int flags)
{
    int result = flush(file);
    return result == SQLITE_OK ? REAL(file, xSync, flags) : result;
}

static int truncate_file(sqlite3_file *base, sqlite3_int64 size)
{
    file_of(base)->ahead_bytes = 0;
    int result = flush(file_of(base));
    return result == SQLITE_OK ? REAL(file_of(base), xTruncate, size) : result;
}

static int measure(sqlite3_file *base, sqlite3_int64 *size)
{
    int result = flush(file_of(base));
    return result == SQLITE_OK ? REAL(file_of(base), xFileSize, size) : result;
}

static int close_file(sqlite3_file *base)
{
    free(file_of(base)->gathered);
    free(file_of(base)->ahead);
    return REAL(file_of(base), xClose);
}

static int lock(sqlite3_file *base, int level)
{
    return REAL(file_of(base), xLock, level);
}

static int unlock(sqlite3_file *base, int level)
{
    return REAL(file_of(base), xUnlock, level);
}

static int check_reserved_lock(sqlite3_file *base, int *held)
{
    return REAL(file_of(base), xCheckReservedLock, held);
}

static int control(sqlite3_file *base, int operation, void *argument)
{
    return REAL(file_of(base), xFileControl, operation, argument);
}

static int sector_size(sqlite3_file *base)
{
    return REAL(file_of(base), xSectorSize);
}

static int characteristics(sqlite3_file *base)
{
    return REAL(file_of(base), xDeviceCharacteristics);
}

/* Version 1 has no shared memory, which an exclusive connection does without, and no mapping. */
#define COMMON_METHODS                                                                                    \
    .iVersion = 1, .xClose = close_file, .xTruncate = truncate_file, .xFileSize = measure, .xLock = lock, \
    .xUnlock = unlock, .xCheckReservedLock = check_reserved_lock, .xFileControl = control,                \
    .xSectorSize = sector_size, .xDeviceCharacteristics = characteristics

/* ---- The database ---- */

/* What a short read leaves out is zeroed, and so fails its checksum. */
static int read_pages(struct file *file, uint8_t *pages, int count, int64_t offset)
{
    int result = read_bytes(file, pages, count, offset);
    if (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ)
        return result;
    for (int done = 0; done < count; done += PAGE_BYTES)
        if (!page_is_sound(pages + done, offset + done))
            guard_note_damage(file->guard, "page %" PRId64 " of " SQLITE_FILE " fails its checksum",
                              (offset + done) / PAGE_BYTES + 1);
    return guard_damage(file->guard) ? SQLITE_IOERR_DATA : SQLITE_OK;
}

/* SQLite looks at the header before it knows whether the log has a newer first page, and reads it again. And
 * it may read a page that the transaction under way has added, only to overwrite it. */
static int read_database(sqlite3_file *base, void *out, int count, sqlite3_int64 offset)
{
    struct file *file = file_of(base);
    int within = (int)(offset % PAGE_BYTES);
    if (offset + count <= FILE_HEADER_BYTES || offset / PAGE_BYTES >= file->guard->pages)
        return read_bytes(file, out, count, offset);
    if (within + count > PAGE_BYTES) {
        guard_note_damage(file->guard, "the header of " SQLITE_FILE " gives the wrong size of pages");
        return SQLITE_IOERR_DATA;
    }
    if (count == PAGE_BYTES)
        return read_pages(file, out, count, offset);
    uint8_t page[PAGE_BYTES] = {0};
    int result = read_pages(file, page, PAGE_BYTES, offset - within);
    memcpy(out, page + within, (size_t)count);
    return result;
}

/* Only a checkpoint writes here. It has synced the log, all of which is needed from now until it ends. */
static int write_database(sqlite3_file *base, const void *page, int count, sqlite3_int64 offset)
{
    struct file *file = file_of(base);
    assert(count == PAGE_BYTES && offset % PAGE_BYTES == 0);
    if (!file->guard->may_be_torn)
        testify(file->guard);
    file->guard->may_be_torn = true;
    int result = gather(file, page, count, offset);
    if (result == SQLITE_OK)
        page_stamp(file->gathered + file->gathered_bytes - PAGE_BYTES, offset);
    return result;
}

/* With no other connection to hold it back, a checkpoint has by now copied the whole log. If this fails,
 * SQLite keeps the log. */
static int sync_database(sqlite3_file *base, int flags)
{
    struct guard *guard = file_of(base)->guard;
    int result = sync_file(file_of(base), flags);
    if (result != SQLITE_OK)
        return result;
    guard->may_be_torn = false;
    guard->testimony = (struct testimony){.frames = guard->committed, .spent = true};
    memcpy(guard->testimony.log_header, guard->log_header, LOG_HEADER_BYTES);
    return sync_witness(guard) ? SQLITE_OK : SQLITE_IOERR_FSYNC;
}

bool guard_patrol(struct guard *guard, int64_t *offset, int64_t count)
{
    sqlite3_int64 size = 0;
    if (guard->may_be_torn || measure(&guard->database->base, &size) != SQLITE_OK)
        return false;
    uint8_t *pages = memory_take(GATHERED_BYTES);
    for (int64_t end = LESSER(*offset + count, size); *offset < end && !guard_damage(guard);
         *offset += GATHERED_BYTES) {
        int length = (int)LESSER((size - *offset + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES, GATHERED_BYTES);
        if (read_pages(guard->database, pages, length, *offset) == SQLITE_IOERR_CORRUPTFS)
            guard_note_damage(guard, "the disk cannot read a part of " SQLITE_FILE);
    }
    free(pages);
    if (*offset >= size)
        *offset = 0;
    return true;
}

static const sqlite3_io_methods database_methods = {COMMON_METHODS, .xRead = read_database,
                                                    .xWrite = write_database, .xSync = sync_database};

/* ---- The log ---- */

/* Whether these bytes are the page of a frame, and if so of which. */
static bool is_page(int count, int64_t offset, size_t *index)
{
    *index = (size_t)((offset - LOG_HEADER_BYTES) / FRAME_BYTES);
    return count == PAGE_BYTES && offset == log_frame_offset(*index, PAGE_BYTES) + FRAME_HEADER_BYTES;
}

static void remember(struct guard *guard, size_t index, uint64_t sum)
{
    if (index >= guard->sum_count) {
        guard->sum_count = 2 * index + 64;
        guard->sums = memory_resize(guard->sums, guard->sum_count * sizeof *guard->sums);
    }
    guard->sums[index] = sum;
}

/* SQLite checks a frame only when it recovers the log, and not when a query or a checkpoint reads it. */
static int read_log(sqlite3_file *base, void *out, int count, sqlite3_int64 offset)
{
    struct guard *guard = file_of(base)->guard;
    int result = read_bytes(file_of(base), out, count, offset);
    size_t index = 0;
    if (!is_page(count, offset, &index) || (result != SQLITE_OK && result != SQLITE_IOERR_SHORT_READ))
        return result;
    if (result == SQLITE_OK && index < guard->sum_count && guard->sums[index] == page_sum(out, PAGE_BYTES))
        return SQLITE_OK;
    guard_note_damage(guard, "frame %zu of " SQLITE_LOG_FILE " fails its checksum", index + 1);
    return SQLITE_IOERR_DATA;
}

static void begin_log(struct guard *guard, const uint8_t *header)
{
    memcpy(guard->log_header, header, LOG_HEADER_BYTES);
    guard->committed = 0;
    guard->log_is_suspect = false;
    free(guard->sums);
    guard->sums = NULL;
    guard->sum_count = 0;
}

/* A commit must reach the system before SQLite reports it, synced or not. Its last write is the page of its
 * last frame, or that frame's header alone if SQLite had to go back and correct checksums. */
static int write_log(sqlite3_file *base, const void *bytes, int count, sqlite3_int64 offset)
{
    struct file *file = file_of(base);
    struct guard *guard = file->guard;
    guard->log_is_synced = false;
    size_t index = 0;
    if (offset == 0)
        begin_log(guard, bytes);
    else if (is_page(count, offset, &index))
        remember(guard, index, page_sum(bytes, PAGE_BYTES));
    else
        guard->next_pages = count == FRAME_HEADER_BYTES ? big_endian_at((const uint8_t *)bytes + 4) : 0;
    int result = gather(file, bytes, count, offset);
    bool may_be_last = guard->next_pages && (count == PAGE_BYTES || file->gathered_bytes == count);
    return result == SQLITE_OK && may_be_last ? flush(file) : result;
}

static int sync_log(sqlite3_file *base, int flags)
{
    struct guard *guard = file_of(base)->guard;
    int result = sync_file(file_of(base), flags);
    guard->log_is_synced = result == SQLITE_OK;
    guard->log_is_suspect |= result != SQLITE_OK;
    return result;
}

static const sqlite3_io_methods log_methods = {COMMON_METHODS, .xRead = read_log, .xWrite = write_log,
                                               .xSync = sync_log};

/* ---- The VFS ---- */

static int open_file(sqlite3_vfs *vfs, const char *name, sqlite3_file *base, int flags, int *out_flags)
{
    struct guard *guard = OWNER_OF(vfs, struct guard, vfs);
    bool is_draft = flags & SQLITE_OPEN_MAIN_DB && guard->database; /* which VACUUM INTO opens through us */
    if (is_draft || !(flags & (SQLITE_OPEN_MAIN_DB | SQLITE_OPEN_WAL)))
        return guard->real->xOpen(guard->real, name, base, flags, out_flags);
    struct file *file = file_of(base);
    *file = (struct file){.guard = guard, .real = (sqlite3_file *)(file + 1)};
    int result = guard->real->xOpen(guard->real, name, file->real, flags, out_flags);
    if (result != SQLITE_OK)
        return result;
    file->gathered = memory_take(GATHERED_BYTES);
    file->ahead = memory_take(AHEAD_BYTES);
    base->pMethods = flags & SQLITE_OPEN_WAL ? &log_methods : &database_methods;
    if (flags & SQLITE_OPEN_MAIN_DB)
        guard->database = file;
    return SQLITE_OK;
}

struct guard *guard_new(const struct folder *folder, const struct testimony *testimony, const struct log *log)
{
    struct guard *guard = NEW(struct guard);
    *guard = (struct guard){
        .real = memory_checked(sqlite3_vfs_find(NULL)),
        .folder = folder,
        .committed = (uint32_t)log->count,
        .pages = log->count ? log->frames[log->count - 1].database_pages
                            : (folder_file_size(folder, SQLITE_FILE) + PAGE_BYTES - 1) / PAGE_BYTES,
        .log_is_suspect = log->count > 0,
        .may_be_torn = log->count > 0,
        .testimony = *testimony,
        .witness = -1,
    };
    memcpy(guard->log_header, log->header, LOG_HEADER_BYTES);
    for (size_t i = 0; i < log->count; i++)
        remember(guard, i, log->frames[i].sum);

    (void)snprintf(guard->name, sizeof guard->name, "guard-%p", (void *)guard);
    guard->vfs = *guard->real;
    guard->vfs.zName = guard->name;
    guard->vfs.szOsFile += (int)sizeof(struct file);
    guard->vfs.xOpen = open_file;
    sqlite3_vfs_register(&guard->vfs, false);
    return guard;
}

const char *guard_vfs_name(const struct guard *guard)
{
    return guard->name;
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    sqlite3_vfs_unregister(&guard->vfs);
    if (guard->witness >= 0)
        close(guard->witness);
    buffer_release(&guard->damage);
    free(guard->sums);
    free(guard);
}
