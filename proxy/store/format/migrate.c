#include "proxy/store/format/migrate.h"

#include <inttypes.h>

#include "proxy/store/engine/engine.h"
#include "proxy/store/format/schema.h"

/* ---- From format 1 ---- */

static void set_runs_aside(struct database *database)
{
    if (!database->engine->shared) /* or the references of `parts` and `seen` would follow the name */
        sql_run(database, "PRAGMA legacy_alter_table = ON", NULL, 0);
    sql_run(database, "ALTER TABLE runs RENAME TO runs_1", NULL, 0);
    sql_run(database, "ALTER TABLE audit ADD COLUMN tenant TEXT NOT NULL DEFAULT ''", NULL, 0);
}

static void copy_runs(struct database *database)
{
#define UNCHANGED                                                                                         \
    "number, id, connection, function_name, state, former_state, created_at, began_at, ended_at, due_at," \
    " former_due_at, lane, owner, fence, safe, asking, exposure, attempts, status, fault, pages, items,"  \
    " bytes, body_length, answer_series, answer_length, answer_bytes, method, idempotency_key, target,"   \
    " detail, progress, walk_cursor, answer_headers, answer_body"
    sql_run(database,
            "INSERT INTO runs (" UNCHANGED ", finished_at, key_digest) SELECT " UNCHANGED
            ", ended_at, CASE WHEN key_digest IS NOT NULL THEN sha256(idempotency_key) END FROM runs_1",
            NULL, 0);
#undef UNCHANGED
    sql_run(database, "INSERT INTO requests SELECT number, request_digest, headers, body FROM runs_1", NULL,
            0);
}

/* The numbers of runs that were deleted are not used again, since a reader may be paging by them. */
static void drop_old_runs(struct database *database)
{
    if (database->engine->shared) {
        sql_run(database,
                "SELECT setval(pg_get_serial_sequence('runs', 'number'),"
                " nextval(pg_get_serial_sequence('runs_1', 'number')))",
                NULL, 0);
        sql_run(database, "DROP TABLE runs_1 CASCADE", NULL, 0);
        return;
    }
    sql_run(database, "DELETE FROM sqlite_sequence WHERE name = 'runs'", NULL, 0);
    sql_run(database, "UPDATE sqlite_sequence SET name = 'runs' WHERE name = 'runs_1'", NULL, 0);
    sql_run(database, "DROP TABLE runs_1", NULL, 0);
}

/* ---- From any ---- */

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
    sql_run(database, "SELECT pg_advisory_xact_lock_shared(1347638350, 0)", NULL, 0);
    if (check_format(database) < STORE_FORMAT)
        sql_refuse(database, "it has gone back to an older format; start Postern again to migrate it");
}

void store_migrate(struct database *database)
{
    int64_t found = database->engine->read_version(database);
    refuse_if_newer(database, found);
    if (sql_failed(database) || found == STORE_FORMAT)
        return;
    database->migrating = found > 0;
    if (found == 1)
        set_runs_aside(database);
    schema_add_tables(database, found);
    if (found == 1) {
        copy_runs(database);
        drop_old_runs(database);
    }
    schema_add_indexes(database, found);
    database->engine->write_version(database, STORE_FORMAT);
}
