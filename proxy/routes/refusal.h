/* Turns a caller away at the front, before its request has become a call or a run. */
#pragma once

#include "proxy/http/server/caller.h"
#include "proxy/registry/tenants.h"

/* Responds with `fault`, and tells the observer. */
void front_refuse(struct caller *caller, const struct fault *fault);
/* The same for a call whose tenant is not ready. */
void refuse_for_tenant(struct caller *caller, struct tenant_found found);
