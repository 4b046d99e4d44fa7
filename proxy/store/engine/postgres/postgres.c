/* The engine for replicas: one connection to PostgreSQL, with the tables in the schema `postern`.
 *
 * The pipeline_ functions send statements and take their results, waiting no longer than the server may take.
 * The session_ functions keep the connection up, and hear notices on it. The engine's own functions come
 * last. */
#include <endian.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "policy/share/permit.h"
#include "policy/value/memory.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/postgres/dial.h"
#include "proxy/store/ledger.h"
#include "proxy/store/notices.h"

/* How long a statement may take. The server ends one that takes longer, and so a server that is silent for a
 * second more is away. */
#define STATEMENT_MS (4 * SECOND_MS)

enum {
    MOST_PARAMETERS = 64,
    MOST_UNSETTLED = 50000, /* more than any batch has */
    BINARY = 1,
    SILENCE_GLANCE_MS = 100,
    HURRIED_SILENCE_MS = 2000
};

/* So that a large body is not copied whole into libpq's buffer. */
#define MOST_UNSENT_BYTES MIB

/* From PostgreSQL's pg_type.dat. The server infers the type of a NULL from where it stands. */
static const Oid type_numbers[] = {[SQL_NULL] = 0, [SQL_INTEGER] = 20, [SQL_TEXT] = 25, [SQL_BYTES] = 17};

struct parameters {
    Oid types[MOST_PARAMETERS];
    const char *data[MOST_PARAMETERS];
    int lengths[MOST_PARAMETERS];
    int formats[MOST_PARAMETERS];
    uint64_t integers[MOST_PARAMETERS];
};

enum {
    OLDEST_VERSION = 13,
    DIAL_GAP_MS = 250,
    DIAL_GLANCE_MS = 50,
    /* For this long after a loss, work waits for the first dial. So a mere reset costs no run. */
    HOPE_MS = 1000
};

static const struct {
    const char *name;
    const char *value;
} session_settings[] = {
    {"search_path", "postern"},
    {"default_transaction_isolation", "read committed"},
    /* A replica that is frozen, or cut off, must not keep its locks or its connection. */
    {"idle_in_transaction_session_timeout", "5s"},
    {"tcp_keepalives_idle", "30"},
    {"lock_timeout", "3s"},
    /* Every statement has its index. A plan that was made for an empty table would outlast the emptiness. */
    {"plan_cache_mode", "force_generic_plan"},
    {"enable_seqscan", "off"},
    {"enable_bitmapscan", "off"},
    {"enable_sort", "off"},
    {"jit", "off"},
};

/* A plan that suited a small table must not last through a burst that makes it large. Planning again after
 * this many statements costs about a hundredth of their time. */
enum {
    RUNS_PER_PLAN = 10000
};

struct statement {
    struct statement *next;
    struct buffer text;
    char name[24];
    int64_t session; /* in which the server has it prepared */
};

/* Something that was sent, and what to do with its result; or else who takes the rows of what came before. */
struct awaited {
    struct statement *preparing;
    int64_t *changed;
    store_step *take;
    struct store_job *job;
};

struct postgres {
    struct database database;
    struct buffer url;
    enum postgres_role role;
    struct statement *statements;
    size_t statement_count;

    PGconn *connection; /* NULL while the database is away */
    int64_t session;    /* counts connections */
    struct backend backend;
    bool in_transaction;
    bool committing;
    struct buffer why_away;
    bool refused; /* the first connection was, for a cause that will not pass */
    struct postgres_dial *dial;
    mono_ms lost_at;
    mono_ms dial_at;

    /* A statement that runs out of time, such as deleting a vast dataset, gets twice as long the next time.
     */
    span_ms statement_ms;
    mono_ms timed_out_at;

    int64_t runs_of_plans; /* statements since their plans were last made afresh */

    struct awaited *awaited;
    size_t awaited_count;
    size_t awaited_room;
    size_t bytes_sent; /* since libpq's buffer was last empty */
    PGresult *result;  /* of the last statement */
    int row;
    bool settling;
};

static struct postgres *postgres_of(struct database *database)
{
    return OWNER_OF(database, struct postgres, database);
}

/* Whether there is a connection. If not, it fails the statement, without waiting for a database that is away.
 * Sending may thus connect, and connecting sends the session's settings. */
MUST_USE static bool session_is_ready(struct postgres *postgres);

static void pipeline_forget(struct postgres *postgres)
{
    postgres->awaited_count = 0;
    postgres->bytes_sent = 0;
}

static void note_cause(struct postgres *postgres, const char *cause)
{
    buffer_truncate(&postgres->why_away, 0);
    libpq_append_message(&postgres->why_away, slice_of(cause));
    if (postgres->why_away.length == 0)
        buffer_format(&postgres->why_away, "the connection was lost");
}

static void disconnect(struct postgres *postgres, const char *cause)
{
    note_cause(postgres, cause);
    libpq.finish(postgres->connection);
    postgres->connection = NULL;
    postgres->lost_at = since_boot();
    pipeline_forget(postgres);
}

/* Drops the connection, and fails what is under way. */
static void session_lose(struct postgres *postgres, const char *cause)
{
    disconnect(postgres, cause);
    postgres->database.in_doubt |= postgres->committing;
    postgres->database.may_pass |= !sql_failed(&postgres->database);
    sql_fail(&postgres->database, "%s", postgres->why_away.data);
}

/* Adds the notices that have come to the database's `heard`. */
static void session_hear(struct postgres *postgres)
{
    for (PGnotify *notice; (notice = libpq.notifies(postgres->connection)); libpq.freemem(notice))
        if (notice->be_pid != postgres->backend.process)
            buffer_format(&postgres->database.heard, "%s\n", notice->extra);
}

/* Returns its size. */
static size_t encode(struct parameters *parameters, size_t index, struct sql_value value)
{
    parameters->integers[index] = htobe64((uint64_t)value.integer);
    if (value.type == SQL_INTEGER)
        value.bytes = (struct slice){(const char *)&parameters->integers[index], sizeof(uint64_t)};
    const char *data = value.bytes.data ? value.bytes.data : "";
    parameters->types[index] = type_numbers[value.type];
    parameters->data[index] = value.type == SQL_NULL ? NULL : data;
    parameters->lengths[index] = (int)value.bytes.length;
    parameters->formats[index] = BINARY;
    return value.bytes.length;
}

static void lose_connection(struct postgres *postgres)
{
    session_lose(postgres, libpq.errorMessage(postgres->connection));
}

static void add_awaited(struct postgres *postgres, struct awaited awaited)
{
    assert(!postgres->settling);
    if (postgres->awaited_count == postgres->awaited_room) {
        postgres->awaited_room = 2 * postgres->awaited_room + 16;
        postgres->awaited = memory_resize(postgres->awaited, postgres->awaited_room * sizeof(struct awaited));
    }
    postgres->awaited[postgres->awaited_count++] = awaited;
}

static void await(struct postgres *postgres, bool sent, struct statement *preparing)
{
    if (sent)
        add_awaited(postgres, (struct awaited){.preparing = preparing});
    else
        lose_connection(postgres);
}

static span_ms longest_silence(const struct postgres *postgres)
{
    if (postgres->database.hurried)
        return HURRIED_SILENCE_MS;
    return postgres->database.migrating ? HOUR_MS : postgres->statement_ms + SECOND_MS;
}

/* Silence is counted in glances and not by the clock, so that a pause of our own is not the server's. */
static void exchange_bytes(struct postgres *postgres, bool awaits_answer)
{
    int unsent = libpq.flush(postgres->connection);
    if (unsent == 0 && !awaits_answer)
        return;
    struct pollfd socket = {libpq.socket(postgres->connection), unsent ? POLLIN | POLLOUT : POLLIN};
    for (span_ms silence = 0; unsent >= 0 && poll(&socket, 1, SILENCE_GLANCE_MS) <= 0;) {
        silence += SILENCE_GLANCE_MS;
        if (silence >= longest_silence(postgres)) {
            session_lose(postgres, "the database does not answer");
            return;
        }
    }
    if (unsent < 0 || !libpq.consumeInput(postgres->connection))
        lose_connection(postgres);
}

/* NULL between one statement's results and the next's, and once the connection is lost. */
static PGresult *next_result(struct postgres *postgres)
{
    while (postgres->connection && libpq.isBusy(postgres->connection))
        exchange_bytes(postgres, true);
    if (postgres->connection && libpq.status(postgres->connection) != CONNECTION_OK)
        lose_connection(postgres);
    return postgres->connection ? libpq.getResult(postgres->connection) : NULL;
}

/* The codes are in Appendix A of PostgreSQL's manual. Only the first line is shown: a detail may quote a row.
 */
static void take_error(struct postgres *postgres, const PGresult *result)
{
    const char *message = libpq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    struct slice code = slice_of(libpq.resultErrorField(result, PG_DIAG_SQLSTATE));
    struct slice severity = slice_of(libpq.resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED));
    bool became_standby = slice_equals(code, SLICE("25006"));
    if (!slice_equals(severity, SLICE("ERROR")) || became_standby) {
        session_lose(postgres, message ? message : libpq.errorMessage(postgres->connection));
        return;
    }
    if (slice_equals(code, SLICE("57014"))) {
        postgres->statement_ms = LESSER(2 * postgres->statement_ms, 2 * MINUTE_MS);
        postgres->timed_out_at = since_boot();
    }
    bool met_a_lock = slice_starts_with(code, SLICE("40")) || slice_equals(code, SLICE("55P03"));
    postgres->database.may_pass |= met_a_lock && !sql_failed(&postgres->database);
    bool forbidden = slice_equals(code, SLICE("42501"));
    (forbidden ? sql_refuse : sql_fail)(&postgres->database, "%s",
                                        message ? message : "the database gave an error");
}

static void take_result(struct postgres *postgres, struct awaited awaited, PGresult *result)
{
    libpq.clear(postgres->result);
    postgres->result = result;
    postgres->row = -1;
    ExecStatusType status = libpq.resultStatus(result);
    bool worked = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
    if (awaited.preparing && !worked)
        awaited.preparing->session = 0;
    if (awaited.changed && !(worked && slice_to_number(slice_of(libpq.cmdTuples(result)), awaited.changed)))
        *awaited.changed = 0;
    if (!worked && status != PGRES_PIPELINE_ABORTED)
        take_error(postgres, result);
}

static void take_awaited(struct postgres *postgres, struct awaited awaited)
{
    if (!awaited.take)
        for (PGresult *result; (result = next_result(postgres));)
            take_result(postgres, awaited, result);
    else if (!sql_failed(&postgres->database))
        awaited.take(&postgres->database, awaited.job);
}

/* When a client goes, PgBouncer hands its session to another, unless the server has yet to answer it. Flush
 * is a message that gets no answer. Inside a transaction it is not needed, and would stop the server's timer.
 */
static void keep_from_pool(struct postgres *postgres)
{
    PGconn *connection = postgres->connection;
    if (postgres->backend.pooling == POOLING_BY_SESSION &&
        libpq.transactionStatus(connection) == PQTRANS_IDLE && libpq.sendFlushRequest(connection))
        libpq.flush(connection);
}

/* Waits for the results of all that was sent. */
static void pipeline_settle(struct postgres *postgres)
{
    if (postgres->awaited_count == 0 || postgres->settling)
        return;
    if (!libpq.pipelineSync(postgres->connection))
        lose_connection(postgres);
    postgres->settling = true;
    for (size_t i = 0; i < postgres->awaited_count; i++)
        take_awaited(postgres, postgres->awaited[i]);
    postgres->settling = false;

    PGresult *end = next_result(postgres);
    if (postgres->connection && libpq.resultStatus(end) != PGRES_PIPELINE_SYNC)
        lose_connection(postgres);
    libpq.clear(end);
    pipeline_forget(postgres);
    if (!postgres->connection)
        return;
    session_hear(postgres);
    keep_from_pool(postgres);
}

/* Waits until the socket has taken all that was sent, but for no result. */
static void pipeline_flush(struct postgres *postgres)
{
    postgres->bytes_sent = 0;
    while (postgres->connection && libpq.flush(postgres->connection) != 0)
        exchange_bytes(postgres, false);
}

/* Sending waits for nothing: statements gather until somebody needs a result, and then take one round trip.
 */
static void pipeline_send(struct postgres *postgres, struct statement *statement,
                          const struct sql_value *values, size_t count)
{
    assert(count <= MOST_PARAMETERS);
    if (postgres->awaited_count > MOST_UNSETTLED)
        pipeline_settle(postgres);
    else if (postgres->bytes_sent > MOST_UNSENT_BYTES)
        pipeline_flush(postgres);
    if (sql_failed(&postgres->database) || !session_is_ready(postgres))
        return;
    struct parameters parameters;
    for (size_t i = 0; i < count; i++)
        postgres->bytes_sent += encode(&parameters, i, values[i]);
    if (statement->session != postgres->session) {
        statement->session = postgres->session;
        await(postgres,
              libpq.sendPrepare(postgres->connection, statement->name, statement->text.data, (int)count,
                                parameters.types),
              statement);
    }
    if (postgres->connection)
        await(postgres,
              libpq.sendQueryPrepared(postgres->connection, statement->name, (int)count, parameters.data,
                                      parameters.lengths, parameters.formats, BINARY),
              NULL);
}

/* For a statement that is not worth preparing, or cannot have parameters. */
PRINTF_LIKE(2, 3) static void pipeline_command(struct postgres *postgres, const char *format, ...)
{
    if (!session_is_ready(postgres))
        return;
    SCOPED(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    await(postgres, libpq.sendQueryParams(postgres->connection, text.data, 0, NULL, NULL, NULL, NULL, BINARY),
          NULL);
}

/* A session is found by an advisory lock that it holds: on its owner's number plus that of its role. */
static void end_sessions(struct postgres *postgres, uint64_t first_lock, int count)
{
    pipeline_command(
        postgres,
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
        " WHERE locktype = 'advisory' AND classid = %" PRIu64 " AND CAST(objid AS BIGINT) - %" PRIu64
        " BETWEEN 0 AND %d AND objsubid = 1 AND usename = current_user AND pid <> pg_backend_pid()",
        first_lock >> 32, first_lock & UINT32_MAX, count - 1);
}

static void session_evict(struct database *database, int64_t owner)
{
    end_sessions(postgres_of(database), (uint64_t)owner, POSTGRES_ROLES);
}

/* Once the lock is ours, our last session in this role has ended, so a commit that was in doubt cannot land
 * later. */
static void take_role(struct postgres *postgres)
{
    uint64_t lock = (uint64_t)ledger_owner() + postgres->role;
    end_sessions(postgres, lock, 1);
    pipeline_command(postgres, "SELECT pg_advisory_lock(%" PRIu64 ")", lock);
}

/* A replica that freezes with holdings locked must lose the lock before the others lose patience. */
static void set_up_for_limits(struct postgres *postgres)
{
    pipeline_command(postgres, "SET idle_in_transaction_session_timeout = %" PRId64, PERMIT_PATIENCE_MS / 2);
    pipeline_command(postgres, "LISTEN postern_shares");
}

static void set_up(struct postgres *postgres)
{
    for (size_t i = 0; i < COUNT_OF(session_settings); i++)
        pipeline_command(postgres, "SET %s = '%s'", session_settings[i].name, session_settings[i].value);
    pipeline_command(postgres, "SET statement_timeout = %" PRId64, STATEMENT_MS);
    pipeline_command(postgres, "SELECT set_config('synchronous_commit', 'on', false)"
                               " WHERE current_setting('synchronous_commit') = 'off'");
    if (postgres->backend.pooling == POOLING_BY_SESSION) /* its last client may have left some */
        pipeline_command(postgres, "DEALLOCATE ALL");
    take_role(postgres);
    if (postgres->role == POSTGRES_FOR_RUNS)
        pipeline_command(postgres, "LISTEN postern");
    if (postgres->role == POSTGRES_FOR_LIMITS)
        set_up_for_limits(postgres);
    pipeline_settle(postgres);
}

static const char *why_unfit(PGconn *connection)
{
    if (libpq.status(connection) != CONNECTION_OK || libpq.setnonblocking(connection, true) != 0 ||
        !libpq.enterPipelineMode(connection))
        return libpq.errorMessage(connection);
    return libpq.serverVersion(connection) < OLDEST_VERSION * 10000 ? "the server is older than version 13"
                                                                    : NULL;
}

static const char *why_not_ours(enum pooling pooling)
{
    switch (pooling) {
    case POOLING_UNKNOWN:
        return "the database does not answer, or its pooler has no session free";
    case POOLING_BY_TRANSACTION:
        return "it is behind a pooler in transaction or statement mode, where Postern's settings and locks "
               "would"
               " pass to other programs; connect directly, or through a pool in session mode";
    case POOLING_NONE:
    case POOLING_BY_SESSION:
        break;
    }
    return NULL;
}

static void take_connection(struct postgres *postgres, PGconn *connection)
{
    struct database *database = &postgres->database;
    const char *cause =
        libpq.status(connection) == CONNECTION_OK ? why_not_ours(postgres->backend.pooling) : NULL;
    if (cause) {
        note_cause(postgres, cause);
        postgres->refused = postgres->backend.pooling == POOLING_BY_TRANSACTION;
        libpq.finish(connection);
        return;
    }
    cause = why_unfit(connection);
    if (cause) {
        note_cause(postgres, cause);
        postgres->refused =
            postgres->session == 0 &&
            (libpq.status(connection) == CONNECTION_OK ||
             postgres_dial_was_refused(connection, (struct secret){buffer_slice(&postgres->url)}));
        libpq.finish(connection);
        return;
    }
    postgres->connection = connection;
    postgres->session++;
    set_up(postgres);
    if (database->admit && !sql_failed(database))
        database->admit(database);
    postgres->refused = database->trouble == STORE_REFUSED;
    if (sql_failed(database))
        disconnect(postgres, database->error.data);
    else if (postgres->session > 1)
        buffer_append(&database->heard, SLICE(NOTICE_RECONNECTED "\n"));
    database_forget_failure(database);
}

/* Starts a dial if it is time for one, and waits up to `patience` for the one under way. */
static void reconnect(struct postgres *postgres, span_ms patience)
{
    if (!postgres->dial && since_boot() >= postgres->dial_at)
        postgres->dial = postgres_dial_start((struct secret){buffer_slice(&postgres->url)});
    PGconn *connection =
        postgres->dial ? postgres_dial_finish(postgres->dial, patience, &postgres->backend) : NULL;
    if (!connection)
        return;
    postgres->dial = NULL;
    take_connection(postgres, connection);
    if (!postgres->connection) {
        postgres->dial_at = since_boot() + DIAL_GAP_MS;
        postgres->lost_at = 0;
    }
}

/* Waits as long as connecting takes. */
static void session_open(struct postgres *postgres)
{
    do
        reconnect(postgres, MINUTE_MS);
    while (postgres->dial);
    if (!postgres->connection)
        (postgres->refused ? sql_refuse : sql_fail)(&postgres->database, "%s", postgres->why_away.data);
}

static bool session_is_ready(struct postgres *postgres)
{
    struct database *database = &postgres->database;
    if (!postgres->connection && !sql_failed(database))
        reconnect(postgres, database->hurried ? 0 : postgres->lost_at + HOPE_MS - since_boot());
    if (!postgres->connection)
        sql_fail(database, "%s", postgres->why_away.data);
    return postgres->connection != NULL;
}

/* In a transaction of its own: NOTIFY holds a lock on the whole cluster while its transaction commits, and
 * one that has written nothing does not wait for the disk. */
static void session_notify(struct database *database, struct slice notices)
{
    SQL(database, "SELECT pg_notify('postern', $1)", sql_text(notices));
}

static void session_wait(struct database *database, int descriptor)
{
    struct postgres *postgres = postgres_of(database);
    if (!postgres->connection)
        reconnect(postgres, 0);
    if (database->heard.length)
        return;
    PGconn *connection = postgres->connection;
    struct pollfd watched[] = {{descriptor, POLLIN}, {connection ? libpq.socket(connection) : -1, POLLIN}};
    if (poll(watched, COUNT_OF(watched), connection ? -1 : DIAL_GLANCE_MS) <= 0 || !watched[1].revents)
        return;
    if (libpq.consumeInput(connection) && libpq.status(connection) == CONNECTION_OK)
        session_hear(postgres);
    else
        disconnect(postgres, libpq.errorMessage(connection));
}

/* For a pooler that neither resets a session nor closes it. Nobody waits for the answer. */
static void discard_session(struct postgres *postgres)
{
    if (postgres->connection && postgres->backend.pooling == POOLING_BY_SESSION &&
        libpq.sendQueryParams(postgres->connection, "DISCARD ALL", 0, NULL, NULL, NULL, NULL, BINARY))
        libpq.pipelineSync(postgres->connection);
}

static void session_close(struct postgres *postgres)
{
    discard_session(postgres);
    if (postgres->dial)
        postgres_dial_abandon(postgres->dial);
    libpq.finish(postgres->connection);
    buffer_release(&postgres->why_away);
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
    postgres_of(database)->runs_of_plans++;
    pipeline_send(postgres_of(database), statement, values, count);
}

static void settle(struct database *database)
{
    pipeline_settle(postgres_of(database));
}

static void count_changed(struct database *database, int64_t *count)
{
    struct postgres *postgres = postgres_of(database);
    assert(postgres->awaited_count);
    postgres->awaited[postgres->awaited_count - 1].changed = count;
}

static void take_later(struct database *database, store_step *take, struct store_job *job)
{
    struct postgres *postgres = postgres_of(database);
    if (postgres->awaited_count)
        add_awaited(postgres, (struct awaited){.take = take, .job = job});
    else
        take(database, job);
}

static bool next(struct database *database)
{
    struct postgres *postgres = postgres_of(database);
    pipeline_settle(postgres);
    return !sql_failed(database) && ++postgres->row < libpq.ntuples(postgres->result);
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
    const struct postgres *postgres = postgres_of(database);
    if (libpq.getisnull(postgres->result, postgres->row, index))
        return (struct sql_value){.type = SQL_NULL};
    struct slice bytes = {libpq.getvalue(postgres->result, postgres->row, index),
                          (size_t)libpq.getlength(postgres->result, postgres->row, index)};
    return is_integer(libpq.ftype(postgres->result, index)) ? sql_integer(decode_integer(bytes))
                                                            : sql_bytes(bytes);
}

static void begin(struct database *database, bool synced)
{
    struct postgres *postgres = postgres_of(database);
    if (since_boot() > postgres->timed_out_at + postgres->statement_ms + MINUTE_MS)
        postgres->statement_ms = STATEMENT_MS;
    sql_run(database, "BEGIN", NULL, 0);
    postgres->in_transaction = true;
    if (postgres->runs_of_plans > RUNS_PER_PLAN) {
        postgres->runs_of_plans = 0;
        sql_run(database, "DISCARD PLANS", NULL, 0);
    }
    if (!synced)
        sql_run(database, "SET LOCAL synchronous_commit = off", NULL, 0);
    if (postgres->statement_ms != STATEMENT_MS)
        pipeline_command(postgres, "SET LOCAL statement_timeout = %" PRId64, postgres->statement_ms);
}

static void note_committed(struct database *database, struct store_job *job)
{
    (void)job;
    postgres_of(database)->in_transaction = postgres_of(database)->committing = false;
}

static void send_commit(struct database *database)
{
    postgres_of(database)->committing = true;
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
    pipeline_settle(postgres);
    if (postgres->connection && postgres->in_transaction) {
        pipeline_command(postgres, "ROLLBACK");
        pipeline_settle(postgres);
    }
    if (postgres->connection && libpq.transactionStatus(postgres->connection) != PQTRANS_IDLE)
        session_lose(postgres, "a transaction could not be rolled back");
    postgres->in_transaction = postgres->committing = false;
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
    struct postgres *postgres = postgres_of(database);
    postgres->statement_ms = MINUTE_MS;
    postgres->timed_out_at = INT64_MIN;
    pipeline_command(postgres, "SELECT set_config('lock_timeout', '1min', true),"
                               " set_config('statement_timeout', '1min', true)");
    pipeline_command(postgres, "SELECT pg_advisory_xact_lock(1347638350, 0)"); /* "PSTN" */
    pipeline_command(postgres,
                     "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = 'postern'), EXISTS"
                     " (SELECT FROM pg_tables WHERE schemaname = 'postern' AND tablename = 'version')");
    if (!sql_next(database))
        return 0;
    bool has_schema = sql_take_integer(database);
    bool has_version = sql_take_integer(database);
    if (!has_schema)
        pipeline_command(postgres, "CREATE SCHEMA postern");
    if (!has_version)
        pipeline_command(postgres, "CREATE TABLE postern.version AS SELECT CAST(0 AS BIGINT) AS version");
    pipeline_command(postgres, "SELECT version FROM postern.version");
    return sql_next(database) ? sql_take_integer(database) : 0;
}

static void write_version(struct database *database, int64_t version)
{
    SQL(database, "UPDATE version SET version = $1", sql_integer(version));
}

static void close_database(struct database *database, bool accepted)
{
    (void)accepted; /* the server rolls back what was not committed */
    struct postgres *postgres = postgres_of(database);
    session_close(postgres);
    for (struct statement *statement; (statement = postgres->statements); free(statement)) {
        postgres->statements = statement->next;
        buffer_release(&statement->text);
    }
    libpq.clear(postgres->result);
    buffer_release_secret(&postgres->url);
    free(postgres->awaited);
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
    .wait = session_wait,
    .notify = session_notify,
    .evict = session_evict,
};

static struct postgres *postgres_new(struct secret url)
{
    struct postgres *postgres = NEW(struct postgres);
    postgres->database.engine = &engine;
    postgres->statement_ms = STATEMENT_MS;
    buffer_append(&postgres->url, url.revealed);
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
    session_open(postgres);
    return &postgres->database;
}

/* It is as if a connection had just been lost. */
static struct postgres *open_later(struct secret url)
{
    struct postgres *postgres = postgres_new(url);
    postgres->session = 1;
    postgres->lost_at = since_boot();
    note_cause(postgres, "the database has not answered yet");
    return postgres;
}

struct database *postgres_open_for(enum postgres_role role, struct secret url)
{
    struct postgres *postgres = open_later(url);
    postgres->role = role;
    return &postgres->database;
}
