/* What this process knows of each connection's runs: when to look in the store next, and whose turn it is.
 *
 * The store is the truth. A time here may be too early, which costs a claim that finds nothing. It is
 * too late only for what another replica has queued, until a notice or the next survey.
 *
 * A backlog is looked at only when something has happened to it, when its time has come, or when it is first
 * in line for a slot. So one that waits costs nothing. */
#pragma once

#include "policy/runs/slots.h"
#include "policy/value/map.h"
#include "proxy/io/timer.h"
#include "proxy/store/runs/claim.h"

struct backlog_lane {
    struct map_entry entry;
    struct buffer name;
    struct lane_head head;
    bool can_start; /* when it was last looked at */
};

struct backlog {
    struct map_entry entry;
    struct buffer connection;
    struct map lanes;    /* those that are thought to hold a run */
    bool unannounced;    /* this process has queued a run, and has not told the other replicas */
    store_ms held_until; /* its queue for asks has refused a run, so none starts before this */

    struct slot_holder slots;
    int64_t overdue; /* those of its slots that a run has held for OVERDUE_MS */
    int64_t granted; /* those of its slots that a claim is yet to fill */
    struct backlog *next_granted;

    bool has_changed; /* since it was last looked at */
    STAILQ_ENTRY(backlog) changed_link;
    struct timer next_chance;
};

/* `time_has_come` is called when backlogs_grant() may have something to grant. After any of the changes
 * below, that is for the caller to see to. */
void backlogs_open(void (*time_has_come)(void));
/* From now on only those get slots on whose connection a caller waits for a run. */
void backlogs_drain(void);
void backlogs_clear(void);
/* NULL if nothing is known of it. The result lasts until backlogs_grant(). */
struct backlog *backlog_find(struct slice connection);

/* The lane has a run that is due at `due_at`, and perhaps earlier ones. */
void backlog_expect(struct slice lane, store_ms due_at);
/* A claim that was told `told` has found the lane's first run due at `due_at`, which is NEVER if it has none.
 */
void backlog_correct(struct lane_head told, store_ms due_at);
/* The connection of this name has refused a run for `wait_ms`, so the rest need not try. */
void backlog_hold(struct slice name, span_ms wait_ms);
/* Whatever kept its runs from starting may be over. An empty name is every connection. */
void backlog_lift_hold(struct slice connection);
void backlog_take_slot(struct slice connection);
void backlog_note_overdue(struct slice connection);
void backlog_free_slot(struct slice connection, bool was_overdue);

/* Shares out the free slots, and returns a list of the `count` backlogs that got some. `overdue` is as in
 * slots_next(). The slots are theirs until backlogs_end_grants(), which must come before this is called
 * again.
 */
struct backlog *backlogs_grant(int64_t overdue, store_ms now, size_t *count);
struct claim_order backlog_order(const struct backlog *granted, struct arena *arena);
void backlogs_end_grants(struct backlog *granted);
/* Whether one that could start a run has no slot at all. */
bool backlogs_are_shut_out(void);
