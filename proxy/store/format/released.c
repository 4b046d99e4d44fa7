#include "proxy/store/format/released.h"

#include <inttypes.h>

#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/format/locks.h"
#include "proxy/store/runs/run.h"

/* Longer than an ask may be silent by default. What is then still under way is treated as after a crash. */
#define PATIENCE_MS (6 * MINUTE_MS)
/* If the database has been away, every lease has run out, and their owners need a moment to come back. */
#define RETURN_MS (2 * SECOND_MS)

/* A row trigger that returns NULL skips its row (PostgreSQL's manual, "Overview of Trigger Behavior"). */
#define GATE_FUNCTION                                                                               \
    "CREATE OR REPLACE FUNCTION unless_migrating() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN"      \
    " IF pg_try_advisory_xact_lock_shared(" LOCK_CLASS ", CAST(TG_ARGV[0] AS INTEGER)) THEN RETURN" \
    " NEW; END IF; RETURN NULL; END'"
#define UNDER_WAY(rows)                                                                              \
    "SELECT count(*), count(*) FILTER (WHERE owner IN (SELECT owner FROM leases WHERE expires_at > " \
    "{now})) FROM " rows

/* Runs come first, as those under way may need a token. */
static const struct gate {
    const char *name;
    const char *create;
    const char *close;
    const char *count; /* what is under way, and how much of that under a lease */
    const char *what;
} gates[] = {
    {"claims_gate",
     "CREATE TRIGGER claims_gate BEFORE UPDATE OF fence ON runs"
     " FOR EACH ROW EXECUTE FUNCTION unless_migrating(" LOCK_OF_CLAIMS ")",
     "SELECT pg_advisory_xact_lock(" LOCK_CLASS ", " LOCK_OF_CLAIMS ")",
     UNDER_WAY("runs WHERE state = " RUNNING), "runs"},
    {"refreshes_gate",
     "CREATE TRIGGER refreshes_gate BEFORE INSERT ON tokens"
     " FOR EACH ROW WHEN (NEW.owner IS NOT NULL) EXECUTE FUNCTION unless_migrating(" LOCK_OF_REFRESHES ")",
     "SELECT pg_advisory_xact_lock(" LOCK_CLASS ", " LOCK_OF_REFRESHES ")",
     UNDER_WAY("tokens WHERE owner IS NOT NULL"), "token refreshes"},
};

static bool is_true(struct database *database)
{
    return sql_next(database) && sql_take_integer(database);
}

void released_check_rights(struct database *database)
{
    sql_run(database,
            "SELECT has_schema_privilege('postern', 'CREATE') AND bool_and(pg_has_role(tableowner, 'USAGE'))"
            " FROM pg_tables WHERE schemaname = 'postern'",
            NULL, 0);
    if (!is_true(database))
        sql_refuse(database, "permission denied: to migrate it, the role must own the tables in the schema"
                             " postern, and have the right to create more");
}

void released_require_gone(struct database *database)
{
    sql_run(database, "SELECT EXISTS (SELECT FROM leases WHERE expires_at > {now})", NULL, 0);
    if (is_true(database))
        sql_refuse(database, "a Postern 0.1 is using it; stop or upgrade that one first");
}

/* A replica that stops gives up its lease, and none can start while this one has its turn. */
static bool any_may_be_there(struct database *database)
{
    sql_run(database, "SELECT EXISTS (SELECT FROM leases)", NULL, 0);
    return is_true(database);
}

static bool exists(struct database *database, const struct gate *gate)
{
    SQL(database,
        "SELECT EXISTS (SELECT FROM pg_trigger WHERE tgname = $1 AND tgrelid IN (to_regclass('runs'),"
        " to_regclass('tokens')))",
        sql_text(slice_of(gate->name)));
    return is_true(database);
}

/* One at a time, so that it never waits for one table while it holds another. Their saves and renewals queue
 * behind it, so it gives up before they would. */
bool released_add_gate(struct database *database)
{
    if (!any_may_be_there(database))
        return false;
    for (const struct gate *gate = gates; gate < gates + COUNT_OF(gates); gate++) {
        if (exists(database, gate))
            continue;
        sql_run(database, "SET LOCAL lock_timeout = '2s'", NULL, 0);
        sql_run(database, GATE_FUNCTION, NULL, 0);
        sql_run(database, gate->create, NULL, 0);
        return !sql_failed(database);
    }
    return false;
}

/* The lock is granted once the transactions that have passed the gate are over, so the count misses none. */
static void close_and_wait(struct progress *progress, const struct gate *gate)
{
    struct database *database = progress->database;
    sql_run(database, gate->close, NULL, 0);
    for (mono_ms began_at = since_boot(); since_boot() < began_at + PATIENCE_MS; progress_pause()) {
        sql_run(database, gate->count, NULL, 0);
        if (!sql_next(database))
            return;
        int64_t all = sql_take_integer(database);
        int64_t leased = sql_take_integer(database);
        int64_t awaited = since_boot() < began_at + RETURN_MS ? all : leased;
        if (awaited == 0)
            return;
        progress_tell(progress,
                      "before it is migrated, replicas of the last release must end their %s: %" PRId64
                      " to go",
                      gate->what, awaited);
    }
}

/* Each of their transactions reads `runs` before it commits, so with that locked none is about to. Those that
 * wait for it may hold another table, which would be a deadlock. */
static void lock_tables(struct database *database)
{
    sql_run(database, "SET LOCAL lock_timeout = '10s'", NULL, 0);
    sql_run(database, "LOCK TABLE runs", NULL, 0);
    sql_run(database,
            "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
            " WHERE locktype = 'advisory' AND objsubid = 1 AND usename = current_user"
            " AND CAST(classid AS BIGINT) << 32 | CAST(objid AS BIGINT) IN (SELECT owner FROM leases)"
            " AND pg_backend_pid() = ANY (pg_blocking_pids(pid))",
            NULL, 0);
    sql_run(database, "LOCK TABLE parts, seen, audit, tokens, leases, ledger", NULL, 0);
}

void released_take_over(struct progress *progress)
{
    struct database *database = progress->database;
    for (const struct gate *gate = gates; gate < gates + COUNT_OF(gates) && any_may_be_there(database);
         gate++)
        close_and_wait(progress, gate);
    lock_tables(database);
    sql_run(database, "DROP FUNCTION IF EXISTS unless_migrating CASCADE", NULL, 0);
    sql_run(database, "DELETE FROM leases", NULL, 0);
}
