#include "proxy/cli/openapi/operations.h"

#include <stdlib.h>

#include "proxy/cli/openapi/objects.h"

#define JSON(name) "application/json", NAMED(name)
#define LINES "application/x-ndjson"
#define ANYTHING "*/*"
#define PLAIN "text/plain"

#define CALL_RESPONSES                                                                                    \
    {                                                                                                     \
        {"202", "The run is synced to disk. A caller that waits may get an API's own 202.", JSON("Run")}, \
            {"default", "The API's answer, a walk's rows, or a fault, which has `Postern-Fault`.",        \
             ANYTHING},                                                                                   \
    }
#define CALL_HEADERS \
    "Prefer, Idempotency-Key, Postern-Tenant, Postern-Order, Postern-Not-Before, Postern-Timeout-Ms"

static const struct operation_text operations[] = {
    {"/{connection}/{path}", "call", "Call an API, or hand the call over as a run", CALL_RESPONSES,
     CALL_HEADERS},
    {"/_fn/{function}", "function",
     "Call a function, with its parameters in the query, or hand that over as a run", CALL_RESPONSES,
     CALL_HEADERS},

    {"GET /_runs", "listRuns", "List or find runs", {{"200", "Some runs.", JSON("Runs")}}},
    {"DELETE /_runs",
     "deleteRuns",
     "Delete the runs in a finished `state`",
     {{"200", "How many.", JSON("Deleted")}}},
    {"POST /_runs/replay",
     "replayRuns",
     "Queue failed runs afresh",
     {{"200", "How many.", JSON("Replayed")}}},
    {"POST /_runs/cancel",
     "cancelRuns",
     "Cancel the unfinished runs of a `connection`",
     {{"200", "How many.", JSON("Cancelled")}}},
    {"POST /_runs/rekey",
     "rekeyStore",
     "Seal more of the store with the first `storeKey`",
     {{"200", "How far that has come.", JSON("Rekeyed")}}},
    {"GET /_runs/{id}",
     "getRun",
     "Show a run, or wait for its end",
     {{"200", "The run.", JSON("Run")}},
     "Prefer"},
    {"DELETE /_runs/{id}",
     "removeRun",
     "Cancel an unfinished run, or delete a finished one",
     {{"200", "It is cancelled.", JSON("Run")}, {"204", "It is deleted."}}},
    {"POST /_runs/{id}/replay",
     "replayRun",
     "Queue a run afresh, with the same idempotency key",
     {{"202", "It is queued.", JSON("Run")}}},
    {"GET /_runs/{id}/response",
     "getRunResponse",
     "Get the API's last answer",
     {{"default", "The answer with its own status and headers, or a fault, which has `Postern-Fault`.",
       ANYTHING}}},
    {"GET /_runs/{id}/items", "getRunItems", "Get a walk's rows", {{"200", "One row on each line.", LINES}}},
    {"GET /_runs/{id}/asks", "getRunAsks", "List a run's asks", {{"200", "The asks.", JSON("Asks")}}},
    {"GET /_runs/{id}/request",
     "getRunRequest",
     "Show a run's request",
     {{"200", "The request.", JSON("Request")}}},
    {"GET /_runs/{id}/request/body",
     "getRunRequestBody",
     "Get the body of a run's request",
     {{"200", "Its bytes, with the request's `Content-Type`.", ANYTHING}}},

    {"GET /_audit",
     "listAuditRecords",
     "List the calls that were not delivered",
     {{"200", "One record on each line, newest first.", LINES, NAMED("AuditRecord")}}},

    {"GET /_tenants/{connection}",
     "listTenants",
     "List tenants",
     {{"200", "Some tenants.", JSON("Tenants")}}},
    {"GET /_tenants/{connection}/{id}",
     "getTenant",
     "Show a tenant",
     {{"200", "The tenant.", JSON("Tenant")}}},
    {"PUT /_tenants/{connection}/{id}",
     "putTenant",
     "Add or replace a tenant",
     {{"200", "It is replaced.", JSON("Tenant")}, {"201", "It is added.", JSON("Tenant")}},
     .request = NAMED("TenantValues")},
    {"PATCH /_tenants/{connection}/{id}",
     "patchTenant",
     "Change some of a tenant's values",
     {{"200", "It is changed.", JSON("Tenant")}},
     .request = NAMED("TenantValues")},
    {"DELETE /_tenants/{connection}/{id}",
     "deleteTenant",
     "Erase a tenant, with its tokens, runs and audit records",
     {{"204", "It is erased."}}},

    {"GET /", "getStatusPage", "Show the status page", {{"200", "The page.", "text/html"}}},
    {"GET /healthz", "getHealth", "Check that Postern is alive", {{"200", "It is.", PLAIN}}},
    {"GET /readyz",
     "getReadiness",
     "Check that Postern takes calls",
     {{"200", "It does.", PLAIN}, {"503", "It is starting or stopping.", PLAIN}}},
    {"GET /metrics", "getMetrics", "Get the metrics", {{"200", "In Prometheus's text format.", PLAIN}}},
    {"GET /status",
     "getStatus",
     "Get the facts behind the status page",
     {{"200", "The facts.", JSON("Status")}}},
};

#define COUNT_FROM(least) "{'type':'integer','minimum':" #least "}"

/* The first that fits is taken. */
static const struct parameter_text parameters[] = {
    {"id", TEXT, "The tenant's id.", "/_tenants"},
    {"state", NAMED("TenantState"), "Only those in this state.", "/_tenants"},
    {"after", COUNT_FROM(0), "Skip this many rows.", "/_runs/{id}/items"},
    {"limit", COUNT_FROM(0), "At most this many rows.", "/_runs/{id}/items"},

    {"id", TEXT, "The run's id."},
    {"connection", TEXT, "A connection's name."},
    {"function", TEXT, "A function's name."},
    {"path", TEXT, "What follows `baseUrl`. It may hold slashes, and be followed by any query."},
    {"tenant", TEXT, "Only this tenant's."},
    {"state", NAMED("RunState"), "Only those in this state."},
    {"idempotencyKey", TEXT, "Only those with this idempotency key."},
    {"order", TEXT, "Only those with this order key."},
    {"after", TEXT, "The `next` of the list before."},
    {"limit", COUNT_FROM(1), "At most this many; 100 by default."},
    {"since", TEXT, "RFC 3339, or milliseconds since 1970."},
    {"only", WORDS("'finished','unfinished'"), "A run of the other kind gets `run_conflict`."},
    {"partial", FLAG, "What is kept so far will do."},
    {"unsafe", FLAG, "Also those that the API may have acted on."},
    {"done", FLAG, "Even if it is done."},
    {"key", TEXT, "Refuse unless the key that seals has this id."},
    {"history", TEXT, "Adds the last hour: in all, for 24 connections, and for the one that it names."},

    {"Prefer", TEXT, "`wait=N` waits up to N seconds for the run's end.", "/_runs"},
    {"Prefer", TEXT,
     "`respond-async` makes it a run. With `wait=N` too, its answer is awaited for N seconds."},
    {"Idempotency-Key", TEXT, "Goes to the API with every ask, and names the run."},
    {"Postern-Tenant", TEXT, "The tenant that the call is for."},
    {"Postern-Order", TEXT, "A run starts once the earlier ones with this key have ended."},
    {"Postern-Not-Before", TEXT, "A run is parked until then: RFC 3339, or seconds from now."},
    {"Postern-Timeout-Ms", COUNT_FROM(1), "How long the caller waits for an answer."},
};

const struct operation_text *operation_text(struct slice route)
{
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (slice_equals(route, slice_of(operations[i].route)))
            return &operations[i];
    assert(!"every route has a row in operations[]");
    abort();
}

const struct parameter_text *parameter_text(struct slice name, struct slice path)
{
    for (size_t i = 0; i < COUNT_OF(parameters); i++)
        if (slice_equals(name, slice_of(parameters[i].name)) &&
            slice_starts_with(path, slice_of(parameters[i].under)))
            return &parameters[i];
    assert(!"every parameter has a row in parameters[]");
    abort();
}
