/* What a call keeps of the configuration that it was routed under, and so finishes under: its connection, its
 * function, and the few settings that all calls have in common. Pinning allocates nothing. */
#pragma once

#include "proxy/registry/registry.h"

/* Zeroed, it holds nothing. */
struct pin {
    struct common_settings *common;
    struct connection *connection;            /* NULL unless the route is a call's */
    const struct function_settings *function; /* the one that was named, or that lends its policy, if any */
};

/* Keeps alive all the settings that `route` points to. It must have been found in this turn of the loop. */
MUST_USE struct pin pin_route(const struct route *route);
/* Makes a pinned route that of one tenant of its pattern, in place of the pattern's or an earlier version's.
 */
void pin_tenant(struct pin *pin, struct route *route, struct connection *tenant);
MUST_USE struct pin pin_retain(struct pin pin);
void pin_release(struct pin *pin);

/* Who is charged for the memory of a call. It lasts as long as the pin. */
static inline struct account *pin_account(const struct pin *pin)
{
    return pin->connection->state->account;
}

/* Whether a reload has changed the connection or the function that the pinned `route` would have now, or its
 * tenant has been changed. */
bool pin_is_outdated(const struct pin *pin, const struct route *route);
