#include "proxy/call/tenant.h"

#include "policy/paging/bookmark.h"
#include "policy/paging/position.h"

struct fault call_follow_tenant(struct call_request *request, struct slice *api_target, struct arena *arena)
{
    const struct connection_settings *before = request->pin.connection->settings;
    struct tenant_found found = tenant_follow(request->pin.connection);
    if (found.standing == TENANT_UNKNOWN && request->pin.connection->state->tenant_is_deleted)
        return fault_make(arena, FAULT_UNKNOWN_TENANT, "The tenant was deleted during the call.");
    if (found.standing != TENANT_READY)
        return tenant_fault(found, (struct tenant_key){before->name, before->tenant.id}, arena);
    /* The call's policy and function are those of the pattern that it began under. */
    if (found.connection->settings->pattern != before->pattern ||
        found.connection->state != request->pin.connection->state)
        return fault_make(arena, FAULT_OVERLOADED,
                          "The tenant and its connection were both changed during the call.");
    bool is_page = request->api_target.length > 0;
    if (is_page && walk_tenant_url(before) != walk_tenant_url(found.connection->settings))
        return fault_make(arena, FAULT_PAGING_FAILED, "The tenant's URL was changed during the walk.");

    struct slice bookmark = is_page ? bookmark_make(request->route, *api_target, arena) : (struct slice){0};
    struct route *route = ARENA_NEW(arena, struct route, 1);
    *route = *request->route;
    pin_tenant(&request->pin, route, found.connection);
    request->route = route;
    *api_target = is_page ? bookmark_api_target(route, bookmark, arena) : route_api_target(route, arena);
    return (struct fault){0};
}

bool trial_admits(struct connection *connection, const struct call *run)
{
    if (!connection_is_on_trial(connection))
        return true;
    if (!connection->state->trial)
        connection->state->trial = run;
    return connection->state->trial == run;
}

void trial_end(struct connection *connection, const struct call *call, bool has_asked)
{
    struct connection_state *state = connection->state;
    if (has_asked)
        state->tried_revision = GREATER(state->tried_revision, connection->settings->tenant.revision);
    if (state->trial != call)
        return;
    state->trial = NULL;
    registry_tell_connection_ready(connection);
}
