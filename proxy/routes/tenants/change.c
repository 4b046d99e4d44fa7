/* PUT, PATCH and DELETE on /_tenants/CONNECTION/ID. */
#include <stdlib.h>

#include "policy/settings/tenant.h"
#include "policy/value/memory.h"
#include "proxy/net/guard.h"
#include "proxy/routes/tenants/common.h"
#include "proxy/runs/erasure.h"
#include "proxy/store/tenants/change.h"

struct edit {
    struct tenant_request request;
    struct secret given;
    struct buffer values;
    struct buffer refresh_token;
    struct store_tenant_look look; /* for what a PATCH leaves as it is */
    struct tenant_change change;
    struct erasure_waiter erasure;
};

static void finish(struct edit *edit)
{
    buffer_release_secret(&edit->values);
    buffer_release_secret(&edit->refresh_token);
    tenant_request_release(&edit->request);
    free(edit);
}

static bool may_respond_to(const struct edit *edit, enum store_result result)
{
    return may_respond(edit->request.caller, &(struct store_job){.result = result});
}

static void respond(struct edit *edit)
{
    const struct tenant_request *request = &edit->request;
    const struct tenant_change *change = &edit->change;
    if (change->outcome == TENANT_NOT_FOUND)
        refuse_unknown_tenant(request);
    else if (change->outcome == TENANT_DISK_FULL)
        refuse_with(request->caller, FAULT_STORE_UNAVAILABLE, "The store's disk is full.");
    else
        caller_reply_json(request->caller, change->outcome == TENANT_ADDED ? 201 : 200, NULL,
                          tenant_to_json(request->pattern, &change->tenant));
}

static void on_erased(struct erasure_waiter *waiter, enum store_result result)
{
    struct edit *edit = OWNER_OF(waiter, struct edit, erasure);
    if (!may_respond_to(edit, result)) {
        finish(edit);
    } else if (edit->change.action == TENANT_PUT) {
        store_change_tenant(&edit->change);
    } else {
        caller_reply(edit->request.caller, 204, NULL, NULL);
        finish(edit);
    }
}

static void on_looked(struct store_job *job);

/* A new tenant must find nothing of the last one with its id, so a PUT waits for the erasure too. */
static void on_changed(struct tenant_change *change)
{
    struct edit *edit = OWNER_OF(change, struct edit, change);
    bool is_deleted = change->action == TENANT_DELETE && change->outcome == TENANT_CHANGED;
    if (change->result == STORE_OK && (is_deleted || change->outcome == TENANT_BEING_ERASED)) {
        edit->erasure.done = on_erased;
        erasure_await(change->tenant.name, change->tenant.number, &edit->erasure);
    } else if (!may_respond_to(edit, change->result)) {
        finish(edit);
    } else if (change->outcome == TENANT_OVERTAKEN) {
        tenant_request_look(&edit->request, &edit->look, on_looked);
    } else {
        respond(edit);
        finish(edit);
    }
}

static bool check_values(struct edit *edit, struct secret stored, struct buffer *problem)
{
    const struct tenant_request *request = &edit->request;
    buffer_release_secret(&edit->values);
    if (!tenant_values_merge(request->pattern, stored, edit->given, &edit->values, problem))
        return false;
    const struct connection_settings *settings =
        config_fill_pattern(request->pattern, (struct tenant_identity){request->id},
                            (struct secret){buffer_slice(&edit->values)}, problem);
    if (!settings)
        return false;
    bool is_admitted = guard_admits_tenant(settings, problem);
    buffer_release_secret(&edit->refresh_token);
    buffer_append(&edit->refresh_token, settings->auth.refresh_token.value.revealed);
    part_free(&settings->part);
    return is_admitted;
}

/* False if the caller is refused. `before` is zeroed for a PUT. */
static bool put_over(struct edit *edit, const struct stored_tenant *before)
{
    SCOPED(buffer_release) struct buffer problem = {0};
    if (!check_values(edit, before->values, &problem)) {
        refuse_with(edit->request.caller, FAULT_BAD_REQUEST, "%s", problem.data);
        return false;
    }
    edit->change = (struct tenant_change){
        .done = on_changed,
        .action = TENANT_PUT,
        .if_revision = before->revision,
        .tenant = {.name = edit->request.name, .values = {buffer_slice(&edit->values)}},
        .refresh_token = {buffer_slice(&edit->refresh_token)},
    };
    store_change_tenant(&edit->change);
    return true;
}

static void on_looked(struct store_job *job)
{
    struct edit *edit = OWNER_OF(job, struct edit, look.job);
    const struct stored_tenant *before = tenant_request_found(&edit->request, &edit->look);
    bool goes_on = before && put_over(edit, before);
    tenant_look_release(&edit->look);
    if (!goes_on)
        finish(edit);
}

/* NULL if the caller is refused. */
static struct edit *begin(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    struct slice body = {0};
    if (caller->body && !body_in_memory(caller->body, &body)) {
        refuse_with(caller, FAULT_OVERLOADED, "Other requests hold this one's share of limits.memoryBytes.");
        return NULL;
    }
    struct edit *edit = NEW(struct edit);
    tenant_request_begin(&edit->request, caller, pattern, id);
    edit->given.revealed = arena_copy(&edit->request.arena, body);
    return edit;
}

void tenants_route_put(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    struct edit *edit = begin(caller, pattern, id);
    if (edit && !put_over(edit, &(struct stored_tenant){0}))
        finish(edit);
}

void tenants_route_patch(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    struct edit *edit = begin(caller, pattern, id);
    if (edit)
        tenant_request_look(&edit->request, &edit->look, on_looked);
}

void tenants_route_delete(struct caller *caller, const struct connection_settings *pattern, struct slice id)
{
    struct edit *edit = begin(caller, pattern, id);
    if (!edit)
        return;
    edit->change = (struct tenant_change){
        .done = on_changed, .action = TENANT_DELETE, .tenant.name = edit->request.name};
    store_change_tenant(&edit->change);
}
