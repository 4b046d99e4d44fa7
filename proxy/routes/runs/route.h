/* The requests that need the store. Each takes over a caller whose whole request has arrived. */
#pragma once

#include "policy/routing/outline.h"
#include "proxy/http/server/caller.h"

/* A call that is to become a run. */
void runs_route_accept(struct caller *caller);
/* Anything under /_runs. */
void runs_route_handle(struct caller *caller);
/* Anything under /_audit. */
void audit_route_handle(struct caller *caller);

void runs_route_outline(route_visitor *visit, void *owner);
void audit_route_outline(route_visitor *visit, void *owner);
