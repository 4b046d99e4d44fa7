#include "proxy/store/engine/sqlite/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/sqlite/page.h"
#include "proxy/store/engine/sqlite/witness.h"

#define DRAFT_FILE SQLITE_FILE ".new"

static bool discard(const struct folder *folder)
{
    unlinkat(folder->descriptor, DRAFT_FILE "-journal", 0);
    unlinkat(folder->descriptor, DRAFT_FILE "-wal", 0);
    unlinkat(folder->descriptor, DRAFT_FILE, 0);
    return false;
}

static bool give_up(const struct folder *folder, struct buffer *error)
{
    buffer_format(error, SQLITE_FILE " cannot be made: %s", strerror(errno));
    return discard(folder);
}

/* Runs `statements`, having asked for our layout in any file that they make. */
static bool lay_out(sqlite3 *connection, const char *statements, struct buffer *error)
{
    SCOPED(buffer_release) struct buffer page_size = {0};
    buffer_format(&page_size, "PRAGMA page_size = %d", PAGE_BYTES);
    if (sqlite3_exec(connection, page_size.data, NULL, NULL, NULL) == SQLITE_OK &&
        sqlite3_file_control(connection, "main", SQLITE_FCNTL_RESERVE_BYTES, &(int){PAGE_RESERVED_BYTES}) ==
            SQLITE_OK &&
        sqlite3_exec(connection, statements, NULL, NULL, NULL) == SQLITE_OK)
        return true;
    connection_explain(connection, error);
    return false;
}

static bool turn_on_log(const struct folder *folder, struct buffer *error)
{
    sqlite3 *draft = connection_open(folder, DRAFT_FILE, 0, NULL, error);
    if (!draft)
        return false;
    if (!connection_gives(draft, "PRAGMA journal_mode = WAL", "wal")) {
        buffer_format(error, SQLITE_FILE " cannot keep a write-ahead log here: ");
        connection_explain(draft, error);
    } else if (connection_number(draft, "PRAGMA page_size") != PAGE_BYTES) {
        buffer_format(error, "SQLite %s cannot change the size of its pages", sqlite3_libversion());
    }
    sqlite3_close(draft);
    return error->length == 0;
}

static bool stamp_pages(int descriptor)
{
    uint8_t pages[32 * PAGE_BYTES];
    ssize_t count = 0;
    for (int64_t offset = 0; (count = pread(descriptor, pages, sizeof pages, offset)) > 0; offset += count) {
        for (ssize_t done = 0; done + PAGE_BYTES <= count; done += PAGE_BYTES)
            page_stamp(pages + done, offset + done);
        if (pwrite(descriptor, pages, (size_t)count, offset) != count)
            return false;
    }
    return count == 0 && fsync(descriptor) == 0;
}

static bool finish(const struct folder *folder, struct buffer *error)
{
    if (!turn_on_log(folder, error))
        return discard(folder);
    int descriptor = openat(folder->descriptor, DRAFT_FILE, O_RDWR | O_CLOEXEC);
    bool stamped = (descriptor >= 0 && stamp_pages(descriptor)) || give_up(folder, error);
    if (descriptor >= 0)
        close(descriptor);
    return stamped;
}

static sqlite3 *begin(const struct folder *folder, struct buffer *error)
{
    discard(folder);
    return connection_open(folder, DRAFT_FILE, O_CREAT, NULL, error);
}

bool draft_empty(const struct folder *folder, struct buffer *error)
{
    sqlite3 *draft = begin(folder, error);
    bool made =
        draft &&
        lay_out(draft, "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA application_id = " APPLICATION_ID, error);
    sqlite3_close(draft);
    return made ? finish(folder, error) : discard(folder);
}

bool draft_copy(const struct folder *folder, sqlite3 *source, struct buffer *error)
{
    sqlite3 *empty = begin(folder, error);
    if (!empty)
        return discard(folder);
    sqlite3_close(empty);
    char *statement = memory_checked(sqlite3_mprintf("VACUUM INTO '%q/" DRAFT_FILE "'", folder->path.data));
    bool made = lay_out(source, statement, error);
    sqlite3_free(statement);
    return made ? finish(folder, error) : discard(folder);
}

/* The log and the witness of the file that was there must not meet the new one, even after a power cut. */
bool draft_adopt(const struct folder *folder, struct buffer *error)
{
    if (folder_file_size(folder, SQLITE_LOG_FILE) > 0) {
        buffer_format(error, SQLITE_LOG_FILE " cannot be emptied");
        return discard(folder);
    }
    unlinkat(folder->descriptor, WITNESS_FILE, 0);
    return (folder_sync_parents(folder) && folder_sync(folder) &&
            renameat(folder->descriptor, DRAFT_FILE, folder->descriptor, SQLITE_FILE) == 0 &&
            folder_sync(folder)) ||
           give_up(folder, error);
}
