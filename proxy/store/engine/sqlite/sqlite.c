/* The embedded engine: one connection to one file, with a write-ahead log. */
#include <inttypes.h>
#include <openssl/sha.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/sqlite/chores.h"
#include "proxy/store/engine/sqlite/draft.h"

struct sqlite {
    struct database database;
    struct folder folder;
    struct sqlite_file file;
    struct chores chores;
    bool in_use; /* the transaction that opened it has been committed. Until then nothing else is written */
    sqlite3_stmt *statement; /* the one that ran last */
    int step;                /* what its last step gave */
    bool row_is_unread;
    bool synced;
    bool write_failed; /* perhaps for want of room */
};

static struct sqlite *sqlite_of(struct database *database)
{
    return OWNER_OF(database, struct sqlite, database);
}

static void condemn(struct sqlite *sqlite, const char *cause)
{
    if (sqlite->database.trouble == STORE_DAMAGED)
        return;
    sql_condemn(&sqlite->database, "it is damaged (%s); stop Postern and run `postern store repair %s`",
                cause, sqlite->folder.path.data);
    if (sqlite->file.connection)
        sqlite3_db_config(sqlite->file.connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    if (sqlite->file.guard && sqlite->in_use)
        guard_record_damage(sqlite->file.guard);
}

/* For what chores and checkpoints meet, whose failures no statement reports. */
static bool heed_guard(struct sqlite *sqlite)
{
    const char *damage = sqlite->file.guard ? guard_damage(sqlite->file.guard) : NULL;
    if (damage)
        condemn(sqlite, damage);
    return damage != NULL;
}

static void check(struct sqlite *sqlite, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE || sql_failed(&sqlite->database))
        return;
    sqlite->write_failed =
        result == SQLITE_FULL || sqlite3_extended_errcode(sqlite->file.connection) == SQLITE_IOERR_WRITE;
    SCOPED(buffer_release) struct buffer cause = {0};
    if (sqlite_file_explain(&sqlite->file, &cause))
        condemn(sqlite, cause.data);
    else
        sql_fail(&sqlite->database, "%s", cause.data);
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
    check(sqlite, sqlite3_exec(sqlite->file.connection, text.data, NULL, NULL, NULL));
}

static void *prepare(struct database *database, const char *text)
{
    struct sqlite *sqlite = sqlite_of(database);
    sqlite3_stmt *statement = NULL;
    check(sqlite,
          sqlite3_prepare_v3(sqlite->file.connection, text, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL));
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
    *count = sqlite3_changes(sqlite_of(database)->file.connection);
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

static void begin(struct database *database, bool synced)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    if (sql_failed(database))
        return;
    if (sqlite->in_use)
        chores_before_transaction(&sqlite->chores);
    heed_guard(sqlite);
    if (synced != sqlite->synced)
        configure(sqlite, "PRAGMA synchronous = %s", synced ? "FULL" : "NORMAL");
    if (!sql_failed(database))
        sqlite->synced = synced;
    sql_run(database, "BEGIN", NULL, 0);
}

static void add_checksums(struct sqlite *sqlite);
static void scrub(struct database *database);

static void commit(struct database *database)
{
    struct sqlite *sqlite = sqlite_of(database);
    sql_run(database, "COMMIT", NULL, 0);
    /* The log holds the whole transaction, and a crash before the next write would bring it back. */
    database->in_doubt = sqlite3_extended_errcode(sqlite->file.connection) == SQLITE_IOERR_FSYNC ||
                         (!sql_failed(database) && heed_guard(sqlite));
    if (sql_failed(database) || sqlite->in_use)
        return;
    if (!sqlite->file.guard && database->progress)
        add_checksums(sqlite);
    sqlite->in_use = true;
}

/* Once the log cannot grow, not even DELETE works. The reserve is what lets it be emptied and used again. */
static void rollback(struct database *database)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    if (sqlite->file.connection && !sqlite3_get_autocommit(sqlite->file.connection))
        sqlite3_exec(sqlite->file.connection, "ROLLBACK", NULL, NULL, NULL);
    if (sqlite->write_failed)
        folder_release(&sqlite->folder);
    if ((sqlite->write_failed || database->in_doubt) && database->trouble != STORE_DAMAGED)
        chores_empty_log(&sqlite->chores);
    sqlite->write_failed = false;
}

static void idle(struct database *database, int descriptor)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    int patience = -1;
    if (database->trouble != STORE_DAMAGED) {
        mono_ms due_at = chores_while_idle(&sqlite->chores);
        span_ms left = LESSER(due_at - since_boot(), HOUR_MS);
        patience = heed_guard(sqlite) ? 0 : (int)GREATER(left, 0);
    }
    poll(&(struct pollfd){descriptor, POLLIN}, 1, patience);
}

static bool fits(struct database *database, int64_t bytes)
{
    return chores_admit(&sqlite_of(database)->chores, bytes);
}

static bool has_room(struct database *database)
{
    return sqlite_of(database)->folder.reserved;
}

static int64_t read_version(struct database *database)
{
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
    sqlite_file_close(&sqlite->file, accepted);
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
    .fits = fits,
    .wait = idle,
    .read_version = read_version,
    .write_version = write_version,
    .prepare = prepare,
    .run = run,
    .count_changed = count_changed,
    .settle = settle,
    .next = next,
    .column = column,
    .scrub = scrub,
    .close = close_database,
};

static void open_file(struct sqlite *sqlite)
{
    SCOPED(buffer_release) struct buffer cause = {0};
    switch (sqlite_file_open(&sqlite->file, &sqlite->folder, CHECK_FOR_START, &cause)) {
    case FILE_REFUSED:
        sql_refuse(&sqlite->database, "%s", cause.data);
        return;
    case FILE_DAMAGED:
        condemn(sqlite, cause.data);
        return;
    case FILE_OPEN:
        break;
    }
    sqlite->synced = true;
    configure(sqlite, "PRAGMA synchronous = FULL; PRAGMA foreign_keys = OFF; PRAGMA temp_store = MEMORY;"
                      "PRAGMA secure_delete = FAST; PRAGMA cache_size = -2048");
    check(sqlite, sqlite3_create_function(sqlite->file.connection, "sha256", 1,
                                          SQLITE_UTF8 | SQLITE_DETERMINISTIC, NULL, give_sha256, NULL, NULL));
    chores_start(&sqlite->chores, &sqlite->file, &sqlite->folder);
}

/* Replaces the file with a copy of what it holds. False, with a phrase in `cause`, if the file is as it was.
 */
static bool write_anew(struct sqlite *sqlite, struct buffer *cause)
{
    chores_empty_log(&sqlite->chores);
    if (!draft_copy(&sqlite->folder, sqlite->file.connection, cause)) {
        if (connection_met_damage(sqlite->file.connection))
            condemn(sqlite, cause->data);
        return false;
    }
    database_forget_statements(&sqlite->database);
    sqlite_file_close(&sqlite->file, true);
    bool adopted = draft_adopt(&sqlite->folder, cause);
    open_file(sqlite);
    return adopted;
}

/* Old bytes stay in free pages, in the unused ends of others and in the log. Only a copy has none of them. */
static void scrub(struct database *database)
{
    struct sqlite *sqlite = sqlite_of(database);
    end_statement(sqlite);
    SCOPED(buffer_release) struct buffer cause = {0};
    if (!sql_failed(database) && !write_anew(sqlite, &cause) && !heed_guard(sqlite))
        sql_fail(database,
                 "all is sealed, but it needs room for a copy of itself to erase the old values: %s",
                 cause.data);
    if (!sqlite->file.connection)
        sql_condemn(database, "its new file could not be opened; restart Postern");
}

/* A file of format 1 has no room for checksums, so it is written anew. That comes after its migration, since
 * the Postern that made it would write pages without them. If it fails, the file is as good as it was. */
static void add_checksums(struct sqlite *sqlite)
{
    sqlite->database.progress(&sqlite->database, "checksums are being added to it");
    end_statement(sqlite);
    if (sql_failed(&sqlite->database))
        return;
    SCOPED(buffer_release) struct buffer cause = {0};
    if (write_anew(sqlite, &cause) || sql_failed(&sqlite->database))
        return;
    log_message(LOG_LEVEL_ERROR, "store_unguarded",
                "Checksums could not be added to the store, so damage may go unseen: %s. It needs room for a "
                "copy of itself, and the next start tries again.",
                cause.data);
}

struct database *sqlite_open(const char *folder, struct buffer *error)
{
    signal(SIGXFSZ, SIG_IGN);                   /* a limit on file size is one more full disk */
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0); /* or every allocation takes a lock */
    struct folder opened;
    if (!folder_open(&opened, folder, error))
        return NULL;
    struct sqlite *sqlite = NEW(struct sqlite);
    *sqlite = (struct sqlite){.database.engine = &engine, .folder = opened};
    open_file(sqlite);
    return &sqlite->database;
}
