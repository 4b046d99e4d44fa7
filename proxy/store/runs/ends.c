#include "proxy/store/runs/ends.h"

#include <pthread.h>

#include "policy/routing/router.h"
#include "policy/runs/on_end.h"
#include "policy/trace/traceparent.h"
#include "proxy/io/loop.h"
#include "proxy/io/random.h"
#include "proxy/store/clock.h"
#include "proxy/store/ledger.h"
#include "proxy/store/notices.h"
#include "proxy/store/runs/accept.h"
#include "proxy/store/runs/change.h"
#include "proxy/store/runs/json.h"
#include "proxy/store/runs/order.h"

static struct {
    pthread_mutex_t mutex;
    const struct router *router;
} configured = {PTHREAD_MUTEX_INITIALIZER};

/* Runs that the transaction under way has ended, and that need a statement for that. */
static struct run_list to_follow_up;

/* ---- Which notice a run gets ---- */

void ends_configure(const struct router *router)
{
    pthread_mutex_lock(&configured.mutex);
    configured.router = router;
    pthread_mutex_unlock(&configured.mutex);
}

/* With the mutex held, and for as long. */
static struct on_end find_on_end(const struct stored_run *run, struct arena *arena)
{
    const struct router *router = configured.router;
    if (router && router->settings->has_on_end && !slice_equals(run->on_end, ON_END_OF_NOTICE)) {
        struct route route =
            route_restore(router, run->connection, run->function, run->method, run->target, arena);
        if (route.kind == ROUTE_CALL && route.policy->on_end.length)
            return on_end_of(router->settings, route.policy);
    }
    return on_end_unpack(run->on_end);
}

/* Says what the notice is for, unless this end has none. */
static bool address_notice(const struct stored_run *run, enum run_state state, struct store_accept *notice)
{
    pthread_mutex_lock(&configured.mutex);
    struct on_end on_end = find_on_end(run, &notice->arena);
    bool is_due = on_end_covers(&on_end, state);
    if (is_due) {
        notice->safe = on_end.safe;
        notice->run.method = arena_copy(&notice->arena, on_end.method);
        notice->run.connection = arena_copy(&notice->arena, on_end.connection);
        notice->run.function = arena_copy(&notice->arena, on_end.function);
        notice->run.target = arena_copy(&notice->arena, on_end.target);
    }
    pthread_mutex_unlock(&configured.mutex);
    return is_due;
}

static bool has_notice(const struct stored_run *run, enum run_state state)
{
    SCOPED(arena_release) struct arena arena = {0};
    pthread_mutex_lock(&configured.mutex);
    struct on_end on_end = find_on_end(run, &arena);
    pthread_mutex_unlock(&configured.mutex);
    return on_end_covers(&on_end, state);
}

/* ---- Taking note of ends ---- */

int64_t ends_take(struct database *database, struct run_list *ended)
{
    int64_t count = 0;
    for (; sql_next(database); count++) {
        struct stored_run *run = run_list_add(ended);
        run_take_history(database, run, &ended->arena);
        run->former_state = run_take_state(database);
        run->former_owner = sql_take_integer(database);
        ledger_move(run->former_state, run->state);
        order_touch(run->order_line);
        if ((run->order_line && run->former_owner) || has_notice(run, run->state))
            *run_list_add(&to_follow_up) = run_copy(run, &to_follow_up.arena);
    }
    return count;
}

bool ends_note_save(const struct stored_run *run, enum run_state state)
{
    order_touch(run->order_line);
    return has_notice(run, state);
}

void ends_take_saved(struct database *database)
{
    while (sql_next(database))
        run_take_history(database, run_list_add(&to_follow_up), &to_follow_up.arena);
}

void ends_leave_untold(struct database *database, wall_ms finished_at)
{
    SQL(database,
        "INSERT INTO untold SELECT number FROM runs WHERE state = " FAILED " AND finished_at = $1"
        " ON CONFLICT DO NOTHING",
        sql_integer(finished_at));
}

#define SOME_UNTOLD "{among} SELECT run FROM untold ORDER BY run LIMIT $1 {lock} {end}"

bool ends_tell_untold(struct database *database)
{
    SQL(database, "SELECT " RUN_HISTORY " FROM runs WHERE number " SOME_UNTOLD " AND state + 0 = " FAILED,
        sql_integer(STEP_RUNS));
    ends_take_saved(database);
    SQL(database, "DELETE FROM untold WHERE run " SOME_UNTOLD, sql_integer(STEP_RUNS));
    return sql_changed(database) == STEP_RUNS;
}

/* ---- Following them up ---- */

/* It has a new key each time, or an API would drop the notice of a replayed run's second end. */
static void queue_notice(struct database *database, const struct stored_run *ended,
                         struct store_accept *notice)
{
    SCOPED(json_release) cJSON *json = run_to_json(ended, WAIT_NONE);
    SCOPED(buffer_release) struct buffer body = {0};
    json_append_line(&body, json);
    struct uuid id = random_id();
    struct traceparent parent = traceparent_or_start(ended->traceparent, ended->id);
    struct stored_run *run = &notice->run;
    run->id = uuid_slice(&id);
    run->key = run->id;
    run->traceparent = traceparent_slice(&parent);
    run->state = RUN_QUEUED;
    run->created_at = wall_now();
    run->due_at = store_now();
    run->on_end = ON_END_OF_NOTICE;
    run->headers = SLICE("Content-Type:application/json\n");
    run->body = buffer_slice(&body);
    run->body_length = (int64_t)body.length;
    notice->lane =
        lane_name((struct lane){.connection = run->connection, .function = run->function}, &notice->arena);
    accept_own(database, notice);
    notice_post_queued(database, notice->lane, run->due_at);
}

void ends_follow_up(struct database *database)
{
    for (size_t i = 0; i < to_follow_up.count && !sql_failed(database); i++) {
        const struct stored_run *run = &to_follow_up.items[i];
        order_hold(database, run, run->former_owner);
        struct store_accept notice = {0};
        if (address_notice(run, run->state, &notice))
            queue_notice(database, run, &notice);
        arena_release(&notice.arena);
    }
    run_list_release(&to_follow_up);
}
