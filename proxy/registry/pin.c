#include "proxy/registry/pin.h"

struct pin pin_route(const struct route *route)
{
    struct pin pin = {.common = registry_current()->common};
    if (route->kind == ROUTE_CALL) {
        pin.connection = registry_connection(route->connection);
        pin.function = route_policy_owner(route);
    }
    return pin_retain(pin);
}

void pin_tenant(struct pin *pin, struct route *route, struct connection *tenant)
{
    assert(tenant->settings->pattern == connection_as_configured(route->connection));
    tenant->references++;
    route->connection = tenant->settings;
    route->tenant = tenant->settings->tenant.id;
    connection_free(pin->connection);
    pin->connection = tenant;
}

struct pin pin_retain(struct pin pin)
{
    pin.common->references++;
    if (pin.connection)
        pin.connection->references++;
    if (pin.function)
        part_retain(&pin.function->part);
    return pin;
}

void pin_release(struct pin *pin)
{
    common_settings_free(pin->common);
    connection_free(pin->connection);
    if (pin->function)
        part_free(&pin->function->part);
    *pin = (struct pin){0};
}

bool pin_is_outdated(const struct pin *pin, const struct route *route)
{
    const struct registry *registry = registry_current();
    if (connection_is_superseded(pin->connection))
        return true;
    if (pin->common == registry->common)
        return false;
    SCOPED(arena_release) struct arena scratch = {0};
    struct slice function = route->function ? route->function->name : SLICE("");
    struct route now = route_restore(registry->router, route->connection->name, function, route->method,
                                     route->target, &scratch);
    return now.connection != connection_as_configured(route->connection) || now.policy != route->policy;
}
