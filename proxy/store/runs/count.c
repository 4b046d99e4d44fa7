#include "proxy/store/runs/count.h"

#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"

enum {
    RUNS_OF_EACH_STATE = 2000,
    LISTED_TENANTS = 500,
};

#define BIT(condition) "CASE WHEN " condition " THEN 1 ELSE 0 END"
#define TRAITS "state, whose, noted_wait, fault, status, was_asked, is_blocked, is_delayed, is_early"
/* clang-format off */
#define SOME(following, state, after)                                                                  \
    "SELECT * FROM (SELECT state, CASE WHEN state = " FAILED " THEN connection ELSE lane END AS whose," \
    " noted_wait, fault, status, "                                                                     \
    BIT("attempts > 0") " AS was_asked, " BIT("order_place > 0") " AS is_blocked, "                    \
    BIT("not_before > $1") " AS is_delayed, " BIT("due_at > $1") " AS is_early,"                       \
    " number, due_at, began_at, not_before, finished_at"                                               \
    " FROM runs WHERE " following(state, after) " ORDER BY state, number LIMIT $2) AS some_runs"
#define GROUPS(following)                                                                        \
    "SELECT " TRAITS ", count(*), max(number), min(due_at), min(began_at), min(not_before),"     \
    " min(finished_at), max(finished_at) FROM ("                                                 \
    SOME(following, QUEUED, "$3") " UNION ALL " SOME(following, RUNNING, "$4") " UNION ALL "     \
    SOME(following, PARKED, "$5") " UNION ALL " SOME(following, FAILED, "$6")                    \
    ") AS counted GROUP BY " TRAITS
/* clang-format on */

/* Both mean the same. SQLite cannot seek to a row value that ends in the row's id. And given the first,
 * PostgreSQL may go through all runs by number, if its statistics say that most have that state. */
#define FOLLOWING_IN_SQLITE(state, after) "state = " state " AND number > " after
#define FOLLOWING_IN_POSTGRES(state, after) "(state, number) > (" state ", " after ") AND state <= " state

static struct store_count *count_of(struct store_job *job)
{
    return OWNER_OF(job, struct store_count, job);
}

static struct run_group take_group(struct database *database, struct arena *arena)
{
    struct run_group group = {.like = {.method = SLICE("GET"), .target = SLICE("/")}};
    struct stored_run *run = &group.like;
    run->state = run_take_state(database);
    struct lane lane = lane_named(arena_copy(arena, sql_take_bytes(database)));
    run->connection = lane.connection;
    run->tenant = lane.tenant;
    run->function = lane.function;
    run->counted = lane.counted;
    run->noted_wait = (enum run_wait)sql_take_integer(database);
    run->fault = fault_named(sql_take_bytes(database));
    run->status = (int)sql_take_integer(database);
    run->attempts = sql_take_integer(database);
    run->blocked = sql_take_integer(database);
    bool is_delayed = sql_take_integer(database);
    (void)sql_take(database); /* `is_early` only keeps those that are due apart */
    group.count = sql_take_integer(database);
    run->number = sql_take_integer(database);
    run->due_at = sql_take_integer_or(database, NEVER);
    run->began_at = sql_take_integer_or(database, NEVER);
    store_ms not_before = sql_take_integer(database);
    run->not_before = is_delayed ? not_before : 0;
    run->finished_at = sql_take_integer(database);
    group.last_finished_at = sql_take_integer(database);
    return group;
}

static void take_groups(struct database *database, struct store_job *job)
{
    while (sql_next(database)) {
        struct run_group group = take_group(database, &count_of(job)->arena);
        BUFFER_PUSH(&count_of(job)->groups, group);
    }
}

static void take_suspended_counts(struct database *database, struct store_job *job)
{
    while (sql_next(database)) {
        struct suspended_count row = {arena_copy(&count_of(job)->arena, sql_take_bytes(database))};
        row.count = sql_take_integer(database);
        BUFFER_PUSH(&count_of(job)->suspended_counts, row);
    }
}

static void take_suspended(struct database *database, struct store_job *job)
{
    while (sql_next(database)) {
        struct suspended_tenant row = {arena_copy(&count_of(job)->arena, sql_take_bytes(database))};
        row.why = arena_copy(&count_of(job)->arena, sql_take_bytes(database));
        row.since = sql_take_integer(database);
        BUFFER_PUSH(&count_of(job)->suspended, row);
    }
}

static void count_tenants(struct database *database, struct store_job *job)
{
    sql_run(database, "SELECT connection, count(*) FROM tenants WHERE suspension <> '' GROUP BY connection",
            NULL, 0);
    sql_take_later(database, take_suspended_counts, job);
    SQL(database,
        "SELECT name, suspension, updated_at FROM tenants WHERE suspension <> '' ORDER BY connection, id "
        "LIMIT $1",
        sql_integer(LISTED_TENANTS));
    sql_take_later(database, take_suspended, job);
}

static void count_some(struct database *database, struct store_job *job)
{
    struct store_count *count = count_of(job);
    store_count_release(count);
    SQL(database, database->engine->shared ? GROUPS(FOLLOWING_IN_POSTGRES) : GROUPS(FOLLOWING_IN_SQLITE),
        sql_integer(store_now()), sql_integer(RUNS_OF_EACH_STATE), sql_integer(count->after[RUN_QUEUED]),
        sql_integer(count->after[RUN_RUNNING]), sql_integer(count->after[RUN_PARKED]),
        sql_integer(count->after[RUN_FAILED]));
    sql_take_later(database, take_groups, job);
    if (count->with_tenants)
        count_tenants(database, job);
}

void store_count(struct store_count *count)
{
    store_submit(&count->job, STORE_READ, count_some);
}

bool store_count_advance(struct store_count *count)
{
    int64_t found[RUN_STATES] = {0};
    BUFFER_FOREACH (group, &count->groups, const struct run_group) {
        enum run_state state = group->like.state;
        found[state] += group->count;
        count->after[state] = GREATER(count->after[state], group->like.number);
    }
    store_count_release(count);
    bool has_more = false;
    for (size_t state = 0; state < RUN_STATES; state++) {
        if (found[state] < RUNS_OF_EACH_STATE)
            count->after[state] = INT64_MAX;
        else
            has_more = true;
    }
    return has_more;
}

void store_count_release(struct store_count *count)
{
    buffer_release(&count->groups);
    buffer_release(&count->suspended_counts);
    buffer_release(&count->suspended);
    arena_release(&count->arena);
}
