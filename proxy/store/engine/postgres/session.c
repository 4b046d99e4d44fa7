#include "proxy/store/engine/postgres/session.h"

#include <inttypes.h>
#include <poll.h>

#include "policy/share/permit.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/postgres/dial.h"
#include "proxy/store/ledger.h"
#include "proxy/store/notices.h"

enum {
    OLDEST_VERSION = 13,
    DIAL_GAP_MS = 250,
    DIAL_GLANCE_MS = 50,
    /* For this long after a loss, work waits for the first dial, at a stop too. So a mere reset costs no run,
     * and leaves no lease behind. */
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

void session_init(struct session *session, struct database *database, struct secret url)
{
    *session = (struct session){.pipeline = {.database = database, .statement_ms = STATEMENT_MS}};
    buffer_append(&session->url, url.revealed);
}

/* A session is found by an advisory lock that it holds: on its owner's number plus that of its role. */
static void end_sessions(struct pipeline *pipeline, uint64_t first_lock, int count)
{
    pipeline_command(
        pipeline,
        "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
        " WHERE locktype = 'advisory' AND classid = %" PRIu64 " AND CAST(objid AS BIGINT) - %" PRIu64
        " BETWEEN 0 AND %d AND objsubid = 1 AND usename = current_user AND pid <> pg_backend_pid()",
        first_lock >> 32, first_lock & UINT32_MAX, count - 1);
}

void session_evict(struct session *session, int64_t owner)
{
    if (session_is_ready(session))
        end_sessions(&session->pipeline, (uint64_t)owner, POSTGRES_ROLES);
}

/* Once the lock is ours, our last session in this role has ended, so a commit that was in doubt cannot land
 * later. */
static void take_role(struct pipeline *pipeline, enum postgres_role role)
{
    uint64_t lock = (uint64_t)ledger_owner() + role;
    end_sessions(pipeline, lock, 1);
    pipeline_command(pipeline, "SELECT pg_advisory_lock(%" PRIu64 ")", lock);
}

/* A replica that freezes with holdings locked must lose the lock before the others lose patience. */
static void set_up_for_limits(struct pipeline *pipeline)
{
    pipeline_command(pipeline, "SET idle_in_transaction_session_timeout = %" PRId64, PERMIT_PATIENCE_MS / 2);
    pipeline_command(pipeline, "LISTEN postern_shares");
}

static void set_up(struct pipeline *pipeline, enum postgres_role role)
{
    for (size_t i = 0; i < COUNT_OF(session_settings); i++)
        pipeline_command(pipeline, "SET %s = '%s'", session_settings[i].name, session_settings[i].value);
    pipeline_command(pipeline, "SET statement_timeout = %" PRId64, STATEMENT_MS);
    pipeline_command(pipeline, "SELECT set_config('synchronous_commit', 'on', false)"
                               " WHERE current_setting('synchronous_commit') = 'off'");
    if (pipeline->backend.pooling == POOLING_BY_SESSION) /* its last client may have left some */
        pipeline_command(pipeline, "DEALLOCATE ALL");
    take_role(pipeline, role);
    if (role == POSTGRES_FOR_RUNS)
        pipeline_command(pipeline, "LISTEN postern");
    if (role == POSTGRES_FOR_LIMITS)
        set_up_for_limits(pipeline);
    pipeline_settle(pipeline);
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
               "would pass to other programs; connect directly, or through a pool in session mode";
    case POOLING_NONE:
    case POOLING_BY_SESSION:
        break;
    }
    return NULL;
}

static void take_connection(struct session *session, PGconn *connection)
{
    struct pipeline *pipeline = &session->pipeline;
    struct database *database = pipeline->database;
    const char *cause =
        libpq.status(connection) == CONNECTION_OK ? why_not_ours(pipeline->backend.pooling) : NULL;
    if (cause) {
        pipeline_note_cause(pipeline, cause);
        session->refused = pipeline->backend.pooling == POOLING_BY_TRANSACTION;
        libpq.finish(connection);
        return;
    }
    cause = why_unfit(connection);
    if (cause) {
        pipeline_note_cause(pipeline, cause);
        session->refused =
            pipeline->number == 0 &&
            (libpq.status(connection) == CONNECTION_OK ||
             postgres_dial_was_refused(connection, (struct secret){buffer_slice(&session->url)}));
        libpq.finish(connection);
        return;
    }
    pipeline->connection = connection;
    pipeline->number++;
    set_up(pipeline, session->role);
    if (database->admit && !sql_failed(database))
        database->admit(database);
    session->refused = database->trouble == STORE_REFUSED;
    if (sql_failed(database))
        pipeline_disconnect(pipeline, database->error.data);
    else if (pipeline->number > 1)
        buffer_append(&database->heard, SLICE(NOTICE_RECONNECTED "\n"));
    database_forget_failure(database);
}

/* Starts a dial if it is time for one, and waits up to `patience` for the one under way. */
static void reconnect(struct session *session, span_ms patience)
{
    struct pipeline *pipeline = &session->pipeline;
    if (!session->dial && since_boot() >= session->dial_at)
        session->dial = postgres_dial_start((struct secret){buffer_slice(&session->url)});
    PGconn *connection =
        session->dial ? postgres_dial_finish(session->dial, patience, &pipeline->backend) : NULL;
    if (!connection)
        return;
    session->dial = NULL;
    take_connection(session, connection);
    if (!pipeline->connection) {
        session->dial_at = since_boot() + DIAL_GAP_MS;
        pipeline->lost_at = 0;
    }
}

void session_open(struct session *session)
{
    struct pipeline *pipeline = &session->pipeline;
    do
        reconnect(session, MINUTE_MS);
    while (session->dial);
    if (!pipeline->connection)
        (session->refused ? sql_refuse : sql_fail)(pipeline->database, "%s", pipeline->why_away.data);
}

void session_open_later(struct session *session, enum postgres_role role)
{
    session->role = role;
    session->pipeline.number = 1;
    session->pipeline.lost_at = since_boot();
    pipeline_note_cause(&session->pipeline, "the database has not answered yet");
}

bool session_is_ready(struct session *session)
{
    struct pipeline *pipeline = &session->pipeline;
    struct database *database = pipeline->database;
    if (!pipeline->connection && !sql_failed(database))
        reconnect(session, pipeline->lost_at + HOPE_MS - since_boot());
    if (!pipeline->connection)
        sql_fail(database, "%s", pipeline->why_away.data);
    return pipeline->connection != NULL;
}

void session_wait(struct session *session, int descriptor)
{
    struct pipeline *pipeline = &session->pipeline;
    if (!pipeline->connection)
        reconnect(session, 0);
    if (pipeline->database->heard.length)
        return;
    PGconn *connection = pipeline->connection;
    struct pollfd watched[] = {{descriptor, POLLIN}, {connection ? libpq.socket(connection) : -1, POLLIN}};
    if (poll(watched, COUNT_OF(watched), connection ? -1 : DIAL_GLANCE_MS) <= 0 || !watched[1].revents)
        return;
    if (libpq.consumeInput(connection) && libpq.status(connection) == CONNECTION_OK)
        pipeline_hear(pipeline);
    else
        pipeline_disconnect(pipeline, libpq.errorMessage(connection));
}

void session_close(struct session *session)
{
    if (session->dial)
        postgres_dial_abandon(session->dial);
    pipeline_close(&session->pipeline);
    buffer_release_secret(&session->url);
}
