#include "proxy/routes/refusal.h"

#include "proxy/io/random.h"
#include "proxy/routes/request.h"

void front_refuse(struct caller *caller, const struct fault *fault)
{
    struct fault named = *fault;
    if (!caller->id.text[0])
        caller->id = random_id();
    if (caller->route.connection) {
        named.connection = caller->route.connection->name;
        named.tenant = caller->route.tenant;
        const struct observed call = observed_caller(caller);
        observe_end(&call, &(struct report){.fault = fault->code, .detail = fault->detail});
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
