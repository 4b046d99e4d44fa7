#include "proxy/store/repair/mend.h"

#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/order.h"

/* A statement that gives ids has a `finding`, which says what is true of those runs. */
struct step {
    const char *statement;
    const char *finding;
};

#define NOW "(SELECT store FROM now)"
#define WALL_NOW "(SELECT wall FROM now)"
#define UNSURE "number IN (SELECT number FROM unsure)"
#define UNFINISHED "state < " DONE
#define FAIL(fault, detail)                                                                         \
    "UPDATE runs SET state = " FAILED ", fault = '" fault "', detail = CAST('" detail "' AS BLOB)," \
    " finished_at = " WALL_NOW ", owner = NULL, began_at = NULL, due_at = NULL, ended_at = NULL,"   \
    " order_place = NULL, asking = " EXPOSED_NOT
#define FAIL_IN_DOUBT(detail) FAIL("outcome_unknown", detail) ", exposure = " EXPOSED_UNSAFELY
#define FAIL_KNOWN(detail) FAIL("store_unavailable", detail) ", exposure = max(exposure, asking)"
#define IDS " RETURNING id"

/* The numbers of SERIES_REQUEST and SERIES_DATASET. */
#define OF_BODY "-1"
#define OF_DATASET "0"
#define LACKS_PARTS(series, length)                                                                    \
    length " > 0 AND " length " <> (SELECT total(stop - start) FROM parts WHERE run = runs.number AND" \
           " series = " series ")"
#define LACKS_DATASET LACKS_PARTS(OF_DATASET, "item_count")
#define LACKS_ANSWER "coalesce(length(answer_body), 0) = 0 AND " LACKS_PARTS("answer_series", "answer_length")
#define LACKS_REQUEST                                                                    \
    "NOT EXISTS (SELECT 1 FROM requests WHERE run = number AND (length(body) > 0 OR NOT" \
    " coalesce(" LACKS_PARTS(OF_BODY, "body_length") ", 0)))"

// clang-format off
static const struct step steps_for_states[] = {
    /* Without checksums, a row may be readable and wrong. */
    {"INSERT OR IGNORE INTO unsure SELECT number FROM runs WHERE state NOT BETWEEN " QUEUED " AND " CANCELLED
     " OR (" UNFINISHED " AND (ended_at IS NOT NULL OR coalesce(due_at, owner, nullif(order_place, 0)) IS NULL))"},
    {"UPDATE runs SET state = " QUEUED " WHERE state NOT BETWEEN " QUEUED " AND " CANCELLED},

    {FAIL_IN_DOUBT("The store was damaged, and lost whether this run was sent.")
     " WHERE " UNSURE " AND " UNFINISHED " AND (safe <> 1 OR asking = " EXPOSED_UNSAFELY ")" IDS,
     "These runs are not safe to repeat, and may have been sent. They have failed with outcome_unknown"},
    /* It may have been replayed since. */
    {"UPDATE runs SET exposure = " EXPOSED_UNSAFELY " WHERE " UNSURE " AND state = " FAILED " AND safe <> 1"},
    {"UPDATE runs SET bound_to = '" LOST_BINDING "' WHERE " UNSURE " AND state NOT IN (" DONE ", " CANCELLED ")"
     " AND bound_to IN ('', connection)"},
    /* A fence of 0 would make the next claim the first, and so its key seem younger than it is. */
    {"UPDATE runs SET exposure = max(exposure, " EXPOSED_SAFELY "), fence = fence + 1"
     " WHERE " UNSURE " AND state NOT IN (" DONE ", " CANCELLED ")"},
    {"UPDATE runs SET state = iif(state = " PARKED ", state, " QUEUED "), owner = NULL, asking = " EXPOSED_NOT ","
     " ended_at = NULL, began_at = coalesce(began_at, " NOW "), due_at = coalesce(due_at, " NOW ")"
     " WHERE " UNSURE " AND " UNFINISHED " AND coalesce(order_place, 0) = 0" IDS,
     "These runs are safe to repeat, and may have been sent. They are queued"},
};

/* A lost run keeps its id and its key, so that whoever hands it over again does not have it sent twice. */
static const struct step steps_for_lost_runs[] = {
    {"INSERT OR IGNORE INTO runs (number, id, connection, tenant, key_digest, state, function_name, lane,"
     " created_at, finished_at, ended_at, safe, bytes, method, idempotency_key, target)"
     " SELECT number, id, coalesce(connection, ''), coalesce(tenant, ''), key_digest,"
     " iif(state IN (" DONE ", " CANCELLED "), state, " FAILED "), '', '', " WALL_NOW ", " WALL_NOW ", " NOW ","
     " 0, 512, '', x'', x'' FROM traces WHERE id IS NOT NULL"},
    {FAIL_IN_DOUBT("The store was damaged, and lost all but the id of this run.")
     " WHERE number IN (SELECT number FROM traces) AND state = " FAILED IDS,
     "These runs are gone but for their ids, and may have been sent. They have failed with outcome_unknown"},
    {"SELECT runs.id FROM traces JOIN runs USING (number) WHERE runs.state <> " FAILED,
     "These runs were done or cancelled, and are gone but for that"},
    {"SELECT 'number-' || number FROM (SELECT number FROM traces UNION SELECT run FROM requests"
     " EXCEPT SELECT number FROM runs)",
     "These runs are gone, ids and all"},
};

static const struct step steps_for_contents[] = {
    /* Parts may be newer than their run's row. */
    {"DELETE FROM parts WHERE EXISTS (SELECT 1 FROM runs WHERE number = run AND CASE series"
     " WHEN " OF_BODY " THEN 0 WHEN " OF_DATASET " THEN stop > item_count ELSE series IS NOT answer_series END)"},
    {"DELETE FROM seen WHERE run IN (SELECT number FROM unsure)"},

    {FAIL_IN_DOUBT("The store was damaged, and lost the request of this run, which was being sent.")
     " WHERE " UNFINISHED " AND asking = " EXPOSED_UNSAFELY " AND " LACKS_REQUEST},
    {FAIL_KNOWN("The store was damaged, and lost the request of this run.")
     " WHERE " UNFINISHED " AND " LACKS_REQUEST},
    {"UPDATE runs SET method = '' WHERE method <> '' AND " LACKS_REQUEST IDS,
     "These runs have lost their request, and cannot be sent. Those that were unfinished have failed"},
    {"INSERT OR IGNORE INTO requests (run, headers) SELECT number, x'' FROM runs WHERE method = ''"},
    {"UPDATE runs SET body_length = NULL WHERE method = ''"},

    {"UPDATE runs SET answer_length = NULL WHERE " LACKS_ANSWER IDS, "These runs have lost their answer"},

    {FAIL_IN_DOUBT("The store was damaged, and lost rows of this walk. A replay begins it again.")
     " WHERE state <> " CANCELLED " AND safe <> 1 AND " LACKS_DATASET},
    {FAIL_KNOWN("The store was damaged, and lost rows of this walk. A replay begins it again.")
     " WHERE state = " DONE " AND " LACKS_DATASET},
    {"DELETE FROM seen WHERE run IN (SELECT number FROM runs WHERE " LACKS_DATASET ")"},
    {"UPDATE runs SET page_count = 0, item_count = 0, walk_cursor = NULL, progress = NULL"
     " WHERE " LACKS_DATASET IDS,
     "These walks have lost rows, and are back at their start. Those that were done, or are unsafe, have failed"},

    {"DELETE FROM parts WHERE EXISTS (SELECT 1 FROM runs WHERE number = run AND CASE series"
     " WHEN " OF_BODY " THEN method = '' WHEN " OF_DATASET " THEN item_count = 0 ELSE answer_length IS NULL END)"},
};

/* A tenant that was deleted, or added again, may be in both tables. */
static const struct step steps_for_tenants[] = {
    {"DELETE FROM tenants WHERE revision < (SELECT revision FROM former_tenants WHERE name = tenants.name)"},
    {"UPDATE former_tenants SET erased_at = " NOW " WHERE erased_at IS NULL AND name IN (SELECT name FROM tenants)"},
    {"INSERT OR REPLACE INTO tenant_revisions SELECT 1, max(revision) FROM (SELECT revision FROM tenants"
     " UNION ALL SELECT revision FROM former_tenants UNION ALL SELECT latest FROM tenant_revisions)"
     " HAVING count(*) > 0"},
};
// clang-format on

static void take_steps(struct database *draft, const struct step *steps, size_t count, struct buffer *report)
{
    for (const struct step *step = steps; step < steps + count; step++) {
        sql_run(draft, step->statement, NULL, 0);
        for (bool is_first = true; step->finding && sql_next(draft); is_first = false) {
            if (is_first)
                buffer_format(report, "\n%s:\n", step->finding);
            buffer_append(report, SLICE("  "));
            buffer_append_escaped(report, sql_take_bytes(draft)); /* a damaged id may hold anything */
            buffer_append(report, SLICE("\n"));
        }
    }
}

/* Any table with a column `run` holds rows that belong to one. */
static void delete_orphans(struct database *draft, struct arena *statements)
{
    SCOPED(buffer_release) struct buffer names = {0};
    sql_run(draft,
            "SELECT tables.name FROM sqlite_schema AS tables, pragma_table_info(tables.name) AS columns"
            " WHERE tables.type = 'table' AND columns.name = 'run'",
            NULL, 0);
    while (sql_next(draft)) {
        buffer_append(&names, sql_take_bytes(draft));
        buffer_append(&names, SLICE(" "));
    }
    for (struct slice rest = buffer_slice(&names); rest.length;) {
        struct slice name = slice_cut(&rest, ' ');
        sql_run(draft,
                arena_format(statements, "DELETE FROM %.*s WHERE run NOT IN (SELECT number FROM runs)",
                             SLICE_ARGS(name))
                    .data,
                NULL, 0);
    }
}

static void count_afresh(struct database *draft)
{
    sql_run(draft, "DELETE FROM ledger", NULL, 0);
    sql_run(draft, "SELECT state, count(*), sum(bytes) FROM runs GROUP BY state", NULL, 0);
    while (sql_next(draft)) {
        enum run_state state = run_take_state(draft);
        ledger_count(state, sql_take_integer(draft));
        ledger_add_run_bytes(sql_take_integer(draft));
    }
    SQL(draft, "SELECT sum(length(record) + $1) FROM audit", sql_integer(RECORD_OVERHEAD_BYTES));
    ledger_add_audit_bytes(sql_next(draft) ? sql_take_integer(draft) : 0);
    ledger_touch();
    ledger_write(draft);
}

void mend_store(struct database *draft, struct arena *statements, struct buffer *report)
{
    store_clock_set(ledger_read_clock(draft));
    wall_ms now = wall_now();
    SQL(draft, "CREATE TEMP TABLE now AS SELECT $1 AS store, $2 AS wall", sql_integer(store_now()),
        sql_integer(now));
    take_steps(draft, steps_for_states, COUNT_OF(steps_for_states), report);
    take_steps(draft, steps_for_lost_runs, COUNT_OF(steps_for_lost_runs), report);
    delete_orphans(draft, statements);
    take_steps(draft, steps_for_contents, COUNT_OF(steps_for_contents), report);
    take_steps(draft, steps_for_tenants, COUNT_OF(steps_for_tenants), report);
    order_mend(draft);
    ends_leave_untold(draft, now);
    count_afresh(draft);
}
