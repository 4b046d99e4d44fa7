#include "proxy/store/runs/change.h"

#include "policy/delivery/retry.h"
#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/erase.h"
#include "proxy/store/runs/order.h"

/* A walk keeps its cursor and rows, and every run its key, its first claim and its last answer. One that is
 * sent again on the strength of its key stays exposed, since the API may forget that key before the run's
 * turn comes. */
#define REPLAY(now)                                                                                \
    "UPDATE runs SET state = " QUEUED ", began_at = " now ", due_at = " now ", lane = " FIRST_LANE \
    ", attempts = 0, fault = NULL, detail = NULL, replays = replays + 1, tether = NULL"            \
    ", finished_at = NULL, ended_at = NULL"                                                        \
    ", exposure = CASE WHEN exposure = " EXPOSED_SAFELY " AND state = " FAILED                     \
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

/* Takes the row that the statement gave, if it gave one. */
static bool take_run(struct database *database, struct store_change *change, enum change if_found)
{
    bool found = sql_next(database);
    change->change = found ? if_found : CHANGE_NOT_FOUND;
    if (found)
        run_take_summary(database, &change->run, &change->arena);
    return found;
}

static bool lock_run(struct database *database, struct store_change *change)
{
    SQL(database, "SELECT " RUN_SUMMARY " FROM runs WHERE id = $1 AND (connection = $2 OR $2 = '') {lock}",
        sql_text(change->id), sql_text(change->connection));
    return take_run(database, change, CHANGE_NOT_ALLOWED);
}

static void replay(struct database *database, struct store_job *job)
{
    struct store_change *change = OWNER_OF(job, struct store_change, job);
    if (!lock_run(database, change))
        return;
    enum run_state state = change->run.state;
    if (state != RUN_FAILED && !(state == RUN_DONE && change->takes_done && !change->run.pages))
        return;
    SQL(database, "SELECT " RUN_HISTORY " FROM runs WHERE number = $1 AND exposure = " EXPOSED_SAFELY,
        sql_integer(change->run.number));
    expose_lapsed(database, change->settings);
    SQL(database, REPLAY("$1") " WHERE number = $2 RETURNING " RUN_SUMMARY, sql_integer(store_now()),
        sql_integer(change->run.number));
    if (!take_run(database, change, CHANGE_REPLAYED))
        return;
    ledger_move(state, RUN_QUEUED);
    if (change->run.order_line) {
        order_send_back(database, change->run.number, change->run.order_line);
        order_join(&change->run);
    }
}

void store_replay(struct store_change *change)
{
    store_submit(&change->job, STORE_SYNCED, replay);
}

static void cancel(struct database *database, struct store_change *change)
{
    SCOPED(run_list_release) struct run_list cancelled = {0};
    SQL(database, CANCEL_RUNS " WHERE number = $3" RETURNING_ENDED, CANCEL_VALUES,
        sql_integer(change->run.number));
    if (!ends_take(database, &cancelled))
        return;
    change->run = run_copy(cancelled.items, &change->arena);
    change->change = CHANGE_CANCELLED;
}

static void remove_run(struct database *database, struct store_job *job)
{
    struct store_change *change = OWNER_OF(job, struct store_change, job);
    if (!lock_run(database, change))
        return;
    bool finished = run_is_finished(change->run.state);
    if (finished ? change->spares_finished : change->spares_unfinished)
        return;
    if (!finished) {
        cancel(database, change);
        return;
    }
    SQL(database, "DELETE FROM runs WHERE number = $1" RETURNING_DELETED, sql_integer(change->run.number));
    change->change = erase_deleted(database) ? CHANGE_DELETED : CHANGE_NOT_FOUND;
}

void store_remove(struct store_change *change)
{
    store_submit(&change->job, STORE_SYNCED, remove_run);
}

/* Finds how far the next step reaches. */
static void measure_step(struct database *database, struct store_bulk *bulk)
{
    SQL_FILTERED(database, &bulk->filter, "SELECT number, exposure FROM runs WHERE ",
                 " ORDER BY number LIMIT $4 {lock}", sql_integer(STEP_RUNS));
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
                 " ORDER BY number LIMIT $4 {lock} {end} AND exposure = " EXPOSED_SAFELY,
                 sql_integer(STEP_RUNS));
    expose_lapsed(database, bulk->settings);
    measure_step(database, bulk);
    SQL_FILTERED(database, &bulk->filter, REPLAY("$4") " WHERE ",
                 " AND number <= $5 AND exposure <= $6 RETURNING number, order_line",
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
    SQL_FILTERED(database, &bulk->filter, "DELETE FROM runs WHERE ", " AND number <= $4" RETURNING_DELETED,
                 sql_integer(bulk->reached));
    bulk->changed = erase_deleted(database);
}

void store_delete_many(struct store_bulk *bulk)
{
    assert(run_is_finished(bulk->filter.state));
    store_submit(&bulk->job, STORE_SYNCED, delete_many);
}
