#include "proxy/store/format/from_1.h"

#include <inttypes.h>

#include "proxy/store/engine/engine.h"
#include "proxy/store/format/schema.h"
#include "proxy/store/seal/envelope.h"

enum {
    STEP_RUNS = 2000
};

#define RUN_EACH(database, ...) \
    run_each((database), (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__})))

static void run_each(struct database *database, const char *const *statements, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sql_run(database, statements[i], NULL, 0);
}

/* Every name that the new table needs is freed, and the references of `parts` and `seen` go. SQLite drops a
 * constraint only so (sqlite.org/lang_altertable.html, "Making Other Kinds Of Table Schema Changes"). */
static void set_runs_aside(struct database *database)
{
    if (database->engine->shared)
        RUN_EACH(database, "ALTER TABLE parts DROP CONSTRAINT parts_run_fkey",
                 "ALTER TABLE seen DROP CONSTRAINT seen_run_fkey",
                 "ALTER INDEX runs_pkey RENAME TO runs_1_pkey",
                 "ALTER SEQUENCE runs_number_seq RENAME TO runs_1_number_seq");
    else
        RUN_EACH(database, "PRAGMA writable_schema = ON",
                 "UPDATE sqlite_schema SET sql = replace(sql, ' REFERENCES runs ON DELETE CASCADE', '')"
                 " WHERE name IN ('parts', 'seen')",
                 "PRAGMA writable_schema = RESET");
    RUN_EACH(database, "DROP INDEX runs_by_key", "DROP INDEX runs_by_state", "DROP INDEX runs_by_connection",
             "DROP INDEX runs_waiting", "DROP INDEX runs_unfinished", "DROP INDEX runs_ended",
             "ALTER TABLE runs RENAME TO runs_1");
}

/* The new names are what keeps a replica of 0.1 out, however often it connects again. Each of its writes
 * reads `ledger.audit_bytes` before it commits, and each of its answers comes of reading `audit.line` or
 * `runs.items`. So no later format may use those names. Its windows and paces work on. */
static void alter_other_tables(struct database *database)
{
    RUN_EACH(database, "ALTER TABLE ledger RENAME COLUMN audit_bytes TO record_bytes",
             "ALTER TABLE audit RENAME COLUMN line TO record",
             "ALTER TABLE audit ADD COLUMN tenant TEXT NOT NULL DEFAULT ''",
             "ALTER TABLE pauses ADD COLUMN told_at BIGINT NOT NULL DEFAULT 0");
}

/* With a step's runs as $1 and $2. A body may begin as a sealed value does, and is then escaped with $3 and
 * $4: see seal/envelope.h. */
#define IN_STEP(column) column " > $1 AND " column " <= $2"
#define LOOKS_SEALED(column) "substr(" column ", 1, length($3)) = $3"
#define ESCAPE(column) "CAST($4 || " column " AS {bytes})"
#define ESCAPED(column) "CASE WHEN " LOOKS_SEALED(column) " THEN " ESCAPE(column) " ELSE " column " END"

#define UNCHANGED                                                                                         \
    "number, id, connection, function_name, state, former_state, created_at, began_at, ended_at, due_at," \
    " former_due_at, lane, owner, fence, safe, asking, exposure, attempts, status, fault, bytes,"         \
    " body_length, answer_series, answer_length, answer_bytes, method, idempotency_key, target, detail,"  \
    " progress, walk_cursor, answer_headers"

static void move_step(struct database *database, int64_t after, int64_t last)
{
    struct envelope_label label = envelope_label(NO_KEY);
    const struct sql_value values[] = {sql_integer(after), sql_integer(last),
                                       sql_bytes((struct slice){label.bytes, ENVELOPE_MARK_BYTES}),
                                       sql_bytes((struct slice){label.bytes, sizeof label.bytes})};
    // clang-format off
    sql_run(database,
            "INSERT INTO runs (" UNCHANGED ", page_count, item_count, finished_at, key_digest, answer_body)"
            " SELECT " UNCHANGED ", pages, items,"
            " ended_at - (SELECT skew FROM ledger ORDER BY clock DESC LIMIT 1),"
            " substr(sha256(idempotency_key), 1, CASE WHEN key_digest IS NULL THEN 16 ELSE 32 END), "
            ESCAPED("answer_body")
            " FROM runs_1 WHERE " IN_STEP("number"),
            values, COUNT_OF(values));
    sql_run(database,
            "INSERT INTO requests (run, digest, headers, body) SELECT number, request_digest, headers, "
            ESCAPED("body") " FROM runs_1 WHERE " IN_STEP("number"),
            values, COUNT_OF(values));
    sql_run(database,
            "UPDATE parts SET content = " ESCAPE("content") " WHERE " IN_STEP("run")
            " AND " LOOKS_SEALED("content"),
            values, COUNT_OF(values));
    // clang-format on
    if (!database->engine->shared) /* so that the next step has their pages, and the file does not double */
        sql_run(database, "DELETE FROM runs_1 WHERE " IN_STEP("number"), values, 2);
}

static void move_runs(struct progress *progress)
{
    struct database *database = progress->database;
    sql_run(database,
            "SELECT CAST(sum(queued + running + parked + done + failed + cancelled) AS BIGINT) FROM ledger",
            NULL, 0);
    int64_t total = sql_next(database) ? sql_take_integer(database) : 0;
    for (int64_t after = 0, moved = 0;;) {
        progress_tell(progress, "it is being migrated: %" PRId64 " of %" PRId64 " runs", moved, total);
        SQL(database,
            "SELECT count(*), max(number) FROM"
            " (SELECT number FROM runs_1 WHERE number > $1 ORDER BY number LIMIT $2) AS step",
            sql_integer(after), sql_integer(STEP_RUNS));
        int64_t count = sql_next(database) ? sql_take_integer(database) : 0;
        if (count == 0)
            return;
        int64_t last = sql_take_integer(database);
        move_step(database, after, last);
        after = last;
        moved += count;
    }
}

/* The numbers of runs that were deleted are not used again, since a reader may be paging by them. */
static void drop_old_runs(struct database *database)
{
    if (database->engine->shared)
        RUN_EACH(database, "SELECT setval('runs_number_seq', nextval('runs_1_number_seq'))",
                 "DROP TABLE runs_1", "ANALYZE runs, requests");
    else
        RUN_EACH(database, "DELETE FROM sqlite_sequence WHERE name = 'runs'",
                 "UPDATE sqlite_sequence SET name = 'runs' WHERE name = 'runs_1'", "DROP TABLE runs_1");
}

/* The indexes are filled with the runs. Making them afterwards would be quicker, but SQLite would sort each
 * in memory, and nothing could be told of it meanwhile. */
void migrate_from_1(struct progress *progress)
{
    struct database *database = progress->database;
    set_runs_aside(database);
    alter_other_tables(database);
    schema_add_tables(database, 1);
    schema_add_indexes(database, 1);
    move_runs(progress);
    drop_old_runs(database);
}
