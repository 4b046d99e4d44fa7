/* The embedded engine: one connection to one file, with a write-ahead log. */
#include <inttypes.h>
#include <openssl/sha.h>
#include <signal.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/sqlite/file.h"

enum {
    PAGE_BYTES = 4096,
    ROOM_RETRY_MS = 200
};

struct sqlite {
    struct database database;
    sqlite3 *connection;
    struct folder folder;
    sqlite3_stmt *statement; /* the one that ran last */
    int step;                /* what its last step gave */
    bool row_is_unread;
    bool synced;
    bool write_failed; /* perhaps for want of room */
    store_ms seek_room_at;
};

static struct sqlite *sqlite_of(struct database *database)
{
    return OWNER_OF(database, struct sqlite, database);
}

static void check(struct sqlite *sqlite, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || sql_failed(&sqlite->database))
        return;
    sqlite->write_failed =
        result == SQLITE_FULL || sqlite3_extended_errcode(sqlite->connection) == SQLITE_IOERR_WRITE;
    sqlite_explain(sqlite->connection, &sqlite->database.error);
}

static void end_statement(struct sqlite *sqlite)
{
    sqlite3_stmt *statement = sqlite->statement;
    sqlite->statement = NULL;
    check(sqlite, sqlite3_reset(statement));
}

/* For a PRAGMA, which takes effect when it is prepared and has no parameters. */
PRINTF_LIKE(2, 3) static void configure(struct sqlite *sqlite, const char *format, ...)
{
    SCOPED(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    end_statement(sqlite);
    check(sqlite, sqlite3_exec(sqlite->connection, text.data, NULL, NULL, NULL));
}

static void *prepare(struct database *database, const char *text)
{
    struct sqlite *sqlite = sqlite_of(database);
    sqlite3_stmt *statement = NULL;
    check(sqlite,
          sqlite3_prepare_v3(sqlite->connection, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int index, struct sql_value value)
{
    const char *bytes = value.bytes.data ? value.bytes.data : ""; /* a null pointer would bind NULL */
    switch (value.type) {
    case SQL_INTEGER:
        return sqlite3_bind_int64(statement, index, value.integer);
    case SQL_TEXT:
        return sqlite3_bind_text64(statement, index, bytes, value.bytes.length, SQLITE_STATIC, SQLITE_UTF8);
    case SQL_BYTES:
        return sqlite3_bind_blob64(statement, index, bytes, value.bytes.length, SQLITE_STATIC);
    case SQL_NULL:
        break;
    }
    return sqlite3_bind_null(statement, index);
}

static void step(struct sqlite *sqlite)
{
    sqlite->step = sqlite3_step(sqlite->statement);
    check(sqlite, sqlite->step);
}

static void run(struct database *database, void *statement, const struct sql_value *values, size_t count)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    sqlite->statement = statement;
    for (size_t i = 0; i < count; i++)
        check(sqlite, bind_value(statement, (int)i + 1, values[i]));
    if (!sql_failed(database))
        step(sqlite);
    sqlite->row_is_unread = true;
}

static void count_changed(struct database *database, int64_t *count)
{
    *count = sqlite3_changes(sqlite_of(database)->connection);
}

/* A statement is carried out when it is run. */
static void settle(struct database *database)
{
    (void)database;
}

static bool next(struct database *database)
{
    struct sqlite *sqlite = sqlite_of(database);
    if (!sqlite->row_is_unread && sqlite->step == SQLITE_ROW)
        step(sqlite);
    sqlite->row_is_unread = false;
    return sqlite->step == SQLITE_ROW;
}

static struct sql_value column(struct database *database, int index)
{
    sqlite3_stmt *statement = sqlite_of(database)->statement;
    int type = sqlite3_column_type(statement, index);
    if (type == SQLITE_INTEGER)
        return sql_integer(sqlite3_column_int64(statement, index));
    const char *bytes = sqlite3_column_blob(statement, index);
    struct slice value = {bytes, (size_t)sqlite3_column_bytes(statement, index)};
    return sql_if(type != SQLITE_NULL, type == SQLITE_TEXT ? sql_text(value) : sql_bytes(value));
}

static bool empty_log(struct sqlite *sqlite)
{
    return sqlite3_wal_checkpoint_v2(sqlite->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL) ==
           SQLITE_OK;
}

/* Pages that deleting has freed go back to the disk, some at a time, so that deleting runs ends a full disk.
 */
static void seek_room(struct sqlite *sqlite)
{
    if (empty_log(sqlite)) {
        char pragma[64];
        sqlite3_snprintf(sizeof pragma, pragma, "PRAGMA incremental_vacuum(%d)",
                         (int)(sqlite->folder.reserve_bytes / PAGE_BYTES / 4) + 1);
        sqlite3_exec(sqlite->connection, pragma, NULL, NULL, NULL);
    }
    if (empty_log(sqlite))
        folder_reserve(&sqlite->folder);
    if (!sqlite->folder.reserved)
        sqlite->seek_room_at = store_now() + ROOM_RETRY_MS;
}

static void begin(struct database *database, bool synced)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    if (sql_failed(database))
        return;
    if (!sqlite->folder.reserved && store_now() >= sqlite->seek_room_at)
        seek_room(sqlite);
    if (synced != sqlite->synced)
        configure(sqlite, "PRAGMA synchronous = %s", synced ? "FULL" : "NORMAL");
    if (!sql_failed(database))
        sqlite->synced = synced;
    sql_run(database, "BEGIN", NULL, 0);
}

static void commit(struct database *database)
{
    sql_run(database, "COMMIT", NULL, 0);
    /* The log holds the whole transaction, and a crash before the next write would bring it back. */
    database->in_doubt = sqlite3_extended_errcode(sqlite_of(database)->connection) == SQLITE_IOERR_FSYNC;
}

/* Once the log cannot grow, not even DELETE works. The reserve is what lets it be emptied and used again. */
static void rollback(struct database *database)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    if (!sqlite3_get_autocommit(sqlite->connection))
        sqlite3_exec(sqlite->connection, "ROLLBACK", NULL, NULL, NULL);
    if (sqlite->write_failed)
        folder_release(&sqlite->folder);
    if (sqlite->write_failed || database->in_doubt)
        empty_log(sqlite);
    sqlite->write_failed = false;
}

static bool has_room(struct database *database)
{
    return sqlite_of(database)->folder.reserved;
}

static int64_t read_version(struct database *database)
{
    sqlite_of(database)->seek_room_at = 0;
    sql_run(database, "PRAGMA user_version", NULL, 0);
    return sql_next(database) ? sql_take_integer(database) : 0;
}

static void write_version(struct database *database, int64_t version)
{
    configure(sqlite_of(database), "PRAGMA user_version = %" PRId64, version);
}

static void close_database(struct database *database, bool accepted)
{
    struct sqlite *sqlite = sqlite_of(database);
    for (sqlite3_stmt *statement; (statement = sqlite3_next_stmt(sqlite->connection, NULL));)
        sqlite3_finalize(statement);
    if (accepted)
        sqlite3_db_config(sqlite->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    sqlite3_close(sqlite->connection);
    folder_close(&sqlite->folder);
    free(sqlite);
}

/* As PostgreSQL has it. */
static void give_sha256(sqlite3_context *context, int count, sqlite3_value **values)
{
    (void)count;
    unsigned char digest[SHA256_DIGEST_LENGTH];
    const unsigned char *bytes = sqlite3_value_blob(values[0]);
    memory_checked(SHA256(bytes, (size_t)sqlite3_value_bytes(values[0]), digest));
    sqlite3_result_blob(context, digest, sizeof digest, SQLITE_TRANSIENT);
}

static const struct engine engine = {
    .words = {[SQL_WORD_SERIAL] = "INTEGER PRIMARY KEY AUTOINCREMENT",
              [SQL_WORD_KEY] = "INTEGER PRIMARY KEY",
              [SQL_WORD_BYTES] = "BLOB",
              [SQL_WORD_AMONG] = "IN (",
              [SQL_WORD_END_AMONG] = ")",
              [SQL_WORD_LISTED] = "json_each",
              [SQL_WORD_PARAMETER] = "?"},
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .has_room = has_room,
    .read_version = read_version,
    .write_version = write_version,
    .prepare = prepare,
    .run = run,
    .count_changed = count_changed,
    .settle = settle,
    .next = next,
    .column = column,
    .close = close_database,
};

struct database *sqlite_open(const char *folder, struct buffer *error)
{
    signal(SIGXFSZ, SIG_IGN);                   /* a limit on file size is one more full disk */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* or every allocation takes a lock */
    struct sqlite opened = {.database.engine = &engine, .synced = true};
    if (!folder_open(&opened.folder, folder, error))
        return NULL;
    opened.connection = sqlite_file_open(&opened.folder, folder, error);
    if (!opened.connection) {
        folder_close(&opened.folder);
        return NULL;
    }
    struct sqlite *sqlite = NEW(struct sqlite);
    *sqlite = opened;
    /* Seeking room writes, so it waits for the transaction after the one that reads the version. */
    sqlite->seek_room_at = INT64_MAX;
    /* The log is emptied at half the reserve's size, so the reserve always has room for what it holds. */
    configure(sqlite,
              "PRAGMA synchronous = FULL; PRAGMA foreign_keys = OFF; PRAGMA temp_store = MEMORY;"
              "PRAGMA secure_delete = FAST; PRAGMA cache_size = -2048;"
              "PRAGMA wal_autocheckpoint = %" PRId64 "; PRAGMA journal_size_limit = %" PRId64,
              sqlite->folder.reserve_bytes / 2 / PAGE_BYTES + 1, sqlite->folder.reserve_bytes);
    check(sqlite, sqlite3_create_function(sqlite->connection, "sha256", 1, SQLITE_UTF8 | SQLITE_DETERMINISTIC,
                                          NULL, give_sha256, NULL, NULL));
    return &sqlite->database;
}
