/* What the routes under /_tenants share. */
#pragma once

#include "proxy/routes/runs/common.h"
#include "proxy/store/tenants/read.h"

/* What a request is about. Embed it in what outlives the caller, as a store job may. */
struct tenant_request {
    struct caller *caller;                     /* NULL once it has gone */
    const struct connection_settings *pattern; /* as it was when the request came */
    struct slice id;                           /* empty for a list */
    struct slice name;                         /* "shop@acme" */
    struct arena arena;
};

/* Has the caller wait. */
void tenant_request_begin(struct tenant_request *request, struct caller *caller,
                          const struct connection_settings *pattern, struct slice id);
void tenant_request_release(struct tenant_request *request);

/* Looks for the request's tenant. */
void tenant_request_look(const struct tenant_request *request, struct store_tenant_look *look,
                         void (*done)(struct store_job *job));
/* Once that is done: the tenant, or NULL if the caller has gone or is refused here. */
const struct stored_tenant *tenant_request_found(const struct tenant_request *request,
                                                 struct store_tenant_look *look);
void tenant_look_release(struct store_tenant_look *look);

void refuse_unknown_tenant(const struct tenant_request *request);
/* It shows no value. */
cJSON *tenant_to_json(const struct connection_settings *pattern, const struct stored_tenant *tenant);

/* The handlers. `id` is valid, or empty for the list. */
void tenants_route_list(struct caller *caller, const struct connection_settings *pattern, struct slice id);
void tenants_route_show(struct caller *caller, const struct connection_settings *pattern, struct slice id);
void tenants_route_put(struct caller *caller, const struct connection_settings *pattern, struct slice id);
void tenants_route_patch(struct caller *caller, const struct connection_settings *pattern, struct slice id);
void tenants_route_delete(struct caller *caller, const struct connection_settings *pattern, struct slice id);
