#include "proxy/share/window.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/share/allowance.h"

struct window_line {
    TAILQ_HEAD(, window_waiter) waiters;
    int64_t count;
};

struct shared_window {
    struct window_permit permitted;
    struct allowance allowance;
    struct window_line direct;
    struct window_line runs;
    struct timer hope;
    bool held_runs;
    void (*reopened)(void);
};

static struct shared_window *window_of(struct allowance *allowance)
{
    return OWNER_OF(allowance, struct shared_window, allowance);
}

span_ms shared_window_wait(struct shared_window *window, bool run)
{
    span_ms wait = window_permit_wait(&window->permitted, run, loop_now());
    window->held_runs |= run && wait > 0;
    return wait;
}

uint64_t shared_window_admit(struct shared_window *window, bool run)
{
    window_permit_admit(&window->permitted, run, loop_now());
    allowance_review(&window->allowance);
    return window->permitted.own.serial;
}

const struct window *shared_window_own(const struct shared_window *window)
{
    return &window->permitted.own;
}

bool shared_window_is_alone(const struct shared_window *window)
{
    return window->permitted.permit.alone;
}

int64_t shared_window_used(const struct shared_window *window)
{
    return window_permit_used(&window->permitted, loop_now());
}

span_ms shared_window_full_for(const struct shared_window *window)
{
    span_ms wait = window_permit_wait(&window->permitted, false, loop_now());
    if (wait != WINDOW_UNDECIDED)
        return wait;
    bool seen_full = shared_window_used(window) >= window->permitted.permit.rate.limit;
    return seen_full ? GREATER(window->permitted.seen.ends - loop_now(), 0) : 0;
}

void shared_window_await(struct shared_window *window, struct window_waiter *waiter, bool run)
{
    waiter->since = loop_now();
    waiter->line = run ? &window->runs : &window->direct;
    TAILQ_INSERT_TAIL(&waiter->line->waiters, waiter, link);
    waiter->line->count++;
    allowance_review(&window->allowance);
}

void window_waiter_cancel(struct window_waiter *waiter)
{
    if (!waiter->line)
        return;
    TAILQ_REMOVE(&waiter->line->waiters, waiter, link);
    waiter->line->count--;
    waiter->line = NULL;
}

static void wake_first(struct window_line *line)
{
    struct window_waiter *waiter = TAILQ_FIRST(&line->waiters);
    window_waiter_cancel(waiter);
    waiter->decided(waiter);
}

static void on_hope_over(struct timer *timer);

static void on_changed(struct allowance *allowance)
{
    struct shared_window *window = window_of(allowance);
    while (window->direct.count && shared_window_wait(window, false) != WINDOW_UNDECIDED)
        wake_first(&window->direct);
    while (window->runs.count && shared_window_wait(window, true) != WINDOW_UNDECIDED)
        wake_first(&window->runs);
    if (window->permitted.hopeful_until > loop_now())
        timer_start(&window->hope, window->permitted.hopeful_until - loop_now(), on_hope_over);
    if (window->held_runs && shared_window_wait(window, true) <= 0) {
        window->held_runs = false;
        window->reopened();
    }
}

static void on_hope_over(struct timer *timer)
{
    on_changed(&OWNER_OF(timer, struct shared_window, hope)->allowance);
}

void shared_window_give_back(struct shared_window *window, uint64_t serial)
{
    window_give_back(&window->permitted.own, serial);
    allowance_review(&window->allowance);
    on_changed(&window->allowance);
}

static struct permit_usage usage_of(struct allowance *allowance)
{
    const struct shared_window *window = window_of(allowance);
    struct permit_usage usage = window_permit_usage(&window->permitted, loop_now());
    usage.direct_waiting = window->direct.count;
    usage.runs_waiting = window->runs.count;
    if (window->direct.count)
        usage.waited = loop_now() - TAILQ_FIRST(&window->direct.waiters)->since;
    return usage;
}

static void on_granted(struct allowance *allowance, const struct share_report *report,
                       const struct share_grant *grant)
{
    window_permit_granted(&window_of(allowance)->permitted, report, grant, loop_now());
}

static void on_overview(struct allowance *allowance, const struct overview_row *rows)
{
    struct window_sighting seen = {0};
    for (const struct overview_row *row = rows; row; row = row->next) {
        if (!slice_equals(row->name, buffer_slice(&allowance->name)))
            continue;
        seen.opened = row->at;
        seen.ends = loop_now() + row->from_now + allowance->permit->rate.ms;
        seen.used_elsewhere += row->replica == allowance->replica ? 0 : row->used;
    }
    window_of(allowance)->permitted.seen = seen;
}

static struct shared_window *window_new(struct slice name, const struct allowance_events *events)
{
    struct shared_window *window = NEW(struct shared_window);
    TAILQ_INIT(&window->direct.waiters);
    TAILQ_INIT(&window->runs.waiters);
    window->permitted.permit.kind = ALLOWANCE_WINDOW;
    allowance_open(&window->allowance, &window->permitted.permit, name, events);
    return window;
}

struct shared_window *shared_window_new(struct slice environment, void (*reopened)(void))
{
    static const struct allowance_events events = {usage_of, on_granted, on_overview, on_changed};
    struct shared_window *window = window_new(environment, &events);
    window->reopened = reopened;
    return window;
}

struct shared_window *shared_window_new_within(const struct shared_window *whole, struct slice tenant,
                                               int64_t calls)
{
    static const struct allowance_events events = {usage_of, on_granted, NULL, on_changed};
    struct shared_window *window = window_new(tenant, &events);
    window->permitted.own = (struct window){.opened = whole->permitted.own.opened, .calls = calls};
    window->permitted.opened = whole->permitted.opened;
    return window;
}

void shared_window_configure(struct shared_window *window, struct rate rate)
{
    permit_configure(&window->permitted.permit, rate);
    allowance_review(&window->allowance);
}

void shared_window_free(struct shared_window *window)
{
    if (!window)
        return;
    while (window->direct.count)
        wake_first(&window->direct);
    while (window->runs.count)
        wake_first(&window->runs);
    timer_stop(&window->hope);
    allowance_close(&window->allowance);
    free(window);
}
