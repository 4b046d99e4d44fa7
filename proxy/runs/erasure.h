/* Sees the erasure of deleted tenants through, step by step, and ends the runs that it takes away. */
#pragma once

#include "proxy/store/engine/job.h"

/* Embed it in its owner, which must live until `done`. */
struct erasure_waiter {
    void (*done)(struct erasure_waiter *waiter, enum store_result result);
    SLIST_ENTRY(erasure_waiter) link;
};

/* Erases what is left of the deleted tenant with this name and number, or joins those who wait for that. If
 * the store fails, the rest is done later. */
void erasure_await(struct slice name, int64_t number, struct erasure_waiter *waiter);

/* Once the store is open: takes up what a crash has left, now and every so often. */
void erasures_start(void);
void erasures_stop(void);
