#include "proxy/routes/refusal.h"

#include "proxy/io/random.h"
#include "proxy/observe/observer.h"
#include "proxy/registry/pin.h"

static void observe_refusal(const struct caller *caller, const struct fault *fault)
{
    const struct route *route = &caller->route;
    const struct observed call = {
        .counters = caller->pin->connection->state->counters,
        .id = uuid_slice(&caller->id),
        .subject = {route->connection->name, route->tenant, route->connection->tenant.number},
        .method = route->method.length ? route->method : caller->method,
        .target = route->target,
        .key = caller->key,
        .logged = caller->pin->common->log.calls,
    };
    observe_end(&call, &(struct report){.fault = fault->code, .detail = fault->detail});
}

void front_refuse(struct caller *caller, const struct fault *fault)
{
    struct fault named = *fault;
    if (!caller->id.text[0])
        caller->id = random_id();
    if (caller->route.connection) {
        named.connection = caller->route.connection->name;
        named.tenant = caller->route.tenant;
        observe_refusal(caller, fault);
    } else {
        observe_stray(fault->code);
    }
    caller_refuse(caller, &named);
}

void refuse_for_tenant(struct caller *caller, struct tenant_found found)
{
    struct tenant_key key = {caller->route.connection->name, caller->route.tenant};
    struct fault fault = tenant_fault(found, key, &caller->arena);
    front_refuse(caller, &fault);
}
