/* Finds the handler of a request under /_tenants. */
#include "proxy/routes/tenants/route.h"

#include "policy/routing/query.h"
#include "policy/settings/tenant.h"
#include "proxy/routes/tenants/common.h"

static const struct tenants_route {
    const char *method;
    bool has_id;
    const char *parameters;
    void (*handle)(struct caller *caller, const struct connection_settings *pattern, struct slice id);
} routes[] = {
    {"GET", false, "state, after, limit", tenants_route_list},
    {"GET", true, "", tenants_route_show},
    {"PUT", true, "", tenants_route_put},
    {"PATCH", true, "", tenants_route_patch},
    {"DELETE", true, "", tenants_route_delete},
};

static const struct tenants_route *find_route(struct slice method, bool has_id)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (has_id == routes[i].has_id && slice_equals(method, slice_of(routes[i].method)))
            return &routes[i];
    return NULL;
}

/* NULL if the caller is refused. */
static const struct connection_settings *find_pattern(struct caller *caller, struct slice name)
{
    const struct connection_settings *settings = settings_connection(registry_current()->settings, name);
    if (caller->own_connection.length && !slice_equals(caller->own_connection, name))
        refuse_with(caller, FAULT_UNKNOWN_CONNECTION,
                    "This listener is the connection \"%.*s\"'s own, and reaches no tenant of another.",
                    SLICE_ARGS(caller->own_connection));
    else if (!settings)
        refuse_with(caller, FAULT_UNKNOWN_CONNECTION, "No connection is called \"%.*s\".",
                    SLICE_ARGS(slice_take(name, 100)));
    else if (!settings->tenants)
        refuse_with(caller, FAULT_BAD_REQUEST, "The connection \"%s\" has no \"tenants\".",
                    settings->name.data);
    else
        return settings;
    return NULL;
}

void tenants_route_handle(struct caller *caller)
{
    struct slice id = slice_skip(target_path(caller->route.target), 1);
    /* An id that was left empty must not turn one tenant's route into that of all. */
    bool has_id = slice_find(id, '/') < id.length;
    struct slice connection = slice_cut(&id, '/');
    const struct tenants_route *route = connection.length ? find_route(caller->method, has_id) : NULL;
    if (!route) {
        refuse_with(caller, FAULT_BAD_REQUEST,
                    "There is no such route. There are: GET on /_tenants/CONNECTION, and GET, PUT, PATCH and "
                    "DELETE on "
                    "/_tenants/CONNECTION/ID.");
        return;
    }
    const struct connection_settings *pattern = find_pattern(caller, connection);
    if (!pattern || !check_parameters(caller, route->parameters))
        return;
    if (has_id && !tenant_id_is_valid(id))
        refuse_with(caller, FAULT_BAD_REQUEST, "A tenant's id is " TENANT_ID_RULE ".");
    else
        route->handle(caller, pattern, id);
}

void tenants_route_outline(route_visitor *visit, void *owner)
{
    for (const struct tenants_route *route = routes; route < routes + COUNT_OF(routes); route++)
        visit(owner, (struct route_outline){route->method, "/_tenants/{connection}",
                                            route->has_id ? "/{id}" : "", route->parameters});
}
