/* GET on /_tenants/CONNECTION and /_tenants/CONNECTION/ID. */
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/routes/tenants/common.h"

enum {
    USUAL_LIMIT = 100,
    MOST_LIMIT = 1000
};

struct showing {
    struct tenant_request request;
    struct store_tenant_look look;
};

static void on_looked(struct store_job *job)
{
    struct showing *showing = OWNER_OF(job, struct showing, look.job);
    struct tenant_request *request = &showing->request;
    const struct stored_tenant *tenant = tenant_request_found(request, &showing->look);
    if (tenant)
        caller_reply_json(request->caller, 200, NULL, tenant_to_json(request->pattern, tenant));
    tenant_look_release(&showing->look);
    tenant_request_release(request);
    free(showing);
}

void tenants_route_show(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    struct showing *showing = NEW(struct showing);
    tenant_request_begin(&showing->request, caller, pattern, id);
    tenant_request_look(&showing->request, &showing->look, on_looked);
}

struct listing {
    struct tenant_request request;
    struct store_tenant_listing
        store; /* asks for one more than is shown, to learn whether there is a next page */
};

static cJSON *page_to_json(const struct connection_settings *pattern,
                           const struct store_tenant_listing *listing)
{
    const struct tenant_list *found = &listing->found;
    size_t shown = LESSER(found->count, (size_t)listing->limit - 1);
    cJSON *json = cJSON_CreateObject();
    cJSON *tenants = cJSON_AddArrayToObject(json, "tenants");
    for (size_t i = 0; i < shown; i++)
        cJSON_AddItemToArray(tenants, tenant_to_json(pattern, &found->items[i]));
    if (shown < found->count)
        json_add_text(json, "next", slice_skip(found->items[shown - 1].name, pattern->name.length + 1));
    else
        cJSON_AddNullToObject(json, "next");
    return json;
}

static void on_listed(struct store_job *job)
{
    struct listing *listing = OWNER_OF(job, struct listing, store.job);
    struct tenant_request *request = &listing->request;
    if (may_respond(request->caller, job))
        caller_reply_json(request->caller, 200, NULL, page_to_json(request->pattern, &listing->store));
    tenant_list_release(&listing->store.found);
    tenant_request_release(request);
    free(listing);
}

static bool read_state(struct caller *caller, enum tenant_filter *filter)
{
    struct slice state = read_parameter(caller, "state");
    if (slice_equals(state, SLICE("active")))
        *filter = TENANTS_ACTIVE;
    else if (slice_equals(state, SLICE("suspended")))
        *filter = TENANTS_SUSPENDED;
    else if (state.length)
        refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"state\" must be active or suspended.");
    return *filter != TENANTS_ALL || state.length == 0;
}

void tenants_route_list(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    enum tenant_filter filter = TENANTS_ALL;
    int64_t limit = USUAL_LIMIT;
    struct slice after = {0};
    if (!read_state(caller, &filter) || !read_number(caller, "limit", 1, &limit) ||
        !read_tenant_id(caller, "after", &after))
        return;
    struct listing *listing = NEW(struct listing);
    tenant_request_begin(&listing->request, caller, pattern, id);
    listing->store = (struct store_tenant_listing){
        .job.done = on_listed,
        .connection = pattern->name,
        .filter = filter,
        .after = arena_copy(&listing->request.arena, after),
        .limit = LESSER(limit, MOST_LIMIT) + 1,
    };
    store_list_tenants(&listing->store);
}
