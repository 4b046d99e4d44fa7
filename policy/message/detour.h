/* What becomes of a request that goes to a fallback: all but the credentials that were meant for another API.
 */
#pragma once

#include "policy/routing/route.h"

/* False if the request, whose caller gave `headers`, has a part that may be a credential and may as well be
 * data, such as `pageToken` or X-Partition-Key, and `to` does not replace it. */
bool detour_is_possible(const struct headers *headers, const struct route *home,
                        const struct connection_settings *to, struct arena *arena);
/* The route of the same request at `to`, which must be a connection of `router` without tenants. */
struct route detour_route(const struct router *router, const struct route *home,
                          const struct connection_settings *to, struct arena *arena);
/* Those of the caller's or the function's `headers` that go along. */
struct headers detour_headers(const struct headers *headers, const struct route *home,
                              const struct connection_settings *to, struct arena *arena);
/* What to go by on `route`, which detour_route() made of `home`. */
const struct policy *detour_policy(const struct route *home, const struct route *route, struct arena *arena);
