#include "proxy/store/tenants/erase.h"

#include "policy/settings/tenant.h"
#include "proxy/store/clock.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/runs/change.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/erase.h"
#include "proxy/store/tokens/naming.h"

/* By then every replica has heard of the deletion, or has given up all its tenants for want of the store. */
#define REMEMBERED_MS (60 * MINUTE_MS)

/* They are cancelled first, so that each ends as any run does, with its notice. */
static int64_t erase_runs(struct database *database, struct slice connection, struct slice id,
                          struct run_list *unfinished)
{
    SQL(database,
        CANCEL_RUNS " WHERE number {among} SELECT number FROM runs WHERE tenant = $3 AND tenant <> ''"
                    " AND connection = $4 AND state < " DONE
                    " ORDER BY state DESC, number DESC LIMIT $5 {lock} {end}" RETURNING_ENDED,
        CANCEL_VALUES, sql_text(id), sql_text(connection), sql_integer(STEP_RUNS));
    ends_take(database, unfinished);
    SQL(database,
        "DELETE FROM runs WHERE number {among} SELECT number FROM runs WHERE tenant = $1 AND tenant <> ''"
        " AND connection = $2 AND state >= " DONE
        " ORDER BY state, number LIMIT $3 {lock} {end}" RETURNING_DELETED,
        sql_text(id), sql_text(connection), sql_integer(STEP_RUNS));
    return erase_deleted(database);
}

static void erase_limits(struct database *database, const struct store_erasure *erasure)
{
    SCOPED(arena_release) struct arena scratch = {0};
    struct sql_value name = sql_text(tenant_limits_name(erasure->name, erasure->number, &scratch));
    SQL(database, "DELETE FROM pauses WHERE connection = $1", name);
    SQL(database, "DELETE FROM holdings WHERE allowance = 'pace:' || CAST($1 AS TEXT)", name);
}

static void erase_remains(struct database *database, struct store_erasure *erasure)
{
    struct slice id = erasure->name;
    struct slice connection = slice_cut(&id, '@');
    chains_erase(database, erasure->number);
    int64_t erased = erase_runs(database, connection, id, &erasure->unfinished);
    audit_forget_tenant(database, (struct audit_subject){connection, id}, STEP_RUNS);
    erased += audit_take_forgotten(database);
    erasure->finished = erased == 0;
    if (!erasure->finished)
        return;
    erase_limits(database, erasure);
    SQL(database, "UPDATE former_tenants SET erased_at = $2 WHERE name = $1", sql_text(erasure->name),
        sql_integer(store_now()));
}

/* The lock keeps two replicas from doing it at once. The slower could otherwise erase the runs of a new
 * tenant. */
static void erase_step(struct database *database, struct store_job *job)
{
    struct store_erasure *erasure = OWNER_OF(job, struct store_erasure, job);
    run_list_release(&erasure->unfinished);
    erasure->finished = true;
    SQL(database, "SELECT erased_at FROM former_tenants WHERE name = $1 AND number = $2 {lock}",
        sql_text(erasure->name), sql_integer(erasure->number));
    if (!sql_next(database))
        return;
    store_ms erased_at = sql_take_integer_or(database, NEVER);
    if (erased_at == NEVER) {
        erase_remains(database, erasure);
    } else if (erased_at < store_now() - REMEMBERED_MS) {
        /* A refresh or an ask that was under way may have saved these since. */
        chains_erase(database, erasure->number);
        erase_limits(database, erasure);
        SQL(database, "DELETE FROM former_tenants WHERE name = $1", sql_text(erasure->name));
    }
}

void store_erase_tenant(struct store_erasure *erasure)
{
    store_submit(&erasure->job, STORE_SYNCED, erase_step);
}

static void take_former(struct database *database, struct store_job *job)
{
    tenant_list_take(database, &OWNER_OF(job, struct store_former_tenants, job)->found);
}

static void find_former(struct database *database, struct store_job *job)
{
    SQL(database,
        "SELECT " FORMER_TENANT_COLUMNS " FROM former_tenants WHERE erased_at IS NULL UNION ALL"
        " SELECT " FORMER_TENANT_COLUMNS " FROM former_tenants WHERE erased_at < $1 LIMIT $2",
        sql_integer(store_now() - REMEMBERED_MS), sql_integer(STEP_FORMER_TENANTS));
    sql_take_later(database, take_former, job);
}

void store_find_former_tenants(struct store_former_tenants *former)
{
    store_submit(&former->job, STORE_READ, find_former);
}
