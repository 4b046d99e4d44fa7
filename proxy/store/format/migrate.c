#include "proxy/store/format/migrate.h"

#include <inttypes.h>

#include "proxy/store/engine/engine.h"
#include "proxy/store/format/from_1.h"
#include "proxy/store/format/locks.h"
#include "proxy/store/format/released.h"
#include "proxy/store/format/schema.h"

static void refuse_if_newer(struct database *database, int64_t found)
{
    if (found > STORE_FORMAT)
        sql_refuse(database,
                   "it was written by a newer Postern: its schema is version %" PRId64
                   ", and this Postern knows up to version %d",
                   found, STORE_FORMAT);
}

static int64_t check_format(struct database *database)
{
    sql_run(database, "SELECT version FROM version", NULL, 0);
    int64_t found = sql_next(database) ? sql_take_integer(database) : 0;
    refuse_if_newer(database, found);
    return found;
}

void format_require_known(struct database *database)
{
    check_format(database);
}

/* A migration holds this lock, so the format is not read in the middle of one. */
void format_require_current(struct database *database)
{
    sql_run(database, "SELECT pg_advisory_xact_lock_shared(" LOCK_CLASS ", " LOCK_OF_OPENING ")", NULL, 0);
    if (check_format(database) < STORE_FORMAT)
        sql_refuse(database, "it has gone back to an older format; start Postern again to migrate it");
}

/* Replicas take turns. It does not wait in the lock's queue, so that it can say what it waits for, and stop.
 */
static void wait_for_turn(struct progress *progress)
{
    struct database *database = progress->database;
    for (;; progress_pause()) {
        sql_run(database,
                "SELECT pg_try_advisory_xact_lock(" LOCK_CLASS ", " LOCK_OF_OPENING
                "), EXISTS (SELECT FROM pg_locks"
                " WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (" LOCK_CLASS
                ", " LOCK_OF_MIGRATION ", 2)"
                " AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))",
                NULL, 0);
        if (!sql_next(database) || sql_take_integer(database))
            return;
        if (sql_take_integer(database))
            progress_tell(progress, "another replica is migrating it");
        else if (database->progress)
            database->progress(database, NULL);
    }
}

static int64_t read_format(struct progress *progress)
{
    struct database *database = progress->database;
    if (database->engine->shared)
        wait_for_turn(progress);
    int64_t found = sql_failed(database) ? 0 : database->engine->read_version(database);
    refuse_if_newer(database, found);
    return found;
}

/* Another replica may have its turn between two transactions, so the format is read again in each. */
static int64_t read_format_behind_gates(struct progress *progress)
{
    struct database *database = progress->database;
    for (;;) {
        int64_t found = read_format(progress);
        database->migrating = found == 1;
        if (found != 1 || !database->engine->shared)
            return found;
        released_check_rights(database);
        if (!database->progress)
            released_require_gone(database);
        if (!released_add_gate(database))
            return found;
        database->engine->commit(database);
        if (!sql_failed(database))
            database->engine->begin(database, true);
    }
}

/* The role or the database may have limits of its own. The last is new in PostgreSQL 17. */
static void take_shared_store(struct progress *progress)
{
    struct database *database = progress->database;
    sql_run(database, "SELECT pg_advisory_xact_lock(" LOCK_CLASS ", " LOCK_OF_MIGRATION ")", NULL, 0);
    sql_run(database,
            "SELECT set_config(name, '0', true) FROM pg_settings"
            " WHERE name IN ('statement_timeout', 'transaction_timeout')",
            NULL, 0);
    released_take_over(progress);
}

void store_migrate(struct database *database)
{
    struct progress progress = progress_begin(database);
    int64_t found = read_format_behind_gates(&progress);
    if (sql_failed(database) || found == STORE_FORMAT)
        return;
    if (found == 1) {
        if (database->engine->shared)
            take_shared_store(&progress);
        migrate_from_1(&progress);
    } else {
        schema_add_tables(database, found);
        schema_add_indexes(database, found);
    }
    if (!sql_failed(database))
        database->engine->write_version(database, STORE_FORMAT);
}
