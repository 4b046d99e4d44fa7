#include "proxy/store/runs/change.h"

#include <inttypes.h>

#include "policy/delivery/retry.h"
#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/erase.h"
#include "proxy/store/runs/order.h"

/* A walk keeps its cursor and rows, and every run its key, its first claim, its last answer and
 * the connection that may have acted. One that is
 * sent again on the strength of its key stays exposed, since the API may forget that key before the run's
 * turn comes. */
#define REPLAY(now)                                                                                          \
    "UPDATE runs SET state = " QUEUED ", began_at = " now ", due_at = " now ", lane = " FIRST_LANE           \
    ", attempts = 0, fault = NULL, detail = NULL, replays = replays + 1, tether = NULL"                      \
    ", finished_at = NULL, ended_at = NULL"                                                                  \
    ", bound_to = CASE WHEN bound_to = '' AND (exposure <> " EXPOSED_NOT " OR state = " DONE ")"             \
    " OR bound_to = '" LOST_BINDING "' AND exposure <> " EXPOSED_SAFELY " THEN connection ELSE bound_to END" \
    ", exposure = CASE WHEN exposure = " EXPOSED_SAFELY " AND state = " FAILED                               \
    " THEN exposure ELSE " EXPOSED_NOT " END"

/* A run whose connection is missing is judged when that is back, and it is claimed. */
static bool is_still_safe(const struct stored_run *run, const struct settings *settings)
{
    const struct policy *policy = settings_policy(settings, run->connection, run->function);
    return !policy || retry_is_still_safe(policy, run->method, store_now() - run->first_claimed_at);
}

/* Takes the rows of a SELECT of RUN_HISTORY, and marks those runs as unsafely exposed that are no longer
 * safe. */
static void expose_lapsed(struct database *database, const struct settings *settings)
{
    SCOPED(run_list_release) struct run_list exposed = {0};
    while (sql_next(database))
        run_take_history(database, run_list_add(&exposed), &exposed.arena);
    for (size_t i = 0; i < exposed.count; i++)
        if (!is_still_safe(&exposed.items[i], settings))
            SQL(database, "UPDATE runs SET exposure = " EXPOSED_UNSAFELY " WHERE number = $1",
                sql_integer(exposed.items[i].number));
}

static struct store_change *change_of(struct store_job *job)
{
    return OWNER_OF(job, struct store_change, job);
}

#define THE_RUN(id, connection) " WHERE id = " id " AND (connection = " connection " OR " connection " = '')"
#define NAMES_OF(change) sql_text((change)->id), sql_text((change)->connection)

static void take_found(struct database *database, struct store_job *job)
{
    struct store_change *change = change_of(job);
    change->change = sql_next(database) ? CHANGE_NOT_ALLOWED : CHANGE_NOT_FOUND;
    if (change->change == CHANGE_NOT_FOUND)
        return;
    run_take_history(database, &change->run, &change->arena);
    change->run.exposure = (enum exposure)sql_take_integer(database);
}

static void lock_run(struct database *database, struct store_job *job)
{
    SQL(database, "SELECT " RUN_HISTORY ", exposure FROM runs" THE_RUN("$1", "$2") " {lock}",
        NAMES_OF(change_of(job)));
    sql_take_later(database, take_found, job);
}

static void send_back(struct database *database, struct store_job *job)
{
    struct stored_run *run = &change_of(job)->run;
    order_send_back(database, run->number, run->order_line);
    order_join(run);
}

static void take_replayed(struct database *database, struct store_job *job)
{
    struct store_change *change = change_of(job);
    if (!sql_next(database))
        return;
    ledger_move(change->run.state, RUN_QUEUED);
    run_take_summary(database, &change->run, &change->arena);
    change->change = CHANGE_REPLAYED;
    if (change->run.order_line)
        job->then = send_back;
}

/* Another job of the batch may have changed the run since it was read. */
static void replay(struct database *database, struct store_job *job)
{
    struct store_change *change = change_of(job);
    const struct stored_run *run = &change->run;
    if (change->change == CHANGE_NOT_FOUND ||
        (run->state != RUN_FAILED && !(run->state == RUN_DONE && change->takes_done && !run->pages)))
        return;
    if (run->exposure == EXPOSURE_SAFE && !is_still_safe(run, change->settings))
        SQL(database, "UPDATE runs SET exposure = " EXPOSED_UNSAFELY " WHERE number = $1",
            sql_integer(run->number));
    SQL(database, REPLAY("$1") " WHERE number = $2 AND state = $3 RETURNING " RUN_SUMMARY,
        sql_integer(store_now()), sql_integer(run->number), sql_integer(run->state));
    sql_take_later(database, take_replayed, job);
}

void store_replay(struct store_change *change)
{
    change->job.follow = replay;
    store_submit(&change->job, STORE_SYNCED, lock_run);
}

static void erase_rest(struct database *database, struct store_job *job)
{
    struct erasure erasure = {0};
    buffer_format(&erasure.numbers, "[%" PRId64 "]", change_of(job)->run.number);
    erasure.count = 1;
    erase_belongings(database, &erasure);
    erasure_release(&erasure);
}

static void take_deleted(struct database *database, struct store_job *job)
{
    SCOPED(erasure_release) struct erasure erasure = {0};
    erase_take(database, &erasure);
    if (!erasure.count)
        return;
    change_of(job)->change = CHANGE_DELETED;
    job->then = erase_rest;
}

static void take_cancelled(struct database *database, struct store_job *job)
{
    struct store_change *change = change_of(job);
    SCOPED(run_list_release) struct run_list cancelled = {0};
    if (!ends_take(database, &cancelled))
        return;
    change->run = run_copy(cancelled.items, &change->arena);
    change->change = CHANGE_CANCELLED;
}

/* All in the first step, or a claim that is done after this job could bring a run that it has cancelled.
 * The `+ 0` keeps the planner from the index by state. */
static void remove_run(struct database *database, struct store_job *job)
{
    const struct store_change *change = change_of(job);
    lock_run(database, job);
    if (!change->spares_finished) {
        SQL(database, "DELETE FROM runs" THE_RUN("$1", "$2") " AND state + 0 >= " DONE RETURNING_DELETED,
            NAMES_OF(change));
        sql_take_later(database, take_deleted, job);
    }
    if (!change->spares_unfinished) {
        SQL(database, CANCEL_RUNS THE_RUN("$3", "$4") " AND state + 0 < " DONE RETURNING_ENDED, CANCEL_VALUES,
            NAMES_OF(change));
        sql_take_later(database, take_cancelled, job);
    }
}

void store_remove(struct store_change *change)
{
    change->job.follow = NULL;
    store_submit(&change->job, STORE_SYNCED, remove_run);
}

/* Finds how far the next step reaches. */
static void measure_step(struct database *database, struct store_bulk *bulk)
{
    SQL_FILTERED(database, &bulk->filter, "SELECT number, exposure FROM runs WHERE ",
                 " ORDER BY number LIMIT $5 {lock}", sql_integer(STEP_RUNS));
    int64_t count = 0;
    bulk->skipped = 0;
    bulk->reached = bulk->filter.after;
    for (; sql_next(database); count++) {
        bulk->reached = sql_take_integer(database);
        bulk->skipped += !bulk->unsafe && sql_take_integer(database) == EXPOSURE_UNSAFE;
    }
    bulk->last = count < STEP_RUNS;
}

static void replay_many(struct database *database, struct store_job *job)
{
    struct store_bulk *bulk = OWNER_OF(job, struct store_bulk, job);
    SQL_FILTERED(database, &bulk->filter,
                 "SELECT " RUN_HISTORY " FROM runs WHERE number {among} SELECT number FROM runs WHERE ",
                 " ORDER BY number LIMIT $5 {lock} {end} AND exposure = " EXPOSED_SAFELY,
                 sql_integer(STEP_RUNS));
    expose_lapsed(database, bulk->settings);
    measure_step(database, bulk);
    SQL_FILTERED(database, &bulk->filter, REPLAY("$5") " WHERE ",
                 " AND number <= $6 AND exposure <= $7 RETURNING number, order_line",
                 sql_integer(store_now()), sql_integer(bulk->reached),
                 sql_integer(bulk->unsafe ? EXPOSURE_UNSAFE : EXPOSURE_SAFE));
    bulk->changed = order_send_all_back(database);
    ledger_count(RUN_FAILED, -bulk->changed);
    ledger_count(RUN_QUEUED, bulk->changed);
}

void store_replay_many(struct store_bulk *bulk)
{
    assert(bulk->filter.state == RUN_FAILED);
    store_submit(&bulk->job, STORE_SYNCED, replay_many);
}

static void delete_many(struct database *database, struct store_job *job)
{
    struct store_bulk *bulk = OWNER_OF(job, struct store_bulk, job);
    measure_step(database, bulk);
    SQL_FILTERED(database, &bulk->filter, "DELETE FROM runs WHERE ", " AND number <= $5" RETURNING_DELETED,
                 sql_integer(bulk->reached));
    bulk->changed = erase_deleted(database);
}

void store_delete_many(struct store_bulk *bulk)
{
    assert(run_is_finished(bulk->filter.state));
    store_submit(&bulk->job, STORE_SYNCED, delete_many);
}
