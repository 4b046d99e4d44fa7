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

/* The store does not know which tenants' values fit the configuration, so a list by state sifts them here. */
struct listing {
    struct tenant_request request;
    struct slice state; /* empty for any */
    int64_t room;       /* in the page */
    cJSON *page;
    cJSON *tenants; /* in that */
    const cJSON *last;
    struct buffer after;
    struct store_tenant_listing store;
};

static struct slice text_of(const cJSON *tenant, const char *name)
{
    return slice_of(cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(tenant, name)));
}

/* Returns false once it has met one that the page has no room for. */
static bool sift(struct listing *listing)
{
    const struct tenant_list *found = &listing->store.found;
    for (size_t i = 0; i < found->count; i++) {
        SCOPED(json_release) cJSON *tenant = tenant_to_json(listing->request.pattern, &found->items[i]);
        buffer_truncate(&listing->after, 0);
        buffer_append(&listing->after, text_of(tenant, "id"));
        if (listing->state.length && !slice_equals(listing->state, text_of(tenant, "state")))
            continue;
        if (listing->room-- == 0)
            return false;
        cJSON_AddItemToArray(listing->tenants, tenant);
        listing->last = tenant;
        tenant = NULL;
    }
    return true;
}

static void list_more(struct listing *listing)
{
    tenant_list_release(&listing->store.found);
    listing->store.after = listing->after.length ? buffer_slice(&listing->after) : SLICE("");
    /* Where few match, longer steps save round trips to the store. */
    listing->store.limit = GREATER(listing->room + 1, LESSER(2 * listing->store.limit, MOST_LIMIT));
    store_list_tenants(&listing->store);
}

static void on_listed(struct store_job *job)
{
    struct listing *listing = OWNER_OF(job, struct listing, store.job);
    struct tenant_request *request = &listing->request;
    if (may_respond(request->caller, job)) {
        if (!sift(listing)) {
            json_add_text(listing->page, "next", text_of(listing->last, "id"));
        } else if ((int64_t)listing->store.found.count == listing->store.limit) {
            list_more(listing);
            return;
        } else {
            cJSON_AddNullToObject(listing->page, "next");
        }
        caller_reply_json(request->caller, 200, NULL, listing->page);
    } else {
        cJSON_Delete(listing->page);
    }
    tenant_list_release(&listing->store.found);
    buffer_release(&listing->after);
    tenant_request_release(request);
    free(listing);
}

static bool read_state(struct caller *caller, struct slice *state)
{
    *state = read_parameter(caller, "state");
    if (!state->length || slice_equals(*state, SLICE("active")) || slice_equals(*state, SLICE("suspended")))
        return true;
    refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"state\" must be active or suspended.");
    return false;
}

void tenants_route_list(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    struct slice state = {0};
    int64_t limit = USUAL_LIMIT;
    struct slice after = {0};
    if (!read_state(caller, &state) || !read_number(caller, "limit", 1, &limit) ||
        !read_tenant_id(caller, "after", &after))
        return;
    struct listing *listing = NEW(struct listing);
    tenant_request_begin(&listing->request, caller, pattern, id);
    listing->state = arena_copy(&listing->request.arena, state);
    listing->room = LESSER(limit, MOST_LIMIT);
    listing->page = cJSON_CreateObject();
    listing->tenants = cJSON_AddArrayToObject(listing->page, "tenants");
    buffer_append(&listing->after, after);
    listing->store = (struct store_tenant_listing){.job.done = on_listed, .connection = pattern->name};
    list_more(listing);
}
