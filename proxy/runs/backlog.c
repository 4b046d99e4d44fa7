#include "proxy/runs/backlog.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/registry/registry.h"
#include "proxy/store/clock.h"

static struct map backlogs; /* by connection */
static STAILQ_HEAD(, backlog) changed = STAILQ_HEAD_INITIALIZER(changed);
static struct slots slots;
static bool draining;
static void (*tell_time_has_come)(void);

/* ---- What happens to a backlog ---- */

struct backlog *backlog_find(struct slice connection)
{
    return MAP_FIND(&backlogs, connection, struct backlog, entry);
}

static void note_change(struct backlog *backlog)
{
    if (!backlog->has_changed)
        STAILQ_INSERT_TAIL(&changed, backlog, changed_link);
    backlog->has_changed = true;
}

/* Makes it if there is none. */
static struct backlog *to_change(struct slice connection)
{
    struct backlog *backlog = backlog_find(connection);
    if (!backlog) {
        backlog = NEW(struct backlog);
        buffer_append(&backlog->connection, connection);
        map_add(&backlogs, &backlog->entry, buffer_slice(&backlog->connection));
    }
    note_change(backlog);
    return backlog;
}

static struct lane_head *head_to_change(struct slice name)
{
    struct backlog *backlog = to_change(lane_named(name).connection);
    struct backlog_lane *lane = MAP_FIND(&backlog->lanes, name, struct backlog_lane, entry);
    if (lane)
        return &lane->head;
    lane = NEW(struct backlog_lane);
    buffer_append(&lane->name, name);
    lane->head = (struct lane_head){buffer_slice(&lane->name), NEVER};
    map_add(&backlog->lanes, &lane->entry, lane->head.lane);
    return &lane->head;
}

void backlog_expect(struct slice lane, store_ms due_at)
{
    struct lane_head *head = head_to_change(lane);
    head->due_at = LESSER(head->due_at, due_at);
}

void backlog_correct(struct lane_head told, store_ms due_at)
{
    struct lane_head *head = head_to_change(told.lane);
    if (head->due_at > claim_looks_after(told.due_at))
        head->due_at = due_at;
}

/* NULL if the configuration in force lacks it. */
static const struct connection *connection_named(struct slice name)
{
    const struct connection_settings *settings = settings_connection(registry_current()->settings, name);
    return settings ? registry_connection(settings) : NULL;
}

void backlog_hold(struct slice name, span_ms wait_ms)
{
    /* A circuit, window or pause says for itself when it ends, and which lanes it holds. */
    const struct connection *connection = connection_named(name);
    if (connection && !connection_run_wait(connection))
        to_change(name)->held_until = store_now() + wait_ms;
}

static void lift_hold(struct backlog *backlog)
{
    backlog->held_until = 0;
    note_change(backlog);
}

void backlog_lift_hold(struct slice connection)
{
    if (connection.length) {
        lift_hold(to_change(connection));
        return;
    }
    MAP_FOREACH (backlog, &backlogs, struct backlog, entry)
        lift_hold(backlog);
}

void backlog_take_slot(struct slice connection)
{
    slots_take(&slots, &to_change(connection)->slots, 1);
}

void backlog_note_overdue(struct slice connection)
{
    to_change(connection)->overdue++;
}

void backlog_free_slot(struct slice connection, bool was_overdue)
{
    struct backlog *backlog = to_change(connection);
    backlog->overdue -= was_overdue;
    slots_give_back(&slots, &backlog->slots, 1);
}

static void on_next_chance(struct timer *timer)
{
    note_change(OWNER_OF(timer, struct backlog, next_chance));
    tell_time_has_come();
}

/* ---- Looking at one: can it start runs, how many, and if not, when ---- */

/* Asking this first keeps a backlog from being claimed, refused and written back over and over. */
static span_ms wait_before(const struct connection *connection, bool counted)
{
    if (!counted)
        return connection_run_wait(connection);
    span_ms circuit = circuit_wait(&connection->state->circuit, loop_now());
    span_ms pause = limiter_paused_for(connection->state->limiter);
    return GREATER(circuit, pause);
}

static store_ms start_of(const struct backlog *backlog, struct lane_head head,
                         const struct connection *connection, store_ms now)
{
    struct lane lane = lane_named(head.lane);
    if (head.due_at == NEVER || (draining && !connection->state->awaiting_callers) ||
        !settings_policy(registry_current()->settings, lane.connection, lane.function))
        return NEVER;
    store_ms open_at = now + wait_before(connection, lane.counted);
    return GREATER(head.due_at, GREATER(open_at, backlog->held_until));
}

/* Returns whether any can start now, and sets the timer for the first of the rest. */
static bool look_at_lanes(struct backlog *backlog, const struct connection *connection, store_ms now)
{
    bool can_start = false;
    store_ms next_at = backlog->held_until > now ? backlog->held_until : NEVER;
    MAP_FOREACH (lane, &backlog->lanes, struct backlog_lane, entry) {
        store_ms start_at = connection ? start_of(backlog, lane->head, connection, now) : NEVER;
        lane->can_start = start_at <= now;
        can_start |= lane->can_start;
        if (!lane->can_start)
            next_at = LESSER(next_at, start_at);
    }
    if (next_at == NEVER)
        timer_stop(&backlog->next_chance);
    else
        timer_start(&backlog->next_chance, store_wait_for(next_at), on_next_chance);
    return can_start;
}

/* Runs that hold a slot may not have come to the limiter yet, or may be between two asks. */
static int64_t most_for(const struct backlog *backlog, const struct connection *connection)
{
    struct connection_state *state = connection->state;
    int64_t held = backlog->slots.portion.held;
    int64_t room = limiter_room(state->limiter);
    state->runs_await_room = room == 0;
    if (state->circuit.state != CIRCUIT_CLOSED)
        room = LESSER(room, 1); /* the probe */
    int64_t most =
        LESSER(connection->settings->max_connections, registry_current()->settings->runs.slots_each);
    return LESSER(held + room, most);
}

/* Its calls may succeed, and yet keep their slots for long. */
static enum repute repute_of(const struct backlog *backlog, const struct connection *connection)
{
    if (!connection || 2 * backlog->overdue > backlog->slots.portion.held)
        return REPUTE_TROUBLED;
    return conduct_repute(&connection->state->conduct, loop_now());
}

static void look_at(struct backlog *backlog, store_ms now)
{
    const struct connection *connection = connection_named(buffer_slice(&backlog->connection));
    int64_t most = look_at_lanes(backlog, connection, now) ? most_for(backlog, connection) : 0;
    slots_want(&slots, &backlog->slots, most, repute_of(backlog, connection));
}

static void forget_lanes(struct backlog *backlog, bool all)
{
    MAP_FOREACH (lane, &backlog->lanes, struct backlog_lane, entry) {
        if (!all && lane->head.due_at != NEVER)
            continue;
        map_remove(&backlog->lanes, &lane->entry);
        buffer_release(&lane->name);
        free(lane);
    }
}

static void forget(struct backlog *backlog)
{
    assert(backlog->slots.portion.held == 0);
    forget_lanes(backlog, true);
    timer_stop(&backlog->next_chance);
    map_remove(&backlogs, &backlog->entry);
    buffer_release(&backlog->connection);
    free(backlog);
}

static void look_at_changed(store_ms now)
{
    for (struct backlog *backlog; (backlog = STAILQ_FIRST(&changed));) {
        STAILQ_REMOVE_HEAD(&changed, changed_link);
        backlog->has_changed = false;
        forget_lanes(backlog, false);
        look_at(backlog, now);
        if (!map_count(&backlog->lanes) && !backlog->slots.portion.held && backlog->held_until <= now)
            forget(backlog);
    }
}

/* ---- Granting slots ---- */

struct backlog *backlogs_grant(int64_t overdue, store_ms now, size_t *count)
{
    slots.commons.size = registry_current()->settings->runs.slots;
    look_at_changed(now);
    struct backlog *granted = NULL;
    struct backlog **end = &granted;
    int64_t left = MOST_CLAIMED;
    for (struct slot_holder *next; left && (next = slots_next(&slots, overdue));) {
        struct backlog *backlog = OWNER_OF(next, struct backlog, slots);
        if (!backlog->granted) {
            /* While it stood in line, its circuit may have opened or its window filled. */
            look_at(backlog, now);
            if (slots_next(&slots, overdue) != next)
                continue;
            backlog->next_granted = NULL;
            *end = backlog;
            end = &backlog->next_granted;
            ++*count;
        }
        int64_t due = slots_due(&slots, next);
        due = LESSER(due, left);
        left -= due;
        backlog->granted += due;
        slots_take(&slots, next, due);
    }
    return granted;
}

struct claim_order backlog_order(const struct backlog *granted, struct arena *arena)
{
    size_t most = map_count(&granted->lanes);
    struct lane_head *lanes = ARENA_NEW(arena, struct lane_head, most);
    size_t count = 0;
    MAP_FOREACH (lane, &granted->lanes, struct backlog_lane, entry)
        if (lane->can_start)
            lanes[count++] = (struct lane_head){arena_copy(arena, lane->head.lane), lane->head.due_at};
    return (struct claim_order){granted->granted, lanes, count, ARENA_NEW(arena, store_ms, most)};
}

void backlogs_end_grants(struct backlog *granted)
{
    for (struct backlog *backlog = granted; backlog; backlog = backlog->next_granted) {
        slots_give_back(&slots, &backlog->slots, backlog->granted);
        backlog->granted = 0;
        note_change(backlog);
    }
}

bool backlogs_are_shut_out(void)
{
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
    MAP_FOREACH (backlog, &backlogs, struct backlog, entry)
        forget(backlog);
    STAILQ_INIT(&changed);
    slots_release(&slots);
}
