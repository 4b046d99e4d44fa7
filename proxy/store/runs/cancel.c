#include "proxy/store/runs/cancel.h"

#include "proxy/store/ledger.h"
#include "proxy/store/runs/change.h"
#include "proxy/store/runs/ends.h"

#define UNFINISHED "state < " DONE

/* The indexes are in order within each state, so the last few of each are merged. */
#define LAST_FEW(whose, state)                                                       \
    "SELECT number FROM (SELECT number FROM runs WHERE " whose " AND state = " state \
    " AND number < $5 ORDER BY number DESC LIMIT $6) AS few"
#define CANCEL_NEWEST(whose)                                                                                 \
    CANCEL_RUNS " WHERE number {among} " LAST_FEW(whose, QUEUED) " UNION ALL " LAST_FEW(                     \
        whose,                                                                                               \
        RUNNING) " UNION ALL " LAST_FEW(whose,                                                               \
                                        PARKED) " ORDER BY number DESC LIMIT $6 {end} AND state + 0 < " DONE \
        RETURNING_ENDED

static void take_cancelled(struct database *database, struct store_job *job)
{
    ends_take(database, &OWNER_OF(job, struct store_cancelling, job)->cancelled);
}

static void cancel_step(struct database *database, struct store_job *job)
{
    struct store_cancelling *cancelling = OWNER_OF(job, struct store_cancelling, job);
    const struct run_filter *filter = &cancelling->filter;
    run_list_release(&cancelling->cancelled);
    SQL(database,
        filter->tenant.length ? CANCEL_NEWEST("connection = $3 AND tenant = $4 AND tenant <> ''")
                              : CANCEL_NEWEST("connection = $3 AND $4 = ''"),
        CANCEL_VALUES, sql_text(filter->connection), sql_text(filter->tenant),
        sql_integer(cancelling->before), sql_integer(STEP_RUNS));
    sql_take_later(database, take_cancelled, job);
}

void store_cancel_many(struct store_cancelling *cancelling)
{
    store_submit(&cancelling->job, STORE_SYNCED, cancel_step);
}

void cancel_untethered(struct database *database)
{
    SQL(database,
        CANCEL_RUNS " WHERE number {among} SELECT number FROM runs WHERE tether IS NOT NULL AND " UNFINISHED
                    " AND tether <> $3 AND tether NOT IN (SELECT owner FROM leases)"
                    " ORDER BY tether {skip_locked} {end}" RETURNING_ENDED,
        CANCEL_VALUES, sql_integer(ledger_owner()));
}
