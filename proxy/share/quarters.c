#include "proxy/share/quarters.h"

#include <stdlib.h>

#include "policy/value/memory.h"

enum {
    UNREPORTED_DIVISOR = 256 /* of the limit: what a tenant may take at one replica before the others know */
};

struct quarter {
    struct map_entry entry;
    SLIST_ENTRY(quarter) link;
    int64_t calls;
    struct shared_window *shared;
    char tenant[];
};

static struct rate rate_of_one(const struct quarters *quarters)
{
    return (struct rate){window_tenant_share(&quarters->rate), quarters->rate.ms};
}

static span_ms time_left(const struct quarters *quarters)
{
    span_ms left = quarters->window->opened + quarters->rate.ms - loop_now();
    return quarters->window->serial ? GREATER(left, 0) : 0;
}

/* Not at once, because a window's end may be found by a call that one of these is waking. */
static void bury(struct deferred *burial)
{
    struct quarters *quarters = OWNER_OF(burial, struct quarters, burial);
    for (struct quarter *quarter; (quarter = SLIST_FIRST(&quarters->over));) {
        SLIST_REMOVE_HEAD(&quarters->over, link);
        shared_window_free(quarter->shared);
        free(quarter);
    }
}

static void end_all(struct quarters *quarters)
{
    MAP_FOREACH (quarter, &quarters->by_tenant, struct quarter, entry) {
        map_remove(&quarters->by_tenant, &quarter->entry);
        SLIST_INSERT_HEAD(&quarters->over, quarter, link);
        defer(&quarters->burial, bury);
    }
}

/* NULL if the tenant has had nothing of the window that is open. */
static struct quarter *quarter_find(struct quarters *quarters, struct slice tenant)
{
    if (quarters->serial != quarters->window->serial || !time_left(quarters))
        end_all(quarters);
    quarters->serial = quarters->window->serial;
    return MAP_FIND(&quarters->by_tenant, tenant, struct quarter, entry);
}

static struct quarter *quarter_get(struct quarters *quarters, struct slice tenant)
{
    struct quarter *quarter = quarter_find(quarters, tenant);
    if (quarter)
        return quarter;
    quarter = memory_new(sizeof *quarter + tenant.length + 1);
    memcpy(quarter->tenant, tenant.data, tenant.length);
    map_add(&quarters->by_tenant, &quarter->entry, slice_of(quarter->tenant));
    return quarter;
}

void quarters_configure(struct quarters *quarters, const struct window *window, struct shared_window *shared,
                        struct rate rate)
{
    if (shared != quarters->shared || !rate.limit)
        end_all(quarters);
    quarters->window = shared ? shared_window_own(shared) : window;
    quarters->shared = shared;
    quarters->rate = rate;
    MAP_FOREACH (quarter, &quarters->by_tenant, struct quarter, entry)
        if (quarter->shared)
            shared_window_configure(quarter->shared, rate_of_one(quarters));
}

void quarters_release(struct quarters *quarters)
{
    end_all(quarters);
    defer_cancel(&quarters->burial);
    bury(&quarters->burial);
}

span_ms quarters_wait(struct quarters *quarters, struct slice tenant)
{
    if (!quarters->rate.limit)
        return 0;
    const struct quarter *quarter = quarter_find(quarters, tenant);
    int64_t calls = quarter ? quarter->calls : 0;
    if (calls >= window_tenant_share(&quarters->rate))
        return time_left(quarters);
    if (quarter && quarter->shared)
        return shared_window_wait(quarter->shared, false);
    bool is_shared_now = quarters->shared && time_left(quarters) && !shared_window_is_alone(quarters->shared);
    return is_shared_now && calls >= quarters->rate.limit / UNREPORTED_DIVISOR ? WINDOW_UNDECIDED : 0;
}

void quarters_await(struct quarters *quarters, struct slice tenant, struct window_waiter *waiter)
{
    struct quarter *quarter = quarter_get(quarters, tenant);
    if (!quarter->shared) {
        quarter->shared = shared_window_new_within(quarters->shared, tenant, quarter->calls);
        shared_window_configure(quarter->shared, rate_of_one(quarters));
    }
    /* The runs' share is a matter of the whole window, so here all calls count alike. */
    shared_window_await(quarter->shared, waiter, false);
}

void quarters_admit(struct quarters *quarters, struct slice tenant)
{
    if (!quarters->rate.limit)
        return;
    struct quarter *quarter = quarter_get(quarters, tenant);
    quarter->calls++;
    if (quarter->shared)
        shared_window_admit(quarter->shared, false);
}

void quarters_give_back(struct quarters *quarters, struct slice tenant, uint64_t serial)
{
    struct quarter *quarter = quarter_find(quarters, tenant);
    if (!quarter || !quarter->calls || serial != quarters->serial)
        return;
    quarter->calls--;
    if (quarter->shared)
        shared_window_give_back(quarter->shared, shared_window_own(quarter->shared)->serial);
}
