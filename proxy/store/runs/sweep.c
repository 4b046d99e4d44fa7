#include "proxy/store/runs/sweep.h"

#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/runs/cancel.h"
#include "proxy/store/runs/change.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/order.h"
#include "proxy/store/runs/upload.h"

#define ORPHANED(condition)                                                                      \
    " WHERE number {among} SELECT number FROM runs WHERE state = " RUNNING " AND " OWNER_IS_GONE \
    " AND " condition " {skip_locked} {end}"
/* Cutting an unsafe ask would leave its outcome unknown, so that run expires only once the ask is over. */
#define MAY_EXPIRE "asking <> " EXPOSED_UNSAFELY

#define CUT_ASK \
    "asking = " EXPOSED_NOT ", exposure = CASE WHEN asking > exposure THEN asking ELSE exposure END"
#define FAIL_RUNS END_RUNS(FAILED, "$4") ", " CUT_ASK ", fault = $2, detail = $3"

static struct store_sweep *sweep_of(struct store_job *job)
{
    return OWNER_OF(job, struct store_sweep, job);
}

static void take_failed(struct database *database, struct store_job *job)
{
    sweep_of(job)->more |= ends_take(database, &sweep_of(job)->failed) == STEP_RUNS;
}

static struct sql_value code_of(enum fault_code fault)
{
    return sql_text(slice_of(fault_kind(fault)->code));
}

static void take_cancelled(struct database *database, struct store_job *job)
{
    ends_take(database, &sweep_of(job)->cancelled);
}

static void take_held(struct database *database, struct store_job *job)
{
    struct store_sweep *sweep = OWNER_OF(job, struct store_sweep, job);
    while (sql_next(database))
        run_list_add(&sweep->held)->number = sql_take_integer(database);
}

/* There are no more of these than there were slots. */
static void recover(struct database *database, struct store_sweep *sweep)
{
    if (database->engine->shared) {
        order_review_holds(database);
        sql_take_later(database, take_held, &sweep->job);
    }
    SQL(database, FAIL_RUNS ORPHANED("asking = " EXPOSED_UNSAFELY) RETURNING_ENDED,
        sql_integer(ledger_owner()), code_of(FAULT_OUTCOME_UNKNOWN), sql_bytes(SLICE(CUT_DETAIL)),
        sql_integer(wall_now()));
    sql_take_later(database, take_failed, &sweep->job);
    cancel_untethered(database);
    sql_take_later(database, take_cancelled, &sweep->job);
    SQL(database,
        "UPDATE runs SET former_state = state, owner = NULL, " COUNT_CUT_ASK ", " CUT_ASK ", state = " QUEUED
        ", due_at = former_due_at" ORPHANED("asking <> " EXPOSED_UNSAFELY),
        sql_integer(ledger_owner()));
    sql_count_changed(database, &sweep->requeued);
    ledger_inherit(database);
    uploads_sweep(database);
}

static void expire(struct database *database, struct store_sweep *sweep, store_ms now)
{
    SQL(database,
        FAIL_RUNS " WHERE number {among} SELECT number FROM runs WHERE began_at <= $1 AND " MAY_EXPIRE
                  " ORDER BY began_at LIMIT $5 {skip_locked} {end}" RETURNING_ENDED,
        sql_integer(now - sweep->settings.max_age_ms), code_of(FAULT_RUN_EXPIRED),
        sql_bytes(SLICE(EXPIRED_DETAIL)), sql_integer(wall_now()), sql_integer(STEP_RUNS));
    sql_take_later(database, take_failed, &sweep->job);
}

static void take_forgotten_runs(struct database *database, struct store_job *job)
{
    erase_take(database, &sweep_of(job)->forgotten);
    sweep_of(job)->more |= sweep_of(job)->forgotten.count == STEP_RUNS;
}

static void forget_runs(struct database *database, struct store_sweep *sweep, store_ms ended_by)
{
    SQL(database,
        "DELETE FROM runs WHERE number {among} SELECT number FROM runs WHERE ended_at <= $1"
        " ORDER BY ended_at LIMIT $2 {skip_locked} {end}" RETURNING_DELETED,
        sql_integer(ended_by), sql_integer(STEP_RUNS));
    sql_take_later(database, take_forgotten_runs, &sweep->job);
}

static void take_forgotten_records(struct database *database, struct store_job *job)
{
    sweep_of(job)->more |= audit_take_forgotten(database) == STEP_RUNS;
}

static void take_oldest(struct database *database, struct store_job *job)
{
    struct oldest *oldest = &sweep_of(job)->oldest;
    if (!sql_next(database))
        return;
    oldest->unfinished = sql_take_integer_or(database, NEVER);
    oldest->finished = sql_take_integer_or(database, NEVER);
    oldest->audit = store_from_wall(sql_take_integer_or(database, NEVER));
}

static void find_oldest(struct database *database, struct store_sweep *sweep)
{
    sql_run(database,
            "SELECT " LOWEST("began_at", "runs WHERE began_at IS NOT NULL AND " MAY_EXPIRE) ", " LOWEST(
                "ended_at", "runs WHERE ended_at IS NOT NULL") ", " LOWEST("at", "audit"),
            NULL, 0);
    sql_take_later(database, take_oldest, &sweep->job);
}

static void sweep_step(struct database *database, struct store_job *job)
{
    struct store_sweep *sweep = sweep_of(job);
    store_sweep_release(sweep);
    sweep->more = sweep->more_to_tell = sweep->tells && ends_tell_untold(database);
    sweep->requeued = 0;
    if (sweep->recover)
        recover(database, sweep);
    store_ms now = store_now();
    store_ms kept_since = now - sweep->settings.keep_ms;
    expire(database, sweep, now);
    forget_runs(database, sweep, kept_since);
    audit_forget(database, store_to_wall(kept_since), STEP_RUNS);
    sql_take_later(database, take_forgotten_records, job);
    find_oldest(database, sweep);
}

static void finish_step(struct database *database, struct store_job *job)
{
    struct store_sweep *sweep = sweep_of(job);
    ledger_count(RUN_RUNNING, -sweep->requeued);
    ledger_count(RUN_QUEUED, sweep->requeued);
    erase_belongings(database, &sweep->forgotten);
}

/* Synced, since what follows from an end may be sent at once, and a power cut must not end the run twice. */
void store_sweep(struct store_sweep *sweep)
{
    sweep->job.follow = finish_step;
    store_submit(&sweep->job, STORE_SYNCED, sweep_step);
}

void store_sweep_release(struct store_sweep *sweep)
{
    run_list_release(&sweep->failed);
    run_list_release(&sweep->cancelled);
    run_list_release(&sweep->held);
    erasure_release(&sweep->forgotten);
}
