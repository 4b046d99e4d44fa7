#include "proxy/store/engine/sqlite/file.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "proxy/store/engine/sqlite/draft.h"
#include "proxy/store/engine/sqlite/page.h"

/* A larger store is not read through at the start, but soon after: see chores.h. */
#define LARGEST_CHECKED_BYTES ((int64_t)(64 * MIB))

bool sqlite_file_explain(const struct sqlite_file *file, struct buffer *out)
{
    bool malformed = connection_met_damage(file->connection);
    if (file->guard && malformed)
        guard_note_damage(file->guard, "%s", sqlite3_errmsg(file->connection));
    const char *damage = file->guard ? guard_damage(file->guard) : NULL;
    if (damage)
        buffer_format(out, "%s", damage);
    else
        connection_explain(file->connection, out);
    return damage || malformed;
}

static enum file_verdict say(enum file_verdict verdict, const char *phrase, struct buffer *error)
{
    buffer_format(error, "%s", phrase);
    return verdict;
}

static enum file_verdict refuse(const char *what, struct buffer *error)
{
    buffer_format(error, "%s: %s", what, strerror(errno));
    return FILE_REFUSED;
}

/* ---- Before SQLite sees the files ---- */

static bool has_checksums(const struct folder *folder)
{
    uint8_t reserved = 0;
    int descriptor = openat(folder->descriptor, SQLITE_FILE, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool was_read = pread(descriptor, &reserved, 1, FILE_HEADER_RESERVED_AT) == 1;
    close(descriptor);
    return was_read && reserved;
}

/* SQLite would start afresh on a file that is missing or empty, and delete the log. */
static enum file_verdict find_or_make(const struct folder *folder, struct buffer *error)
{
    if (folder_file_size(folder, REPAIRED_FILE) >= 0)
        return say(FILE_DAMAGED, "a repair was begun and has not ended", error);
    int64_t size = folder_file_size(folder, SQLITE_FILE);
    if (size > 0)
        return FILE_OPEN;
    if (size == 0)
        return say(FILE_DAMAGED, SQLITE_FILE " is empty", error);
    if (folder_file_size(folder, SQLITE_LOG_FILE) > 0 || folder_file_size(folder, WITNESS_FILE) >= 0)
        return say(FILE_DAMAGED, SQLITE_FILE " is missing", error);
    return draft_empty(folder, error) && draft_adopt(folder, error) ? FILE_OPEN : FILE_REFUSED;
}

static enum file_verdict check_log(struct sqlite_file *file, const struct folder *folder,
                                   const struct testimony *testimony, struct buffer *error)
{
    bool guarded = has_checksums(folder);
    SCOPED(log_release) struct log log = {0};
    if (!log_read(&log, folder, testimony, guarded ? PAGE_BYTES : UNGUARDED_PAGE_BYTES))
        return refuse(SQLITE_LOG_FILE " cannot be read", error);
    if (log.verdict == LOG_DAMAGED)
        return say(FILE_DAMAGED, SQLITE_LOG_FILE " has lost some of what was synced", error);
    if (log.verdict == LOG_SPENT && unlinkat(folder->descriptor, SQLITE_LOG_FILE, 0) != 0)
        return refuse(SQLITE_LOG_FILE " cannot be removed", error);
    file->guard = guarded ? guard_new(folder, testimony, &log) : NULL;
    return FILE_OPEN;
}

/* ---- Through SQLite ---- */

/* `otherwise` is the verdict, and `phrase` the cause, if the PRAGMA works and gives another value. */
static enum file_verdict expect(const struct sqlite_file *file, const char *pragma, const char *expected,
                                enum file_verdict otherwise, const char *phrase, struct buffer *error)
{
    if (connection_gives(file->connection, pragma, expected))
        return FILE_OPEN;
    if (sqlite3_errcode(file->connection) == SQLITE_OK && !(file->guard && guard_damage(file->guard)))
        return say(otherwise, phrase, error);
    return sqlite_file_explain(file, error) ? FILE_DAMAGED : FILE_REFUSED;
}

/* Checksums take a fraction of the time of SQLite's check, but cannot show pages that are of different ages,
 * as in a copy of a store that was in use. So they are enough only after an orderly stop. */
static enum file_verdict read_through(struct sqlite_file *file, enum file_check check, bool was_closed,
                                      struct buffer *error)
{
    if (check == CHECK_FOR_START && was_closed && file->guard &&
        guard_patrol(file->guard, &(int64_t){0}, LARGEST_CHECKED_BYTES))
        return guard_damage(file->guard) ? say(FILE_DAMAGED, guard_damage(file->guard), error) : FILE_OPEN;
    return expect(file, check == CHECK_FOR_REPAIR ? "PRAGMA integrity_check(1)" : "PRAGMA quick_check(1)",
                  "ok", FILE_DAMAGED, SQLITE_FILE " fails SQLite's check", error);
}

static enum file_verdict connect_and_check(struct sqlite_file *file, const struct folder *folder,
                                           enum file_check check, bool was_closed, struct buffer *error)
{
    bool has_log = folder_file_size(folder, SQLITE_LOG_FILE) > 0;
    file->connection =
        connection_open(folder, SQLITE_FILE, 0, file->guard ? guard_vfs_name(file->guard) : NULL, error);
    if (!file->connection)
        return FILE_REFUSED;
    sqlite3_db_config(file->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, (int)has_log, NULL);
    enum file_verdict verdict = expect(file, "PRAGMA application_id", APPLICATION_ID, FILE_REFUSED,
                                       SQLITE_FILE " is damaged, or is not a Postern store", error);
    file->was_read_through =
        check == CHECK_FOR_REPAIR || folder_file_size(folder, SQLITE_FILE) <= LARGEST_CHECKED_BYTES;
    if (verdict == FILE_OPEN && file->was_read_through)
        verdict = read_through(file, check, was_closed, error);
    /* The first read has made the log. SQLite syncs its name too, but ignores a failure to. */
    return verdict != FILE_OPEN || folder_sync(folder) ? verdict
                                                       : refuse("the folder cannot be synced", error);
}

enum file_verdict sqlite_file_open(struct sqlite_file *file, const struct folder *folder,
                                   enum file_check check, struct buffer *error)
{
    *file = (struct sqlite_file){0};
    struct testimony testimony = witness_read(folder);
    bool was_closed = testimony.spent && folder_file_size(folder, SQLITE_LOG_FILE) < 0;
    enum file_verdict verdict = find_or_make(folder, error);
    if (verdict == FILE_OPEN && testimony.damaged && check == CHECK_FOR_START)
        verdict = say(FILE_DAMAGED, "damage was met when it was last used", error);
    if (verdict == FILE_OPEN)
        verdict = check_log(file, folder, &testimony, error);
    if (verdict == FILE_OPEN)
        verdict = connect_and_check(file, folder, check, was_closed, error);
    if (verdict != FILE_OPEN)
        sqlite_file_close(file, false);
    return verdict;
}

void sqlite_file_close(struct sqlite_file *file, bool checkpoint)
{
    if (file->connection) {
        for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(file->connection, NULL));)
            sqlite3_finalize(statement);
        if (checkpoint)
            sqlite3_db_config(file->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
        sqlite3_close(file->connection);
    }
    guard_free(file->guard);
    *file = (struct sqlite_file){0};
}
