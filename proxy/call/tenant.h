/* What a change to its tenant means for a call. */
#pragma once

#include "proxy/call/call.h"
#include "proxy/registry/tenants.h"

/* Moves a call that is between asks to the new values. `request` holds a pin of its own. That, its route and
 * `api_target` are replaced, in `arena`. Returns why the call cannot go on, or FAULT_NONE. */
MUST_USE struct fault call_follow_tenant(struct call_request *request, struct slice *api_target,
                                         struct arena *arena);

/* False if the run must wait for another's trial: see connection_is_on_trial(). */
MUST_USE bool trial_admits(struct connection *connection, const struct call *run);
/* For any call that is over. It may be said twice. */
void trial_end(struct connection *connection, const struct call *call, bool has_asked);
