/* Finds the tenant of a call that has been routed to a pattern. */
#pragma once

#include "proxy/http/server/caller.h"

/* When the head has arrived: pins the tenant's own connection if it is in use, so that the request counts as
 * that tenant's from the start. */
void tenant_call_pin_if_ready(struct caller *caller);
/* Otherwise, for a direct call: takes the caller over, and either refuses it or passes it to `go_on`, pinned.
 */
void tenant_call_await(struct caller *caller, void (*go_on)(struct caller *caller));
