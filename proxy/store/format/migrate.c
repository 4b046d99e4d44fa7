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

void store_migrate(struct database *database)
{
    int64_t found = database->engine->read_version(database);
    if (found > STORE_FORMAT)
        sql_fail(database,
                 "it was written by a newer Postern: its schema is version %" PRId64
                 ", and this Postern knows up to version %d",
                 found, STORE_FORMAT);
    if (sql_failed(database) || found == STORE_FORMAT)
        return;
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
