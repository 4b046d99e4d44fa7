#include "proxy/cli/openapi/objects.h"

#include "policy/runs/state.h"
#include "policy/runs/waiting.h"
#include "policy/settings/describe/describe.h"
#include "policy/status/problems.h"
#include "policy/value/fault.h"

#define TEXT_BY_NAME "{'type':'object','additionalProperties':" TEXT "}"
#define OUTCOME EITHER(NUMBER, NAMED("FaultCode"))
#define HISTORY LIST(LIST(OR_NULL(NUMBER)))
#define COUNTS_BY(name) "{'type':'object','propertyNames':" NAMED(name) ",'additionalProperties':" NUMBER "}"

/* A row with no `schema` begins an object, and those after it are its fields. */
static const struct row {
    const char *name;
    const char *schema;
    const char *about;
    bool may_be_missing;
} rows[] = {
    {"Run", NULL, "A call that Postern has stored, and delivers in the background."},
    {"id", TEXT},
    {"connection", TEXT},
    {"tenant", OR_NULL(TEXT)},
    {"function", OR_NULL(TEXT), "Its name, if it was called by name."},
    {"method", TEXT},
    {"path", TEXT, "Without the path of `baseUrl`, and without a query."},
    {"state", NAMED("RunState")},
    {"waitingFor", OR_NULL(NAMED("Wait")), "Why an unfinished run is not being sent."},
    {"attempts", NUMBER, "Asks over all rounds and pages, since it was handed over or replayed."},
    {"status", OR_NULL(NUMBER), "Of the last answer."},
    {"treatedAs", OR_NULL(NUMBER), "The status that a rule of `treat` gave that answer."},
    {"fault", OR_NULL(NAMED("FaultCode")), "What failed or parked it."},
    {"detail", TEXT, "The cause of `fault`.", true},
    {"outcomeUnknown", FLAG, "It is not done, and yet the API may have acted on it."},
    {"boundTo", TEXT, "The connection that may have acted on it, which it stays with.", true},
    {"idempotencyKey", TEXT},
    {"order", OR_NULL(TEXT), "Its order key."},
    {"createdAt", TIME},
    {"wakeAt", OR_NULL(TIME), "When a parked run is due."},
    {"endedAt", OR_NULL(TIME)},
    {"pages", NUMBER, "How many pages of a walk are saved."},
    {"items", NUMBER, "How many rows those hold."},
    {"kept", "{}", "The last value that a walk saw at `keep`, or null."},

    {"Runs", NULL, "Oldest first."},
    {"runs", LIST(NAMED("Run"))},
    {"next", OR_NULL(TEXT), "The `after` of the next list."},

    {"Ask", NULL, "One try at sending. It has a `status` or a `fault`."},
    {"number", NUMBER, "Its place in a run's life, from 1. Not in audit records.", true},
    {"connection", TEXT, "The one that was asked, if the call has a `fallback`.", true},
    {"start", TIME},
    {"durationMs", NUMBER},
    {"status", NUMBER, "The API's own.", true},
    {"treatedAs", NUMBER, NULL, true},
    {"fault", NAMED("FaultCode"), NULL, true},
    {"body", TEXT, "The first KiB of a failed answer, with credentials masked. Not in audit records.", true},

    {"Asks", NULL, "A run's last 50, oldest first."},
    {"asks", LIST(NAMED("Ask"))},

    {"Request", NULL, "As it was handed over, with credentials masked."},
    {"method", TEXT},
    {"target", TEXT, "What follows `baseUrl`."},
    {"headers", TEXT_BY_NAME},
    {"bodyBytes", NUMBER},

    {"Replayed"},
    {"replayed", NUMBER},
    {"skipped", NUMBER, "Unsafe runs that the API may have acted on."},
    {"Cancelled"},
    {"cancelled", NUMBER},
    {"Deleted"},
    {"deleted", NUMBER},

    {"Rekeyed", NULL, "How far the sealing has come. Ask again until it is `done`."},
    {"done", FLAG},
    {"key", TEXT, "The id of the key that seals."},
    {"at", TEXT, "What is being sealed."},
    {"rows", NUMBER},
    {"sealed", NUMBER},

    {"AuditRecord", NULL, "A call that was not delivered."},
    {"id", TEXT},
    {"at", TIME},
    {"connection", TEXT},
    {"tenant", TEXT, NULL, true},
    {"fallback", TEXT, "The connection where the call ended, if it fell back.", true},
    {"method", TEXT},
    {"path", TEXT},
    {"outcome", EITHER(OUTCOME, WORDS("'abandoned'"))},
    {"detail", TEXT, NULL, true},
    {"durationMs", NUMBER},
    {"traceId", TEXT, "Records that 0.1 stored have none.", true},
    {"idempotencyKey", TEXT},
    {"asks", LIST(NAMED("Ask"))},
    {"count", NUMBER, "How many calls of one second share this record.", true},

    {"Tenant", NULL, "It never shows a value."},
    {"id", TEXT},
    {"state", NAMED("TenantState")},
    {"detail", OR_NULL(TEXT), "Why it is suspended, or why its values do not fit."},
    {"origin", OR_NULL(TEXT)},
    {"createdAt", TIME},
    {"updatedAt", TIME},

    {"Tenants"},
    {"tenants", LIST(NAMED("Tenant"))},
    {"next", OR_NULL(TEXT), "The `after` of the next list."},

    {"Fault", NULL, "Postern's own response when it has no answer to give, as in RFC 9457."},
    {"type", TEXT},
    {"title", TEXT},
    {"status", NUMBER},
    {"detail", TEXT},
    {"code", NAMED("FaultCode")},
    {"connection", TEXT, NULL, true},
    {"tenant", TEXT, NULL, true},
    {"attempts", NUMBER, NULL, true},
    {"retryAt", TIME, NULL, true},
    {"upstreamStatus", NUMBER, NULL, true},
    {"upstreamBody", TEXT, "The first 4 KiB of the API's answer.", true},
    {"outcomeUnknown", FLAG, "The API, or the store, may have acted.", true},
    {"error", NAMED("SdkError")},

    {"SdkError", NULL, "The fault again, where SDKs look for one."},
    {"type", TEXT},
    {"code", NAMED("FaultCode")},
    {"message", TEXT},

    {"Status"},
    {"version", TEXT},
    {"ready", FLAG},
    {"configStale", FLAG, "The last reload failed."},
    {"startedAt", TIME},
    {"uptimeMs", NUMBER},
    {"now", TIME},
    {"headline", NAMED("Headline")},
    {"problemCount", NUMBER},
    {"problems", LIST(NAMED("Problem")), "The worst 100, worst first."},
    {"stepMs", NUMBER, "With `history`: the length of each of its steps.", true},
    {"stepAgeMs", NUMBER, "With `history`: how long ago the step in progress began.", true},
    {"history", HISTORY,
     "The steps of the last hour in which anything happened, oldest first: how many steps ago, calls, "
     "failed, refused, abandoned, throttled asks, and milliseconds at p50, p95 and p99.",
     true},
    {"connections", LIST(NAMED("ConnectionStatus"))},
    {"environments", LIST(NAMED("EnvironmentStatus"))},
    {"pool", NAMED("PoolStatus")},
    {"memory", NAMED("MemoryStatus")},
    {"runs", OR_NULL(NAMED("RunsStatus"))},

    {"Headline"},
    {"severity", NAMED("Severity"), "That of the worst problem, or `ok` if there is none."},
    {"text", TEXT},

    {"Problem"},
    {"key", TEXT, "It stays the same for as long as the problem lasts."},
    {"kind", NAMED("ProblemKind")},
    {"severity", NAMED("Severity")},
    {"subject", TEXT, "A connection, or empty for Postern itself."},
    {"title", TEXT},
    {"since", OR_NULL(TIME)},
    {"forMs", OR_NULL(NUMBER)},
    {"cause", TEXT},
    {"details", LIST(TEXT), "The first 20 errors of a failed reload."},
    {"nextTryInMs", OR_NULL(NUMBER)},
    {"advice", TEXT},
    {"command", OR_NULL(TEXT), "One that tells more."},

    {"ConnectionStatus"},
    {"name", TEXT},
    {"origin", TEXT},
    {"environment", TEXT},
    {"health", NAMED("Health")},
    {"since", OR_NULL(TIME), "When it came to that health, unless it is healthy or idle."},
    {"forMs", OR_NULL(NUMBER)},
    {"severity", NAMED("Severity"), "That of its worst problem."},
    {"circuit", OR_NULL(NAMED("CircuitStatus"))},
    {"lastFailure", OR_NULL(NAMED("Failure")), "The API's, even if a repeat made it good."},
    {"lastRefusal", OR_NULL(NAMED("Failure")), "Postern's own."},
    {"underWay", NUMBER},
    {"queued", NUMBER},
    {"pausedMs", NUMBER},
    {"total", NAMED("TotalCalls")},
    {"recent", NAMED("RecentCalls")},
    {"tenants", NAMED("TenantsStatus"), NULL, true},
    {"history", HISTORY, "As that of all connections.", true},

    {"TenantsStatus"},
    {"inUse", NUMBER, "At this replica."},
    {"troubled", NUMBER, "Down, silent or failing at this replica."},
    {"suspended", NUMBER},
    {"worst", LIST(NAMED("TenantStatus")), "Ten at most."},

    {"TenantStatus"},
    {"id", TEXT},
    {"health", NAMED("Health")},
    {"since", OR_NULL(TIME)},
    {"forMs", OR_NULL(NUMBER)},
    {"cause", TEXT},

    {"CircuitStatus"},
    {"state", TEXT},
    {"failures", NUMBER},
    {"probeInMs", NUMBER},

    {"Failure"},
    {"at", TIME},
    {"agoMs", NUMBER},
    {"outcome", OUTCOME},
    {"detail", TEXT},

    {"TotalCalls"},
    {"calls", NUMBER},
    {"failures", NUMBER},
    {"refused", NUMBER},
    {"asks", NUMBER},
    {"repeats", NUMBER},

    {"RecentCalls", NULL, "Of the last two minutes."},
    {"calls", NUMBER},
    {"failures", NUMBER},
    {"refused", NUMBER},
    {"abandoned", NUMBER, "These are not among `calls`."},
    {"throttled", NUMBER, "Asks after which a call waited as the API asked."},
    {"totalMs", NUMBER},
    {"p50Ms", OR_NULL(NUMBER)},
    {"p95Ms", OR_NULL(NUMBER)},
    {"p99Ms", OR_NULL(NUMBER)},

    {"EnvironmentStatus"},
    {"name", TEXT},
    {"window", OR_NULL(NAMED("WindowStatus"))},

    {"WindowStatus"},
    {"used", NUMBER},
    {"limit", NUMBER},
    {"ms", NUMBER},
    {"fullForMs", NUMBER},

    {"PoolStatus"},
    {"http1", NUMBER},
    {"http2", NUMBER},
    {"dials", NUMBER},

    {"MemoryStatus"},
    {"bytes", NUMBER},
    {"maxBytes", NUMBER},

    {"RunsStatus"},
    {"states", COUNTS_BY("RunState")},
    {"oldestAgeMs", NUMBER},
    {"slotsUsed", NUMBER},
    {"slots", NUMBER},
    {"store", WORDS("'ok','full','unavailable'")},
    {"storeDetail", TEXT, "Why it is unavailable.", true},
    {"bytes", NUMBER},
    {"maxBytes", NUMBER},
    {"stale", FLAG, "The store cannot be read, so these figures are from before that."},
    {"countedAgoMs", OR_NULL(NUMBER), "The age of `backlogs` and `failed`."},
    {"backlogs", LIST(NAMED("Backlog")), "The 100 largest."},
    {"failed", LIST(NAMED("FailedRuns")), "The 100 connections that have most."},

    {"Backlog", NULL, "A connection's unfinished runs."},
    {"connection", TEXT},
    {"removed", FLAG, "It has left the configuration."},
    {"waiting", NUMBER, "Those that are neither `running` nor `delayed`."},
    {"running", NUMBER},
    {"delayed", NUMBER, "By Postern-Not-Before."},
    {"waitingFor", OR_NULL(NAMED("Wait")), "The main reason."},
    {"cause", TEXT},
    {"reasons", COUNTS_BY("Wait")},
    {"nextTryInMs", OR_NULL(NUMBER)},
    {"oldestAgeMs", OR_NULL(NUMBER)},
    {"trend", OR_NULL(WORDS("'draining','growing','steady','stalled'"))},
    {"perMinute", NUMBER, "The change of `waiting`."},
    {"emptyInMs", OR_NULL(NUMBER), "An estimate, while it is draining."},

    {"FailedRuns"},
    {"connection", TEXT},
    {"removed", FLAG},
    {"count", NUMBER},
    {"firstAgoMs", OR_NULL(NUMBER)},
    {"lastAgoMs", OR_NULL(NUMBER)},
    {"causes", LIST(NAMED("FailureCount")), "Eight at most, the commonest first."},
    {"command", TEXT, "The one that lists them."},

    {"FailureCount"},
    {"outcome", OUTCOME},
    {"count", NUMBER},
};

static void add_objects(cJSON *schemas)
{
    cJSON *object = NULL;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        cJSON *schema = schema_fragment(
            "%s", row->schema ? row->schema : "{'type':'object','required':[],'properties':{}}");
        if (row->about)
            cJSON_AddStringToObject(schema, "description", row->about);
        cJSON_AddItemToObject(row->schema ? cJSON_GetObjectItem(object, "properties") : schemas, row->name,
                              schema);
        if (!row->schema)
            object = schema;
        else if (!row->may_be_missing)
            cJSON_AddItemToArray(cJSON_GetObjectItem(object, "required"), cJSON_CreateString(row->name));
    }
}

/* Returns the list for add_word(). */
static cJSON *add_choice(cJSON *schemas, const char *name)
{
    cJSON *schema = schema_fragment(TEXT);
    cJSON_AddItemToObject(schemas, name, schema);
    return cJSON_AddArrayToObject(schema, "oneOf");
}

static void add_word(cJSON *choice, const char *word, const char *about)
{
    cJSON *schema = schema_fragment("{'const':'%s'}", word);
    if (about)
        cJSON_AddStringToObject(schema, "description", about);
    cJSON_AddItemToArray(choice, schema);
}

static void add_verdicts(cJSON *schemas)
{
    cJSON *healths = add_choice(schemas, "Health");
    for (enum health health = HEALTH_SUSPENDED; health <= HEALTH_IDLE; health++)
        add_word(healths, health_name(health), NULL);
    cJSON *severities = add_choice(schemas, "Severity");
    for (enum severity severity = SEVERITY_OK; severity <= SEVERITY_CRITICAL; severity++)
        add_word(severities, severity_name(severity), NULL);
    cJSON *kinds = add_choice(schemas, "ProblemKind");
    for (enum problem_kind kind = PROBLEM_STORE; kind <= PROBLEM_STOPPING; kind++)
        add_word(kinds, problem_kind_name(kind), NULL);
}

cJSON *openapi_schemas(void)
{
    SCOPED(arena_release) struct arena arena = {0};
    cJSON *schemas = schema_fragment("{'TenantState':" WORDS(
        "'active','suspended'") ",'TenantValues':{'type':'object',"
                                "'additionalProperties':" EITHER(TEXT, LIST(TEXT)) "}}");
    add_objects(schemas);
    add_verdicts(schemas);
    cJSON *states = add_choice(schemas, "RunState");
    for (enum run_state state = RUN_QUEUED; state <= RUN_CANCELLED; state++)
        add_word(states, run_state_name(state), NULL);
    cJSON *waits = add_choice(schemas, "Wait");
    for (enum run_wait wait = WAIT_NONE + 1; run_wait_name(wait); wait++)
        add_word(waits, run_wait_name(wait), run_wait_sentence(run_wait_name(wait)));
    cJSON *codes = add_choice(schemas, "FaultCode");
    for (int code = FAULT_NONE + 1; code < FAULT_CODES; code++) {
        const struct fault_kind *kind = fault_kind((enum fault_code)code);
        add_word(codes, kind->code, arena_format(&arena, "%s (%d).", kind->title, kind->status).data);
    }
    return schemas;
}
