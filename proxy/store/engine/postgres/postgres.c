/* The engine for replicas: one session with PostgreSQL, with the tables in the schema `postern`. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/postgres/dial.h"
#include "proxy/store/engine/postgres/session.h"

/* A plan that suited a small table must not last through a burst that makes it large. Planning again after
 * this many statements costs about a hundredth of their time. */
enum {
    RUNS_PER_PLAN = 10000
};

struct postgres {
    struct database database;
    struct session session;
    struct statement *statements;
    size_t statement_count;
    bool in_transaction;
    int64_t runs_of_plans; /* statements since their plans were last made afresh */
};

static struct postgres *postgres_of(struct database *database)
{
    return OWNER_OF(database, struct postgres, database);
}

static struct pipeline *pipeline_of(struct database *database)
{
    return &postgres_of(database)->session.pipeline;
}

static void *prepare(struct database *database, const char *text)
{
    struct postgres *postgres = postgres_of(database);
    struct statement *statement = NEW(struct statement);
    buffer_append(&statement->text, slice_of(text));
    (void)snprintf(statement->name, sizeof statement->name, "%zu", postgres->statement_count++);
    statement->next = postgres->statements;
    return postgres->statements = statement;
}

static void run(struct database *database, void *statement, const struct sql_value *values, size_t count)
{
    struct postgres *postgres = postgres_of(database);
    postgres->runs_of_plans++;
    if (session_is_ready(&postgres->session))
        pipeline_send(pipeline_of(database), statement, values, count);
}

static void settle(struct database *database)
{
    pipeline_settle(pipeline_of(database));
}

static void count_changed(struct database *database, int64_t *count)
{
    pipeline_count_changed(pipeline_of(database), count);
}

static void take_later(struct database *database, store_step *take, struct store_job *job)
{
    pipeline_take_later(pipeline_of(database), take, job);
}

static bool next(struct database *database)
{
    struct pipeline *pipeline = pipeline_of(database);
    pipeline_settle(pipeline);
    return !sql_failed(database) && ++pipeline->row < libpq.ntuples(pipeline->result);
}

/* Whether a type is BOOLEAN, BIGINT, SMALLINT or INTEGER, by its number in PostgreSQL's pg_type.dat. */
static bool is_integer(Oid type)
{
    return type == 16 || type == 20 || type == 21 || type == 23;
}

static int64_t decode_integer(struct slice bytes)
{
    uint64_t bits = bytes.data[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < bytes.length; i++)
        bits = bits << 8 | (unsigned char)bytes.data[i];
    return (int64_t)bits;
}

static struct sql_value column(struct database *database, int index)
{
    const struct pipeline *pipeline = pipeline_of(database);
    if (libpq.getisnull(pipeline->result, pipeline->row, index))
        return (struct sql_value){.type = SQL_NULL};
    struct slice bytes = {libpq.getvalue(pipeline->result, pipeline->row, index),
                          (size_t)libpq.getlength(pipeline->result, pipeline->row, index)};
    return is_integer(libpq.ftype(pipeline->result, index)) ? sql_integer(decode_integer(bytes))
                                                            : sql_bytes(bytes);
}

static void begin(struct database *database, bool synced)
{
    struct postgres *postgres = postgres_of(database);
    struct pipeline *pipeline = pipeline_of(database);
    if (since_boot() > pipeline->timed_out_at + pipeline->statement_ms + MINUTE_MS)
        pipeline->statement_ms = STATEMENT_MS;
    sql_run(database, "BEGIN", NULL, 0);
    postgres->in_transaction = true;
    if (postgres->runs_of_plans > RUNS_PER_PLAN) {
        postgres->runs_of_plans = 0;
        sql_run(database, "DISCARD PLANS", NULL, 0);
    }
    if (!synced)
        sql_run(database, "SET LOCAL synchronous_commit = off", NULL, 0);
    if (pipeline->statement_ms != STATEMENT_MS)
        pipeline_command(pipeline, "SET LOCAL statement_timeout = %" PRId64, pipeline->statement_ms);
}

static void note_committed(struct database *database, struct store_job *job)
{
    (void)job;
    postgres_of(database)->in_transaction = pipeline_of(database)->committing = false;
}

static void send_commit(struct database *database)
{
    pipeline_of(database)->committing = true;
    sql_run(database, "COMMIT", NULL, 0);
    sql_take_later(database, note_committed, NULL);
}

static void commit(struct database *database)
{
    send_commit(database);
    settle(database);
}

static void rollback(struct database *database)
{
    struct postgres *postgres = postgres_of(database);
    struct pipeline *pipeline = pipeline_of(database);
    pipeline_settle(pipeline);
    if (pipeline->connection && postgres->in_transaction) {
        pipeline_command(pipeline, "ROLLBACK");
        pipeline_settle(pipeline);
    }
    if (pipeline->connection && libpq.transactionStatus(pipeline->connection) != PQTRANS_IDLE)
        pipeline_lose(pipeline, "a transaction could not be rolled back");
    postgres->in_transaction = pipeline->committing = false;
}

/* The server's disk cannot be seen from here. When it is full, writes fail and say so. */
static bool has_room(struct database *database)
{
    (void)database;
    return true;
}

/* Replicas that start together take turns here, and one may be migrating a large store. The catalogs are read
 * as tables, since a session's cache of them may be from before its turn. */
static int64_t read_version(struct database *database)
{
    struct pipeline *pipeline = pipeline_of(database);
    pipeline->statement_ms = MINUTE_MS;
    pipeline->timed_out_at = INT64_MIN;
    if (!session_is_ready(&postgres_of(database)->session))
        return 0;
    pipeline_command(pipeline, "SELECT set_config('lock_timeout', '1min', true),"
                               " set_config('statement_timeout', '1min', true)");
    pipeline_command(pipeline, "SELECT pg_advisory_xact_lock(1347638350, 0)"); /* "PSTN" */
    pipeline_command(pipeline,
                     "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'postern'), EXISTS"
                     " (SELECT FROM pg_tables WHERE schemaname = 'postern' AND tablename = 'version')");
    if (!sql_next(database))
        return 0;
    bool has_schema = sql_take_integer(database);
    bool has_version = sql_take_integer(database);
    if (!has_schema)
        pipeline_command(pipeline, "CREATE SCHEMA postern");
    if (!has_version)
        pipeline_command(pipeline, "CREATE TABLE postern.version AS SELECT CAST(0 AS BIGINT) AS version");
    pipeline_command(pipeline, "SELECT version FROM postern.version");
    return sql_next(database) ? sql_take_integer(database) : 0;
}

static void write_version(struct database *database, int64_t version)
{
    SQL(database, "UPDATE version SET version = $1", sql_integer(version));
}

/* In a transaction of its own: NOTIFY holds a lock on the whole cluster while its transaction commits, and
 * one that has written nothing does not wait for the disk. */
static void notify(struct database *database, struct slice notices)
{
    SQL(database, "SELECT pg_notify('postern', $1)", sql_text(notices));
}

static void wait_for_notice(struct database *database, int descriptor)
{
    session_wait(&postgres_of(database)->session, descriptor);
}

static void evict(struct database *database, int64_t owner)
{
    session_evict(&postgres_of(database)->session, owner);
}

static void close_database(struct database *database, bool accepted)
{
    (void)accepted; /* the server rolls back what was not committed */
    struct postgres *postgres = postgres_of(database);
    session_close(&postgres->session);
    for (struct statement *statement; (statement = postgres->statements); free(statement)) {
        postgres->statements = statement->next;
        buffer_release(&statement->text);
    }
    free(postgres);
}

static const struct engine engine = {
    .words =
        {
            [SQL_WORD_SERIAL] = "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
            [SQL_WORD_KEY] = "BIGINT PRIMARY KEY",
            [SQL_WORD_BYTES] = "BYTEA",
            [SQL_WORD_CHURNING] = "WITH (autovacuum_vacuum_scale_factor = 0.01, vacuum_truncate = false)",
            /* Or a row past 2 KB is compressed, and moved to a table of its own. */
            [SQL_WORD_WIDE] = "WITH (toast_tuple_target = 8160)",
            [SQL_WORD_LOCK] = "FOR UPDATE",
            [SQL_WORD_SKIP_LOCKED] = "FOR UPDATE SKIP LOCKED",
            /* With IN, the planner may run the subquery again for each row, and so pass its LIMIT. */
            [SQL_WORD_KEEP] = "FOR KEY SHARE",
            [SQL_WORD_AMONG] = "= ANY (ARRAY(",
            [SQL_WORD_END_AMONG] = "))",
            [SQL_WORD_NOW] = "CAST(floor(date_part('epoch', clock_timestamp()) * 1000) AS BIGINT)",
            [SQL_WORD_AS_JSON] = "::JSON",
            [SQL_WORD_LISTED] = "json_array_elements_text",
            [SQL_WORD_PARAMETER] = "$",
        },
    .begin = begin,
    .commit = commit,
    .rollback = rollback,
    .has_room = has_room,
    .read_version = read_version,
    .write_version = write_version,
    .prepare = prepare,
    .run = run,
    .count_changed = count_changed,
    .take_later = take_later,
    .settle = settle,
    .next = next,
    .column = column,
    .close = close_database,

    .shared = true,
    .send_commit = send_commit,
    .wait = wait_for_notice,
    .notify = notify,
    .evict = evict,
};

static struct postgres *postgres_new(struct secret url)
{
    struct postgres *postgres = NEW(struct postgres);
    postgres->database.engine = &engine;
    session_init(&postgres->session, &postgres->database, url);
    return postgres;
}

bool postgres_can_try(struct secret url, struct buffer *error)
{
    return libpq_load(error) && postgres_check_url(url, error);
}

struct database *postgres_open(struct secret url, struct buffer *error)
{
    if (!postgres_can_try(url, error))
        return NULL;
    struct postgres *postgres = postgres_new(url);
    session_open(&postgres->session);
    return &postgres->database;
}

struct database *postgres_open_for(enum postgres_role role, struct secret url)
{
    struct postgres *postgres = postgres_new(url);
    session_open_later(&postgres->session, role);
    return &postgres->database;
}
