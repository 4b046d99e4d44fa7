/* What this process knows of the runs of each connection and each tenant: when to look in the store next, and
 * whose turn it is. A backlog is named for its owner: "crm", or "shop@acme".
 *
 * The store is the truth. A time here may be too early, which costs a claim that finds nothing. It is
 * too late only for what another replica has queued, until a notice or a survey.
 *
 * A backlog is looked at only when something has happened to it, when its time has come, or when it is first
 * in line for a slot. So one that waits costs nothing. What happens to all the tenants of a connection, as a
 * reload or a window's end does, reaches only those that it can help, a few at a time. */
#pragma once

#include "proxy/store/runs/claim.h"

struct backlog;

/* `time_has_come` is called when backlogs_grant() may have something to grant. After any of the changes
 * below, that is for the caller to see to. */
void backlogs_open(void (*time_has_come)(void));
/* From now on only those get slots on whose connection a caller waits for a run. */
void backlogs_drain(void);
void backlogs_clear(void);

/* The lane has a run that is due at `due_at`, and perhaps earlier ones. */
void backlog_expect(struct slice lane, store_ms due_at);
/* A claim that was told `told` has found the lane's first run due at `due_at`, which is NEVER if it has none.
 */
void backlog_correct(struct lane_head told, store_ms due_at);
/* The owner of this name has refused a run for `wait_ms`, so the rest need not try. */
void backlog_hold(struct slice name, span_ms wait_ms);
/* How much of that is left. */
span_ms backlog_held_for(struct slice name);
/* Lets other replicas come first for what is due by then. Or the quickest would take a run that it cannot
 * send every time. */
void backlogs_yield(store_ms due_at);
/* Whatever kept its runs from starting may be over. An empty name stands for a reload, or for any window. */
void backlog_lift_hold(struct slice name);
/* A run fills one of the slots that were granted to it. */
void backlog_fill_slot(struct slice name);
void backlog_note_overdue(struct slice name);
void backlog_free_slot(struct slice name, bool was_overdue);

/* Marks a lane as one that other replicas have yet to be told of. False if it is marked already, or unknown.
 */
bool backlog_mark_unannounced(struct slice lane);
/* Takes the mark off, and returns when the lane is due. NEVER if it had none, or no run is left in it. */
store_ms backlog_take_unannounced(struct slice lane);

/* Shares out the free slots, and returns a list of the `count` backlogs that got some. `overdue` is as in
 * slots_next(). The slots that no run fills are theirs until backlogs_end_grants(), which must come before
 * this is called again. */
struct backlog *backlogs_grant(int64_t overdue, store_ms now, size_t *count);
const struct backlog *backlog_next_granted(const struct backlog *granted);
struct claim_order backlog_order(const struct backlog *granted, struct arena *arena);
void backlogs_end_grants(struct backlog *granted);
/* Whether one that could start a run has no slot at all. */
bool backlogs_are_shut_out(void);
