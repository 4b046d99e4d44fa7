/* The routes under /_tenants. */
#pragma once

#include "policy/routing/outline.h"
#include "proxy/http/server/caller.h"

/* Takes over a caller whose whole request has arrived. */
void tenants_route_handle(struct caller *caller);
void tenants_route_outline(route_visitor *visit, void *owner);
