/* Moves a call that is between asks to its tenant's new values. */
#pragma once

#include "proxy/call/call.h"
#include "proxy/registry/tenants.h"

/* `request` holds a pin of its own. That, its route and `api_target` are replaced, in `arena`. Returns why
 * the call cannot go on, or FAULT_NONE. */
MUST_USE struct fault call_follow_tenant(struct call_request *request, struct slice *api_target,
                                         struct arena *arena);
