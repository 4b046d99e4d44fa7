/* A thread that opens the store, and tries again until that works. These functions are for the loop's thread.
 */
#pragma once

#include "proxy/store/engine/engine.h"

/* All are called on the loop. */
struct opener_events {
    /* What an attempt that takes long is doing, as a phrase. */
    void (*progressed)(const char *phrase);
    /* After each attempt. None follows one that found the store damaged. */
    void (*failed)(enum store_trouble trouble, const char *cause);
    /* Hands over the database, with the ledger and the clock read. The thread has ended. */
    void (*opened)(struct database *database);
};

/* Blocks until the first attempt is over, for `patience` at most, and only for a second if it tells of
 * progress. `location` is copied. */
void opener_start(struct secret location, const struct opener_events *events, span_ms patience);
/* No event follows. It waits only a moment for an attempt that is under way, which is one transaction. */
void opener_stop(void);
/* Whether that attempt had to be left running. */
bool opener_was_abandoned(void);
