#include "proxy/runs/backlog.h"

#include <stdlib.h>

#include "policy/runs/slot_group.h"
#include "policy/value/memory.h"
#include "proxy/call/itinerary.h"
#include "proxy/io/descriptors.h"
#include "proxy/registry/tenants.h"
#include "proxy/store/clock.h"

enum {
    WOKEN_AT_ONCE = 256, /* of one connection's tenants */
    WAKING_GAP_MS = 1,
    YIELD_MS = 250,     /* enough for a replica that is far from the store to come first */
    MOST_BEYOND = 2048, /* runs of tenants that are under way beyond the slots */
};

/* What such a run may hold, with a TLS connection of its own. */
#define BEYOND_BYTES (64 * KIB)

struct backlog_lane {
    SLIST_ENTRY(backlog_lane) link;
    store_ms due_at;
    bool can_start; /* when it was last looked at */
    bool unannounced;
    char name[];
};

struct sleepers {
    TAILQ_HEAD(, backlog) backlogs;
    size_t count;
};

/* The tenants of one connection that have backlogs. */
struct tenancy {
    struct map_entry entry;
    size_t backlog_count;
    struct slot_group group;

    struct sleepers for_window;
    size_t served; /* grants since some of those were last woken */
    struct sleepers for_reload;
    size_t to_review;               /* how many of those, from the first, slept through one */
    struct common_settings *common; /* stands for the configuration that was last seen */
    struct timer next_waking;
    char name[];
};

/* There may be one for each of 100,000 tenants, so it is kept small. */
struct backlog {
    struct map_entry entry;
    struct tenancy *tenancy;          /* NULL unless it is a tenant's */
    SLIST_HEAD(, backlog_lane) lanes; /* those that are thought to hold a run */
    store_ms held_until;              /* its owner has refused a run, so none starts before this */
    struct timer next_chance;

    struct slot_holder slots;
    int32_t overdue; /* those of its slots that a run has held for OVERDUE_MS */
    int32_t granted; /* those of its slots that a claim is yet to fill */
    struct backlog *next_granted;

    STAILQ_ENTRY(backlog) changed_link;
    struct sleepers *sleeps_among;
    TAILQ_ENTRY(backlog) sleep_link;
    bool has_changed; /* since it was last looked at */
    bool keeps_place; /* it was woken for a window, and has had nothing of it */
    char name[];
};

static struct map connections_backlogs;
static struct map tenants_backlogs;
static struct map tenancies;
static STAILQ_HEAD(, backlog) changed = STAILQ_HEAD_INITIALIZER(changed);
static struct slots slots;
static bool draining;
static store_ms yields_until = INT64_MIN;
static void (*tell_time_has_come)(void);

/* ---- Finding, making and forgetting ---- */

static struct map *map_for(struct slice name)
{
    return slice_find(name, '@') < name.length ? &tenants_backlogs : &connections_backlogs;
}

static struct backlog *backlog_named(struct slice name)
{
    return MAP_FIND(map_for(name), name, struct backlog, entry);
}

static struct backlog_lane *lane_of(const struct backlog *backlog, struct slice name)
{
    struct backlog_lane *lane = backlog ? SLIST_FIRST(&backlog->lanes) : NULL;
    while (lane && !slice_equals(slice_of(lane->name), name))
        lane = SLIST_NEXT(lane, link);
    return lane;
}

static struct tenancy *join_tenancy(struct slice connection)
{
    struct tenancy *tenancy = MAP_FIND(&tenancies, connection, struct tenancy, entry);
    if (!tenancy) {
        tenancy = memory_new(sizeof *tenancy + connection.length + 1);
        memcpy(tenancy->name, connection.data, connection.length);
        tenancy->group.holder.is_group = true;
        TAILQ_INIT(&tenancy->for_window.backlogs);
        TAILQ_INIT(&tenancy->for_reload.backlogs);
        map_add(&tenancies, &tenancy->entry, slice_of(tenancy->name));
    }
    tenancy->backlog_count++;
    return tenancy;
}

static void leave_tenancy(struct tenancy *tenancy)
{
    if (!tenancy || --tenancy->backlog_count)
        return;
    slot_group_line_up(&slots, &tenancy->group, false);
    slots_release(&tenancy->group.members);
    timer_stop(&tenancy->next_waking);
    common_settings_free(tenancy->common);
    map_remove(&tenancies, &tenancy->entry);
    free(tenancy);
}

static struct backlog *backlog_new(struct slice name)
{
    struct backlog *backlog = memory_new(sizeof *backlog + name.length + 1);
    memcpy(backlog->name, name.data, name.length);
    map_add(map_for(name), &backlog->entry, slice_of(backlog->name));
    struct lane owner = lane_named(name);
    backlog->tenancy = owner.tenant.length ? join_tenancy(owner.connection) : NULL;
    return backlog;
}

static void sleep_among(struct backlog *backlog, struct sleepers *sleepers)
{
    if (backlog->sleeps_among == sleepers)
        return;
    if (backlog->sleeps_among) {
        TAILQ_REMOVE(&backlog->sleeps_among->backlogs, backlog, sleep_link);
        backlog->sleeps_among->count--;
    }
    backlog->sleeps_among = sleepers;
    if (!sleepers)
        return;
    sleepers->count++;
    if (backlog->keeps_place && sleepers == &backlog->tenancy->for_window)
        TAILQ_INSERT_HEAD(&sleepers->backlogs, backlog, sleep_link);
    else
        TAILQ_INSERT_TAIL(&sleepers->backlogs, backlog, sleep_link);
}

static void forget_lanes(struct backlog *backlog, bool all)
{
    for (struct backlog_lane **at = &SLIST_FIRST(&backlog->lanes), *lane; (lane = *at);) {
        if (all || lane->due_at == NEVER) {
            *at = SLIST_NEXT(lane, link);
            free(lane);
        } else {
            at = &SLIST_NEXT(lane, link);
        }
    }
}

static int64_t slots_held(const struct backlog *backlog)
{
    return backlog->slots.portion.held + backlog->slots.is_beyond;
}

static void forget(struct backlog *backlog)
{
    assert(slots_held(backlog) == 0);
    forget_lanes(backlog, true);
    timer_stop(&backlog->next_chance);
    sleep_among(backlog, NULL);
    map_remove(backlog->tenancy ? &tenants_backlogs : &connections_backlogs, &backlog->entry);
    leave_tenancy(backlog->tenancy);
    free(backlog);
}

/* ---- Whose it is ---- */

/* What the configuration in force and the tenants in use say of a backlog's owner. */
struct owner {
    const struct connection *connection; /* NULL for a tenant that is not in use, of which nothing is known */
    const struct connection *configured; /* the connection or the pattern; NULL if no run can start */
};

static const struct connection *configured_connection(struct slice name, bool has_tenants)
{
    const struct connection_settings *settings = settings_connection(registry_current()->settings, name);
    return settings && (settings->tenants != NULL) == has_tenants ? registry_connection(settings) : NULL;
}

static struct owner owner_named(struct slice name)
{
    struct lane lane = lane_named(name);
    const struct connection *configured = configured_connection(lane.connection, lane.tenant.length > 0);
    if (!configured || !lane.tenant.length)
        return (struct owner){configured, configured};
    struct tenant_found found = tenant_find((struct tenant_key){lane.connection, lane.tenant});
    bool is_stopped = found.standing == TENANT_SUSPENDED || found.standing == TENANT_FAILING;
    return (struct owner){found.connection, is_stopped ? NULL : configured};
}

static bool has_waiting_callers(struct owner owner)
{
    return owner.configured->state->awaiting_callers ||
           (owner.connection && owner.connection->state->awaiting_callers);
}

/* ---- What happens to a backlog ---- */

static void note_change(struct backlog *backlog)
{
    if (!backlog->has_changed)
        STAILQ_INSERT_TAIL(&changed, backlog, changed_link);
    backlog->has_changed = true;
}

/* Makes it if there is none. */
static struct backlog *to_change(struct slice name)
{
    struct backlog *backlog = backlog_named(name);
    if (!backlog)
        backlog = backlog_new(name);
    note_change(backlog);
    return backlog;
}

static struct backlog_lane *lane_to_change(struct slice name)
{
    struct backlog *backlog = to_change(lane_owner(name));
    struct backlog_lane *lane = lane_of(backlog, name);
    if (lane)
        return lane;
    lane = memory_new(sizeof *lane + name.length + 1);
    memcpy(lane->name, name.data, name.length);
    lane->due_at = NEVER;
    SLIST_INSERT_HEAD(&backlog->lanes, lane, link);
    return lane;
}

void backlog_expect(struct slice lane, store_ms due_at)
{
    struct backlog_lane *known = lane_of(backlog_named(lane_owner(lane)), lane);
    if (!known || due_at < known->due_at)
        lane_to_change(lane)->due_at = due_at;
}

void backlog_correct(struct lane_head told, store_ms due_at)
{
    struct backlog_lane *lane = lane_to_change(told.lane);
    if (lane->due_at > claim_looks_after(told.due_at))
        lane->due_at = due_at;
}

void backlog_hold(struct slice name, span_ms wait_ms)
{
    /* A circuit, window or pause says for itself when it ends, and which lanes it holds. */
    struct owner owner = owner_named(name);
    if (owner.configured && !(owner.connection && connection_run_wait(owner.connection)))
        to_change(name)->held_until = store_now() + wait_ms;
}

void backlogs_yield(store_ms due_at)
{
    yields_until = due_at;
}

span_ms backlog_held_for(struct slice name)
{
    const struct backlog *backlog = backlog_named(name);
    return backlog ? GREATER(backlog->held_until - store_now(), 0) : 0;
}

static void lift_hold(struct backlog *backlog)
{
    backlog->held_until = 0;
    note_change(backlog);
}

void backlog_lift_hold(struct slice name)
{
    if (name.length) {
        struct backlog *backlog = backlog_named(name);
        if (backlog)
            lift_hold(backlog);
        return;
    }
    /* A tenancy sees for itself what has happened, when slots are next granted. */
    MAP_FOREACH (backlog, &connections_backlogs, struct backlog, entry)
        lift_hold(backlog);
}

void backlog_fill_slot(struct slice name)
{
    struct backlog *backlog = to_change(name);
    assert(backlog->granted > 0);
    backlog->granted--;
}

static void count_overdue(struct backlog *backlog, int change)
{
    backlog->overdue += change;
    if (backlog->tenancy)
        backlog->tenancy->group.overdue += change;
}

void backlog_note_overdue(struct slice name)
{
    count_overdue(to_change(name), 1);
}

static void give_back(struct backlog *backlog, int64_t count)
{
    if (backlog->tenancy)
        slot_group_give_back(&slots, &backlog->tenancy->group, &backlog->slots, count);
    else
        slots_give_back(&slots, &backlog->slots, count);
}

void backlog_free_slot(struct slice name, bool was_overdue)
{
    struct backlog *backlog = to_change(name);
    count_overdue(backlog, -was_overdue);
    give_back(backlog, 1);
}

bool backlog_mark_unannounced(struct slice lane)
{
    struct backlog_lane *known = lane_of(backlog_named(lane_owner(lane)), lane);
    if (!known || known->unannounced)
        return false;
    known->unannounced = true;
    return true;
}

store_ms backlog_take_unannounced(struct slice lane)
{
    struct backlog_lane *known = lane_of(backlog_named(lane_owner(lane)), lane);
    if (!known || !known->unannounced)
        return NEVER;
    known->unannounced = false;
    return known->due_at;
}

static void on_next_chance(struct timer *timer)
{
    note_change(OWNER_OF(timer, struct backlog, next_chance));
    tell_time_has_come();
}

/* ---- Looking at one: can it start runs, how many, and if not, when ---- */

struct prospect {
    store_ms due_at;                   /* of the first run that can start now, or NEVER */
    store_ms next_at;                  /* when the first of the rest can, or NEVER */
    const struct connection *fallback; /* that stands in for its owner, for a lane that can start */
    bool awaits_window;
    bool awaits_reload; /* which may help it, that is */
};

/* Asking this first keeps a backlog from being claimed, refused and written back over and over. */
static span_ms wait_before(const struct connection *connection, bool counted)
{
    if (!connection)
        return 0;
    if (!counted)
        return connection_run_wait(connection);
    span_ms circuit = circuit_wait(&connection->state->circuit, loop_now());
    span_ms pause = limiter_paused_for(connection->state->limiter);
    return GREATER(circuit, pause);
}

/* Returns when the lane can start. NEVER if it is not a time that it waits for. */
static store_ms start_of(const struct backlog *backlog, const struct backlog_lane *of, struct owner owner,
                         store_ms now, struct prospect *prospect)
{
    store_ms due_at = of->due_at + (of->due_at <= yields_until ? YIELD_MS : 0);
    if (due_at > now)
        return due_at;
    struct lane lane = lane_named(slice_of(of->name));
    if (!owner.configured || !settings_policy(registry_current()->settings, lane.connection, lane.function)) {
        prospect->awaits_reload = true;
        return NEVER;
    }
    if (draining && !has_waiting_callers(owner))
        return NEVER;
    if (backlog->tenancy && !lane.counted && connection_window_wait(owner.configured) > 0) {
        prospect->awaits_window = true;
        return NEVER;
    }
    const struct connection *soonest =
        owner.connection ? soonest_for_lane(owner.connection, lane.function) : NULL;
    bool falls_back = soonest != owner.connection;
    store_ms open_at = now + wait_before(soonest, lane.counted && !falls_back);
    open_at = GREATER(open_at, backlog->held_until);
    if (falls_back && open_at <= now)
        prospect->fallback = soonest;
    prospect->awaits_reload |= open_at > now;
    return open_at;
}

static struct prospect look_at_lanes(struct backlog *backlog, struct owner owner, store_ms now)
{
    struct prospect prospect = {NEVER, backlog->held_until > now ? backlog->held_until : NEVER};
    struct backlog_lane *lane = NULL;
    SLIST_FOREACH(lane, &backlog->lanes, link)
    {
        store_ms start_at = start_of(backlog, lane, owner, now, &prospect);
        lane->can_start = start_at <= now;
        if (lane->can_start)
            prospect.due_at = LESSER(prospect.due_at, lane->due_at);
        else
            prospect.next_at = LESSER(prospect.next_at, start_at);
    }
    return prospect;
}

/* Runs that hold a slot may not have come to the limiter yet, or may be between two asks. */
static int64_t most_for(const struct backlog *backlog, struct owner owner)
{
    if (!owner.configured)
        return 0;
    int64_t most =
        LESSER(owner.configured->settings->max_connections, registry_current()->settings->runs.slots_each);
    if (!owner.connection)
        return most;
    if (connection_is_on_trial(owner.connection))
        most = 1;
    struct connection_state *state = owner.connection->state;
    int64_t room = limiter_room(state->limiter);
    state->runs_await_room = room == 0;
    if (state->circuit.state != CIRCUIT_CLOSED)
        room = LESSER(room, 1); /* the probe */
    return LESSER(slots_held(backlog) + room, most);
}

/* A fallback tells only its own backlog when it has room again, so one run is always let through to wait
 * there. */
static int64_t most_at_fallback(const struct backlog *backlog, const struct connection *fallback)
{
    int64_t most = most_for(backlog, (struct owner){fallback, fallback});
    return GREATER(most, 1);
}

static enum repute repute_of(const struct backlog *backlog, struct owner owner, bool is_late)
{
    /* Its calls may succeed, and yet keep their slots for long. */
    if (!owner.configured || 2 * (int64_t)backlog->overdue > slots_held(backlog))
        return REPUTE_TROUBLED;
    enum repute repute =
        owner.connection ? conduct_repute(&owner.connection->state->conduct, loop_now()) : REPUTE_UNTRIED;
    /* After a start, old runs are the only sign of which tenants are silent. */
    return backlog->tenancy && repute == REPUTE_UNTRIED && is_late ? REPUTE_TROUBLED : repute;
}

static void look_at(struct backlog *backlog, store_ms now)
{
    struct owner owner = owner_named(slice_of(backlog->name));
    struct prospect prospect = look_at_lanes(backlog, owner, now);
    if (prospect.next_at == NEVER)
        timer_stop(&backlog->next_chance);
    else
        timer_start(&backlog->next_chance, store_wait_for(prospect.next_at), on_next_chance);
    int64_t most = prospect.due_at != NEVER ? most_for(backlog, owner) : 0;
    if (prospect.fallback) {
        most = most_at_fallback(backlog, prospect.fallback);
        owner.connection = prospect.fallback; /* whose repute counts */
    }
    bool is_late =
        most ? prospect.due_at < now - OVERDUE_MS : backlog->slots.portion.repute == REPUTE_TROUBLED;
    enum repute repute = repute_of(backlog, owner, is_late);
    struct tenancy *tenancy = backlog->tenancy;
    if (!tenancy) {
        slots_want(&slots, &backlog->slots, most, repute);
        return;
    }
    slot_group_want(&tenancy->group, &backlog->slots, most, repute);
    sleep_among(backlog, prospect.awaits_window   ? &tenancy->for_window
                         : prospect.awaits_reload ? &tenancy->for_reload
                                                  : NULL);
}

static void look_at_changed(store_ms now)
{
    for (struct backlog *backlog; (backlog = STAILQ_FIRST(&changed));) {
        STAILQ_REMOVE_HEAD(&changed, changed_link);
        backlog->has_changed = false;
        forget_lanes(backlog, false);
        look_at(backlog, now);
        if (SLIST_EMPTY(&backlog->lanes) && !slots_held(backlog) && backlog->held_until <= now)
            forget(backlog);
    }
}

/* ---- Waking a tenancy's sleepers ---- */

static size_t wake(struct sleepers *sleepers, size_t most, bool for_window)
{
    size_t count = LESSER(most, sleepers->count);
    for (size_t i = 0; i < count; i++) {
        struct backlog *backlog = TAILQ_FIRST(&sleepers->backlogs);
        sleep_among(backlog, NULL);
        backlog->keeps_place |= for_window;
        lift_hold(backlog);
    }
    return count;
}

/* Each returns how soon it has more to do, or 0 if that does not depend on time. */
static span_ms wake_for_reload(struct tenancy *tenancy)
{
    struct common_settings *common = registry_current()->common;
    if (tenancy->common != common) {
        common_settings_free(tenancy->common);
        tenancy->common = common;
        common->references++;
        tenancy->to_review = tenancy->for_reload.count;
    }
    size_t count = LESSER(tenancy->to_review, WOKEN_AT_ONCE);
    wake(&tenancy->for_reload, count, false);
    tenancy->to_review -= count;
    return tenancy->to_review ? WAKING_GAP_MS : 0;
}

/* As many as have been served, or as keep the line from running dry. So a window that has room for a few
 * costs no more than those few. */
static span_ms wake_for_window(struct tenancy *tenancy)
{
    size_t served = tenancy->served;
    tenancy->served = 0;
    const struct connection *pattern =
        tenancy->for_window.count ? configured_connection(slice_of(tenancy->name), true) : NULL;
    span_ms wait = pattern ? connection_window_wait(pattern) : 0;
    if (!pattern || wait > 0)
        return wait;
    size_t in_line = (size_t)slots_waiting(&tenancy->group.members);
    size_t wanted = WOKEN_AT_ONCE - LESSER(in_line, WOKEN_AT_ONCE);
    return wake(&tenancy->for_window, GREATER(wanted, served), true) ? WAKING_GAP_MS : 0;
}

static void on_next_waking(struct timer *timer)
{
    (void)timer;
    tell_time_has_come();
}

static void wake_sleepers(struct tenancy *tenancy)
{
    span_ms for_reload = wake_for_reload(tenancy);
    span_ms for_window = wake_for_window(tenancy);
    if (for_reload || for_window)
        timer_start(&tenancy->next_waking, for_reload ? for_reload : for_window, on_next_waking);
}

/* ---- Granting slots ---- */

struct grants {
    struct backlog *first;
    struct backlog **end;
    size_t count;
    int64_t left; /* of what one claim may take */
    int64_t overdue;
    store_ms now;
};

static struct backlog *backlog_of(struct slot_holder *holder)
{
    return holder ? OWNER_OF(holder, struct backlog, slots) : NULL;
}

/* While it stood in line, its circuit may have opened or its window filled. */
static bool is_still_waiting(struct backlog *backlog, store_ms now)
{
    enum repute before = backlog->slots.portion.repute;
    if (!backlog->granted)
        look_at(backlog, now);
    return slots_holder_waits(&backlog->slots) && backlog->slots.portion.repute == before;
}

static int64_t grant(struct grants *grants, struct backlog *backlog, int64_t due)
{
    if (!backlog->granted) {
        backlog->next_granted = NULL;
        *grants->end = backlog;
        grants->end = &backlog->next_granted;
        grants->count++;
        backlog->keeps_place = false;
        if (backlog->tenancy)
            backlog->tenancy->served++;
    }
    due = LESSER(due, grants->left);
    grants->left -= due;
    backlog->granted += (int32_t)due;
    return due;
}

static void grant_to_connection(struct grants *grants, struct backlog *backlog)
{
    if (is_still_waiting(backlog, grants->now))
        slots_take(&slots, &backlog->slots, grant(grants, backlog, slots_due(&slots, &backlog->slots)));
}

static void grant_to_tenant(struct grants *grants, struct slot_group *group)
{
    struct backlog *backlog = backlog_of(slot_group_next(&slots, group));
    if (!backlog)
        slot_group_line_up(&slots, group, false);
    else if (is_still_waiting(backlog, grants->now))
        slot_group_take(&slots, group, &backlog->slots,
                        grant(grants, backlog, slot_group_due(&slots, group, &backlog->slots)));
}

static void grant_beyond_slots(struct grants *grants, struct slot_group *group)
{
    size_t descriptors = descriptors_allowed(DESCRIPTORS_FOR_APIS);
    int64_t most = (int64_t)LESSER(LESSER(descriptors, budget.limit / BEYOND_BYTES), MOST_BEYOND);
    for (struct backlog *backlog;
         grants->left &&
         (backlog = backlog_of(slot_group_next_beyond(&slots, group, grants->overdue, most)));) {
        if (!is_still_waiting(backlog, grants->now))
            continue;
        grant(grants, backlog, 1);
        slot_group_take_beyond(&slots, group, &backlog->slots);
    }
}

struct backlog *backlogs_grant(int64_t overdue, store_ms now, size_t *count)
{
    slots.commons.size = registry_current()->settings->runs.slots;
    MAP_FOREACH (tenancy, &tenancies, struct tenancy, entry)
        wake_sleepers(tenancy);
    look_at_changed(now);
    MAP_FOREACH (tenancy, &tenancies, struct tenancy, entry)
        slot_group_line_up(&slots, &tenancy->group, slots_waiting(&tenancy->group.members) > 0);

    struct grants grants = {.end = &grants.first, .left = MOST_CLAIMED, .overdue = overdue, .now = now};
    for (struct slot_holder *next; grants.left && (next = slots_next(&slots, overdue));) {
        if (next->is_group)
            grant_to_tenant(&grants, OWNER_OF(next, struct slot_group, holder));
        else
            grant_to_connection(&grants, backlog_of(next));
    }
    MAP_FOREACH (tenancy, &tenancies, struct tenancy, entry) {
        if (overdue)
            grant_beyond_slots(&grants, &tenancy->group);
        /* Those that have just found the window full have no timer of their own. */
        if (tenancy->for_window.count && !timer_is_running(&tenancy->next_waking) && !grants.first)
            wake_sleepers(tenancy);
    }
    *count = grants.count;
    return grants.first;
}

const struct backlog *backlog_next_granted(const struct backlog *granted)
{
    return granted->next_granted;
}

struct claim_order backlog_order(const struct backlog *granted, struct arena *arena)
{
    size_t count = 0;
    const struct backlog_lane *lane = NULL;
    SLIST_FOREACH(lane, &granted->lanes, link)
    count += lane->can_start;
    struct lane_head *heads = ARENA_NEW(arena, struct lane_head, count);
    struct lane_head *head = heads;
    SLIST_FOREACH(lane, &granted->lanes, link)
    if (lane->can_start)
        *head++ = (struct lane_head){arena_copy(arena, slice_of(lane->name)), lane->due_at};
    return (struct claim_order){granted->granted, heads, count, ARENA_NEW(arena, store_ms, count)};
}

void backlogs_end_grants(struct backlog *granted)
{
    for (struct backlog *backlog = granted; backlog; backlog = backlog->next_granted) {
        if (backlog->granted)
            give_back(backlog, backlog->granted);
        backlog->granted = 0;
        note_change(backlog);
    }
}

bool backlogs_are_shut_out(void)
{
    MAP_FOREACH (tenancy, &tenancies, struct tenancy, entry)
        if (slots_shut_somebody_out(&tenancy->group.members))
            return true;
    return slots_shut_somebody_out(&slots);
}

/* ---- Opening and closing ---- */

void backlogs_open(void (*time_has_come)(void))
{
    tell_time_has_come = time_has_come;
}

void backlogs_drain(void)
{
    draining = true;
}

void backlogs_clear(void)
{
    /* A tenancy leaves its line as it goes, so the others in that line must still be there. */
    MAP_FOREACH (backlog, &tenants_backlogs, struct backlog, entry)
        forget(backlog);
    MAP_FOREACH (backlog, &connections_backlogs, struct backlog, entry)
        forget(backlog);
    STAILQ_INIT(&changed);
    slots_release(&slots);
}
