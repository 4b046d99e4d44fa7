/* A run's stint in a slot: from its claim, through one call or one page, until the outcome is saved. */
#pragma once

#include "proxy/store/runs/save.h"

/* Stints know nothing of what schedules them. An `owner` is a connection's name, or "shop@acme". */
struct stint_events {
    void (*slot_taken)(struct slice owner);
    void (*slot_overdue)(struct slice owner); /* from inside stints_overdue() */
    void (*slot_freed)(struct slice owner, bool was_overdue);
    /* The owner has refused a run for `wait_ms`. */
    void (*held)(struct slice owner, span_ms wait_ms);
    /* A run that only another replica can send goes back to the queue, and is due then. */
    void (*left_to_others)(store_ms due_at);
    /* The store has committed the run's next state. */
    void (*saved)(const struct stored_run *run, const struct store_save *save);
    /* A save is over that had seemed to fail. It may have been committed then, with nobody told. */
    void (*unstuck)(void);
};

/* Before any other of these. The events are borrowed for good. */
void stints_open(const struct stint_events *to_tell);

/* Copies the run, which has just been claimed. Unless it `may_start`, it goes back to the queue. */
void stint_begin(const struct stored_run *run, bool may_start);
/* For a run whose claim is in doubt. No run starts until the store has it back. */
void stint_give_back(const struct stored_run *run);
/* Nothing more is sent or saved for the run with this number. False if it held no slot here. */
bool stint_let_go(int64_t number);
/* The store has ended this run. Nothing more is sent for it, here or at another replica, and its end is
 * announced. */
void stint_revoke(const struct stored_run *run);
/* Takes the runs that the store says are ours, in order. Revokes the stint of any other run, and disowns any
 * of these that has no stint. */
void stints_match_claims(const int64_t *numbers, size_t count);
/* Cuts every stint short, and saves where it stands. */
void stints_interrupt(void);

/* False if the run is in no slot here. */
MUST_USE bool stint_waits_for(const struct stored_run *run, enum run_wait *wait);

int64_t stints_in_slots(void);
/* How many of those have been there for OVERDUE_MS. `next_at` is when one more will have, or NEVER. */
int64_t stints_overdue(mono_ms *next_at);
/* Those that are only waiting for the store, too. */
size_t stints_under_way(void);
/* Whether an outcome is being held because it could not be saved. */
bool stints_are_stuck(void);
