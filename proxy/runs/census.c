#include "proxy/runs/census.h"

#include "proxy/registry/registry.h"
#include "proxy/runs/hindrance.h"
#include "proxy/runs/runs.h"
#include "proxy/store/clock.h"
#include "proxy/store/clutter.h"
#include "proxy/store/runs/count.h"

/* It is also taken while nobody looks, so that the first look can tell whether a backlog is draining. */
#define UNWATCHED_REST_MS (15 * SECOND_MS)
#define WATCHED_REST_MS (SECOND_MS / 2)

enum {
    /* A step's time includes its wait behind other jobs, so a busy store is asked less often. */
    REST_PER_STEP = 30,
    LEAST_STEP_REST_MS = 30,
    MOST_STEP_REST_MS = 250,
    UNWATCHED_RESTS = 50, /* so that a million runs cost an idle Postern under a thousandth of a core */
    COUNTING_PARTS = 200, /* see clutter_gap() */
};

static struct census finished;
static struct {
    bool started;
    bool under_way;
    struct census draft;
    struct store_count count;
    mono_ms asked_at;
    span_ms spread_ms; /* the rests between its steps, which are a measure of its size */
    mono_ms rested_at;
    struct timer timer;
} counting;

static void census_release(struct census *census)
{
    map_clear(&census->entries);
    arena_release(&census->arena);
    *census = (struct census){0};
}

/* ---- Adding up ---- */

static struct census_entry *entry_for(struct slice name)
{
    struct census *draft = &counting.draft;
    struct census_entry *entry = MAP_FIND(&draft->entries, name, struct census_entry, by_name);
    if (!entry) {
        entry = ARENA_NEW(&draft->arena, struct census_entry, 1);
        entry->name = arena_copy(&draft->arena, name);
        map_add(&draft->entries, &entry->by_name, entry->name);
    }
    return entry;
}

static mono_ms from_store(store_ms time)
{
    return time == NEVER ? UNKNOWN_TIME : loop_now() + (time - store_now());
}

static mono_ms from_wall(wall_ms time)
{
    return time ? loop_now() + (time - wall_now()) : UNKNOWN_TIME;
}

static void add_waiting(struct run_counts *counts, const struct run_group *group)
{
    const struct stored_run *run = &group->like;
    struct hindrance hindrance = hindrance_of(run);
    if (hindrance.wait == WAIT_FOR_NOT_BEFORE) {
        counts->delayed += group->count;
        return;
    }
    /* A replica of a later version may have noted a reason that this one does not know. */
    enum run_wait wait = run_wait_name(hindrance.wait) ? hindrance.wait : WAIT_FOR_REDELIVERY;
    bool has_no_time = run_wait_needs_person(wait) || wait == WAIT_FOR_ORDER || wait == WAIT_FOR_STORE;
    struct waiting_runs waiting = {
        .count = group->count,
        .oldest_at = run->not_before ? UNKNOWN_TIME : from_store(run->began_at),
        .due_at = from_store(run->due_at),
        .next_try_at = has_no_time ? UNKNOWN_TIME : loop_now() + hindrance.least_ms,
        .parked = run->state == RUN_PARKED ? group->count : 0,
    };
    run_counts_add_waiting(counts, wait, waiting, run->number);
}

static void add_failed(struct run_counts *counts, const struct run_group *group)
{
    const struct stored_run *run = &group->like;
    bool is_of_status = run->status && (!run->fault || run->fault == FAULT_UNEXPECTED_STATUS);
    struct failed_runs failed = {is_of_status ? run->status : 0, is_of_status ? FAULT_NONE : run->fault,
                                 group->count};
    run_counts_add_failed(counts, failed, from_wall(run->finished_at), from_wall(group->last_finished_at));
    counting.draft.failed += group->count;
}

static void add_group(const struct run_group *group)
{
    struct run_counts *counts = &entry_for(group->like.connection)->runs;
    if (group->like.state == RUN_FAILED)
        add_failed(counts, group);
    else if (group->like.state == RUN_RUNNING)
        counts->running += group->count;
    else
        add_waiting(counts, group);
}

static struct tenants_health *tenants_of(struct slice connection)
{
    struct census_entry *entry = entry_for(connection);
    if (!entry->tenants)
        entry->tenants = ARENA_NEW(&counting.draft.arena, struct tenants_health, 1);
    return entry->tenants;
}

static void add_suspended(const struct suspended_tenant *tenant)
{
    struct arena *arena = &counting.draft.arena;
    struct lane owner = lane_named(tenant->name);
    tenants_health_rank(tenants_of(owner.connection),
                        &(struct ailing_tenant){arena_copy(arena, owner.tenant),
                                                {HEALTH_SUSPENDED, from_wall(tenant->since)},
                                                arena_copy(arena, tenant->why)});
}

static void add_results(const struct store_count *count)
{
    BUFFER_FOREACH (group, &count->groups, const struct run_group)
        add_group(group);
    BUFFER_FOREACH (row, &count->suspended_counts, const struct suspended_count)
        tenants_of(row->connection)->suspended = row->count;
    BUFFER_FOREACH (tenant, &count->suspended, const struct suspended_tenant)
        add_suspended(tenant);
}

static void publish(void)
{
    MAP_FOREACH (entry, &counting.draft.entries, struct census_entry, by_name) {
        const struct census_entry *before =
            MAP_FIND(&finished.entries, entry->name, struct census_entry, by_name);
        struct run_counts *runs = &entry->runs;
        if (before && runs->waiting.count)
            entry->trend = before->trend;
        trend_add(&entry->trend, (struct backlog_size){counting.draft.taken_at, runs->waiting.count,
                                                       runs->running, runs->newest});
        runs->drift = trend_drift(&entry->trend);
    }
    census_release(&finished);
    finished = counting.draft;
    counting.draft = (struct census){0};
}

/* ---- When to count ---- */

static void begin(struct timer *timer);

static void rest(void)
{
    store_count_release(&counting.count);
    census_release(&counting.draft);
    counting.under_way = false;
    span_ms least_ms = counting.spread_ms + clutter_gap(COUNTING_PARTS);
    counting.spread_ms = 0;
    counting.rested_at = loop_now() + GREATER(WATCHED_REST_MS, least_ms);
    if (counting.started)
        timer_start(&counting.timer, GREATER(UNWATCHED_REST_MS, UNWATCHED_RESTS * least_ms), begin);
}

static void take_step(struct timer *timer)
{
    timer_stop(timer);
    counting.asked_at = loop_now();
    store_count(&counting.count);
}

static void on_counted(struct store_job *job)
{
    if (job->result != STORE_OK || !counting.started) {
        rest();
        return;
    }
    add_results(&counting.count);
    counting.count.with_tenants = false;
    if (store_count_advance(&counting.count)) {
        span_ms rest_ms = GREATER(REST_PER_STEP * (loop_now() - counting.asked_at), LEAST_STEP_REST_MS);
        rest_ms = LESSER(rest_ms, MOST_STEP_REST_MS);
        counting.spread_ms += rest_ms;
        timer_start(&counting.timer, rest_ms, take_step);
        return;
    }
    publish();
    rest();
}

static void begin(struct timer *timer)
{
    if (!runs_statistics().healthy) {
        rest();
        return;
    }
    counting.under_way = true;
    counting.draft.taken_at = loop_now();
    counting.count = (struct store_count){.job.done = on_counted, .with_tenants = true};
    take_step(timer);
}

const struct census *census_look(void)
{
    if (counting.started && !counting.under_way && loop_now() >= counting.rested_at)
        begin(&counting.timer);
    return &finished;
}

void census_start(void)
{
    counting.started = true;
    begin(&counting.timer);
}

void census_stop(void)
{
    counting.started = false;
    timer_stop(&counting.timer);
    census_release(&counting.draft);
    census_release(&finished);
}
