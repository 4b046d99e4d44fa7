#include "policy/share/holdings.h"

#include "policy/delivery/window.h"
#include "policy/pace/pace.h"
#include "policy/share/fair.h"

/* One unit of the allowance, as the reporter finds it. */
struct census {
    struct holding former; /* the reporter's own; zeroed if it has none */
    /* The rest is of the others. */
    int64_t active;
    int64_t used;
    int64_t held;
    int64_t spare; /* that they can be asked to give back */
    bool short_of_it;
    store_ms frees_at;
};

/* If the database's clock is set back, what was written before must not hold everyone up for that long. */
static bool is_from_the_future(const struct holding *holding, store_ms now)
{
    return holding->reported_at > now + PERMIT_TERM_MS;
}

void holdings_expire(struct holdings *holdings, const struct share_report *report, store_ms now)
{
    for (size_t i = holdings->count; i-- > 0;) {
        struct holding holding = holdings->items[i];
        /* By the reporter's `ms`, so that a reload applies to the window that is open. */
        store_ms end =
            report->kind == ALLOWANCE_WINDOW ? holding.opened + report->rate.ms : holding.release_at;
        if (now < end && !is_from_the_future(&holding, now))
            continue;
        holdings->items[i] = holdings->items[--holdings->count];
        holdings->items[holdings->count] = holding;
    }
}

static bool is_short(const struct holding *holding, enum unit unit, store_ms now)
{
    return holding_is_active(holding, now) && holding->stakes[unit].needed > holding->stakes[unit].held;
}

static struct census take_census(const struct holdings *holdings, int64_t replica, enum unit unit,
                                 store_ms now)
{
    struct census census = {.frees_at = NEVER};
    for (const struct holding *other = holdings->items; other < holdings->items + holdings->count; other++) {
        const struct stake *stake = &other->stakes[unit];
        if (other->replica == replica) {
            census.former = *other;
            continue;
        }
        census.used += stake->used;
        census.held += stake->held;
        census.short_of_it |= is_short(other, unit, now);
        if (stake->held)
            census.frees_at = LESSER(census.frees_at, other->frees_at);
        if (holding_is_active(other, now)) {
            census.active++;
            census.spare += GREATER(stake->held - stake->needed, 0);
        }
    }
    return census;
}

/* The spare part shrinks as the allowance runs out, so that its last units go to calls that are waiting. */
static struct allotment apportion(const struct census *others, const struct share_request *request,
                                  int64_t due, int64_t limit)
{
    int64_t room = GREATER(limit - others->held, 0);
    int64_t needed = request->used + request->waiting;
    struct allotment allotment = {.allowed = LESSER(due, room)};
    if (allotment.allowed < needed)
        allotment.outlook = request->waiting ? OUTLOOK_SHORT : OUTLOOK_OPEN;
    else if (!others->short_of_it)
        allotment.spare = LESSER(request->ahead, (room - needed) / (2 * (others->active + 1)));
    allotment.allowed += allotment.spare;
    allotment.held = GREATER(allotment.allowed, GREATER(request->used, request->kept));
    return allotment;
}

static void add_notices(struct share_grant *grant, const struct census *others, enum unit unit,
                        const struct stake *stake, int64_t limit, store_ms now)
{
    const struct stake *former = &others->former.stakes[unit];
    bool was_exhausted = others->held + former->held >= limit;
    bool gave_back = stake->held < former->held;
    bool used_up = former->held > former->needed && stake->held <= stake->needed;
    grant->holders = GREATER(grant->holders, others->active + 1);
    grant->contested |= others->short_of_it;
    grant->recall |=
        grant->allotments[unit].outlook == OUTLOOK_SHORT && !is_short(&others->former, unit, now);
    grant->relief |= others->short_of_it ? gave_back || used_up : gave_back && was_exhausted;
}

/* Only a call opens a window. One that the database has lost is restored from the first report of it. That
 * is also how a tenant's quarter comes to begin with its environment's window. */
static store_ms find_window(const struct holdings *holdings, const struct share_report *report, store_ms now)
{
    const struct share_request *requests = report->requests;
    if (holdings->count)
        return holdings->items[0].opened;
    store_ms own = report->opened ? report->opened : now - report->open_for;
    if ((requests[UNIT_CALL].used || report->opened) && own <= now && now < own + report->rate.ms)
        return own;
    return requests[UNIT_CALL].waiting || requests[UNIT_RUN].waiting ? now : 0;
}

/* Returns how many of the waiting it serves. */
static int64_t settle_window_unit(const struct holdings *holdings, enum unit unit,
                                  struct share_request request, int64_t limit, struct share_grant *grant,
                                  struct holding *settled)
{
    store_ms now = settled->reported_at;
    struct census others = take_census(holdings, settled->replica, unit, now);
    if (!grant->carried)
        request.used = request.kept = 0;
    int64_t needed = request.used + request.waiting;
    struct allotment *allotment = &grant->allotments[unit];
    *allotment = apportion(&others, &request, needed, limit);
    if (others.held + allotment->allowed >= limit && !others.spare)
        allotment->outlook = OUTLOOK_SPENT;
    settled->stakes[unit] = (struct stake){request.used, needed, allotment->held};
    add_notices(grant, &others, unit, &settled->stakes[unit], limit, now);
    if (unit == UNIT_CALL)
        grant->used_elsewhere = others.used;
    return LESSER(request.waiting, GREATER(allotment->allowed - request.used, 0));
}

static struct share_grant settle_window(const struct holdings *holdings, const struct share_report *report,
                                        store_ms now, struct holding *settled)
{
    struct share_grant grant = {.opened = find_window(holdings, report, now), .holders = 1};
    if (!grant.opened)
        return grant;
    settled->opened = grant.opened;
    settled->release_at = grant.opened + report->rate.ms;
    grant.ends_in = settled->release_at - now;
    grant.carried = report->opened == grant.opened || !report->opened;

    struct share_request calls = report->requests[UNIT_CALL];
    calls.waiting += settle_window_unit(holdings, UNIT_RUN, report->requests[UNIT_RUN],
                                        window_run_share(&report->rate), &grant, settled);
    settle_window_unit(holdings, UNIT_CALL, calls, report->rate.limit, &grant, settled);
    return grant;
}

static struct share_grant settle_pace(const struct holdings *holdings, const struct share_report *report,
                                      store_ms now, struct holding *settled)
{
    const struct share_request *request = &report->requests[UNIT_CALL];
    int64_t limit = report->rate.limit;
    struct census others = take_census(holdings, report->replica, UNIT_CALL, now);
    struct stake *stake = &settled->stakes[UNIT_CALL];
    *stake = (struct stake){.used = request->used, .needed = request->used + request->waiting};
    settled->urgent = report->urgent;
    settled->served_at = report->served ? now : others.former.served_at;

    bool idle = !request->waiting && !request->ahead;
    struct allotment allotment =
        apportion(&others, request, idle ? 0 : fair_share(holdings, settled, limit, now), limit);
    stake->held = allotment.held;
    settled->frees_at = stake->held > stake->used ? now : now + report->first_free_in;
    settled->release_at = now + report->last_free_in;
    if (allotment.allowed || request->kept || request->waiting)
        settled->release_at = now + PERMIT_TERM_MS + pace_margin(report->rate) + report->rate.ms + 2;

    struct share_grant grant = {.allotments[UNIT_CALL] = allotment};
    if (others.held && others.held + stake->used >= limit)
        grant.frees_in = LESSER(others.frees_at - now, stake->used ? report->first_free_in : NEVER);
    add_notices(&grant, &others, UNIT_CALL, stake, limit, now);
    return grant;
}

struct share_grant holdings_settle(const struct holdings *holdings, const struct share_report *report,
                                   store_ms now, struct holding *settled)
{
    *settled = (struct holding){.replica = report->replica, .reported_at = now};
    return (report->kind == ALLOWANCE_WINDOW ? settle_window : settle_pace)(holdings, report, now, settled);
}
