#include "proxy/routes/tenants/call.h"

#include "proxy/routes/refusal.h"

/* Lives in the caller's arena. */
struct arrival {
    struct tenant_waiter waiter;
    struct caller *caller;
    void (*go_on)(struct caller *caller);
};

static struct tenant_key key_of(const struct caller *caller)
{
    return (struct tenant_key){caller->route.connection->name, caller->route.tenant};
}

void tenant_call_pin_if_ready(struct caller *caller)
{
    struct tenant_found found = tenant_find(key_of(caller));
    if (found.standing == TENANT_READY)
        pin_tenant(caller->pin, &caller->route, found.connection);
}

/* A reload has changed the pattern since the head arrived. The caller's body is charged to the pattern's
 * state, so that must be the same. */
static bool route_again(struct caller *caller, const struct connection *tenant)
{
    const struct route *before = &caller->route;
    struct route route =
        route_restore(registry_current()->router, before->connection->name,
                      before->function ? before->function->name : SLICE(""),
                      arena_copy(&caller->arena, before->method), before->target, &caller->arena);
    if (route.kind == ROUTE_CALL && tenant->state->pattern != caller->pin->connection->state)
        route = (struct route){
            .fault = {FAULT_OVERLOADED, .detail = SLICE("The connection was replaced during the call.")}};
    if (route.kind != ROUTE_CALL) {
        front_refuse(caller, &route.fault);
        return false;
    }
    route.caller_base = before->caller_base;
    struct pin pin = pin_route(&route);
    pin_release(caller->pin);
    *caller->pin = pin;
    caller->route = route;
    return true;
}

static void on_found(struct tenant_waiter *waiter, struct tenant_found found)
{
    struct arrival *arrival = OWNER_OF(waiter, struct arrival, waiter);
    struct caller *caller = arrival->caller;
    if (found.standing != TENANT_READY) {
        refuse_for_tenant(caller, found);
        return;
    }
    if (found.connection->settings->pattern != caller->route.connection &&
        !route_again(caller, found.connection))
        return;
    pin_tenant(caller->pin, &caller->route, found.connection);
    caller_charge_to(caller, pin_account(caller->pin));
    arrival->go_on(caller);
}

static void on_gone(void *owner)
{
    struct arrival *arrival = owner;
    tenant_cancel(&arrival->waiter);
}

void tenant_call_await(struct caller *caller, void (*go_on)(struct caller *caller))
{
    static const struct caller_events events = {.gone = on_gone};
    struct arrival *arrival = ARENA_NEW(&caller->arena, struct arrival, 1);
    *arrival = (struct arrival){.waiter.done = on_found, .caller = caller, .go_on = go_on};
    struct tenant_found found = tenant_find(key_of(caller));
    if (found.standing != TENANT_AWAITED) {
        on_found(&arrival->waiter, found);
        return;
    }
    tenant_await(key_of(caller), &arrival->waiter);
    caller_wait(caller, &events, arrival);
}
