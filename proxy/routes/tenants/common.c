#include "proxy/routes/tenants/common.h"

#include "policy/settings/tenant.h"
#include "proxy/registry/tenants.h"

void tenant_request_begin(struct tenant_request *request, struct caller *caller,
                          const struct connection_settings *pattern, struct slice id)
{
    *request = (struct tenant_request){.caller = caller, .pattern = pattern};
    part_retain(&pattern->part);
    request->id = arena_copy(&request->arena, id);
    request->name = tenant_name(pattern->name, id, &request->arena);
    caller_wait(caller, &forget_caller, &request->caller);
}

void tenant_request_release(struct tenant_request *request)
{
    part_free(&request->pattern->part);
    arena_release_secret(&request->arena);
}

void tenant_request_look(const struct tenant_request *request, struct store_tenant_look *look,
                         void (*done)(struct store_job *job))
{
    look->job.done = done;
    tenant_names_add(&look->names, request->name);
    store_look_for_tenants(look);
}

const struct stored_tenant *tenant_request_found(const struct tenant_request *request,
                                                 struct store_tenant_look *look)
{
    if (!may_respond(request->caller, &look->job))
        return NULL;
    if (look->found.count == 0)
        refuse_unknown_tenant(request);
    return look->found.items;
}

void tenant_look_release(struct store_tenant_look *look)
{
    buffer_release(&look->names);
    tenant_list_release(&look->found);
}

void refuse_unknown_tenant(const struct tenant_request *request)
{
    struct caller *caller = request->caller;
    struct tenant_key key = {request->pattern->name, request->id};
    struct fault fault = tenant_fault((struct tenant_found){TENANT_UNKNOWN}, key, &caller->arena);
    fault.connection = key.connection;
    fault.tenant = key.id;
    caller_refuse(caller, &fault);
}

cJSON *tenant_to_json(const struct connection_settings *pattern, const struct stored_tenant *tenant)
{
    SCOPED(arena_release) struct arena scratch = {0};
    SCOPED(buffer_release) struct buffer problem = {0};
    struct tenant_identity identity = {slice_skip(tenant->name, pattern->name.length + 1)};
    const struct connection_settings *settings =
        config_fill_pattern(pattern, identity, tenant->values, &problem);
    struct slice detail = tenant->suspension.length ? tenant->suspension : buffer_slice(&problem);

    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "id", identity.id);
    cJSON_AddStringToObject(json, "state", detail.length ? "suspended" : "active");
    if (detail.length)
        json_add_text(json, "detail", detail);
    else
        cJSON_AddNullToObject(json, "detail");
    if (settings) {
        const struct url *url = &settings->base_url;
        json_add_text(
            json, "origin",
            ARENA_JOIN(&scratch, url->secure ? SLICE("https://") : SLICE("http://"), url->authority));
        part_free(&settings->part);
    } else {
        cJSON_AddNullToObject(json, "origin");
    }
    json_add_time(json, "createdAt", tenant->created_at);
    json_add_time(json, "updatedAt", tenant->updated_at);
    return json;
}
