#include "proxy/store/runs/json.h"

#include "policy/routing/query.h"
#include "proxy/store/clock.h"

static void add_text_or_null(cJSON *json, const char *name, struct slice text)
{
    if (text.length)
        json_add_text(json, name, text);
    else
        cJSON_AddNullToObject(json, name);
}

static void add_status_or_null(cJSON *json, const char *name, int status)
{
    if (status)
        json_add_integer(json, name, status);
    else
        cJSON_AddNullToObject(json, name);
}

cJSON *run_to_json(const struct stored_run *run, enum run_wait wait)
{
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "id", run->id);
    json_add_text(json, "connection", run->connection);
    add_text_or_null(json, "tenant", run->tenant);
    add_text_or_null(json, "function", run->function);
    json_add_text(json, "method", run->method);
    json_add_text(json, "path", target_path(run->target));
    cJSON_AddStringToObject(json, "state", run_state_name(run->state));
    add_text_or_null(json, "waitingFor", slice_of(run_wait_name(wait)));
    json_add_integer(json, "attempts", run->attempts);
    add_status_or_null(json, "status", run->status);
    add_status_or_null(json, "treatedAs", run->treated_as);
    add_text_or_null(json, "fault", slice_of(run->fault ? fault_kind(run->fault)->code : NULL));
    if (run->detail.length)
        json_add_text(json, "detail", run->detail);
    cJSON_AddBoolToObject(json, "outcomeUnknown", run_leaves_doubt(run));
    if (run->bound_to.length)
        json_add_text(json, "boundTo", run->bound_to);
    json_add_text(json, "idempotencyKey", run->key);
    add_text_or_null(json, "order", run->order);
    json_add_time(json, "createdAt", run->created_at);
    if (run->state == RUN_PARKED)
        json_add_time(json, "wakeAt", store_to_wall(run->blocked ? run->not_before : run->due_at));
    else
        cJSON_AddNullToObject(json, "wakeAt");
    if (run->finished_at)
        json_add_time(json, "endedAt", run->finished_at);
    else
        cJSON_AddNullToObject(json, "endedAt");
    json_add_integer(json, "pages", run->pages);
    json_add_integer(json, "items", run->items);
    cJSON_AddRawToObject(json, "kept", run->kept.length ? run->kept.data : "null");
    return json;
}
