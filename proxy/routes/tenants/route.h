/* The routes under /_tenants. */
#pragma once

#include "proxy/http/server/caller.h"

/* Takes over a caller whose whole request has arrived. */
void tenants_route_handle(struct caller *caller);
