/* How much of an environment's window each tenant has taken. One takes a quarter at most.
 *
 * Where the window is shared, a tenant's first few calls are only counted here, so that the many who make few
 * cost the database nothing. From then on its quarter is a shared window of its own, which ends with the
 * environment's. */
#pragma once

#include "policy/value/map.h"
#include "proxy/io/loop.h"
#include "proxy/share/window.h"

/* Embed it, zeroed, in its owner. */
struct quarters {
    const struct window *window; /* as this replica counts it */
    struct shared_window *shared;
    struct rate rate;

    uint64_t serial; /* of the window that these are of */
    struct map by_tenant;
    SLIST_HEAD(, quarter) over;
    struct deferred burial;
};

/* At the start and on each reload. `shared` stands in for `window`, unless it is NULL. Both are borrowed. */
void quarters_configure(struct quarters *quarters, const struct window *window, struct shared_window *shared,
                        struct rate rate);
void quarters_release(struct quarters *quarters);

/* In all of these, `tenant` is as "shop@acme". */

/* As window_wait(), or WINDOW_UNDECIDED. */
span_ms quarters_wait(struct quarters *quarters, struct slice tenant);
/* Right after that has said WINDOW_UNDECIDED. */
void quarters_await(struct quarters *quarters, struct slice tenant, struct window_waiter *waiter);
/* Follows the window's own admission. */
void quarters_admit(struct quarters *quarters, struct slice tenant);
/* As window_give_back(), with the serial of the environment's window. */
void quarters_give_back(struct quarters *quarters, struct slice tenant, uint64_t serial);
