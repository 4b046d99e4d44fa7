/* Waits for a run to finish. */
#pragma once

#include <sys/queue.h>

#include "policy/value/slice.h"

struct store_save;

/* Embed it, zeroed, in its owner. */
struct waiter {
    struct slice id; /* borrowed */
    /* Look at the run again. The wait has ended, unless it is still `waiting`. It may stop no other
     * waiter. */
    void (*finished)(struct waiter *waiter);
    /* Optional, and may stop the waiter. A stint here has made the run done, and `save` is synced. Unless
     * the waiter stops, `finished` follows. */
    void (*done)(struct waiter *waiter, const struct store_save *save);

    bool is_caller; /* it has handed the run over, and does not merely watch it */

    bool waiting;
    LIST_ENTRY(waiter) link;
};

void waiter_start(struct waiter *waiter);
/* Does nothing if it is not waiting. */
void waiter_stop(struct waiter *waiter);
bool waiters_include_caller(struct slice id);
void waiters_notify(struct slice id);
void waiters_offer(struct slice id, const struct store_save *save);
/* Calls the run's `finished`, but the waits go on. */
void waiters_recheck(struct slice id);
/* For when an end may have gone unheard: calls every `finished`, but the waits go on. */
void waiters_recheck_all(void);
