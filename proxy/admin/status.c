/* /status: the facts behind the status page and `postern status`. */
#include <inttypes.h>

#include "proxy/admin/report.h"
#include "proxy/config/config.h"
#include "proxy/observe/tally.h"
#include "proxy/registry/tenants.h"
#include "proxy/runs/runs.h"

enum {
    SILENT_CALLERS = 3
};

/* Where other calls have ended lately, one or two callers may just be impatient. */
static bool is_silent(const struct connection_counters *counters, struct timeline_step recent)
{
    return counters->given_up >= (recent.calls ? SILENT_CALLERS : 1) &&
           loop_now() - counters->given_up_at < (span_ms)TIMELINE_STEPS * TIMELINE_STEP_MS;
}

static const char *health_of(const struct connection_state *state, struct timeline_step recent)
{
    if (state->circuit.state != CIRCUIT_CLOSED)
        return "down";
    if (limiter_paused_for(state->limiter))
        return "paused";
    if (is_silent(state->counters, recent))
        return "silent";
    if (recent.calls == 0)
        return "idle";
    return timeline_is_failing(&state->counters->timeline, loop_now()) ? "failing" : "healthy";
}

static void add_sum(cJSON *object, const char *name, const uint64_t *counts, size_t length)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += counts[i];
    json_add_integer(object, name, (int64_t)sum);
}

static void add_origin(cJSON *object, const struct url *url)
{
    SCOPED(buffer_release) struct buffer origin = {0};
    if (url->authority.length)
        buffer_format(&origin, "%s://%s", url->secure ? "https" : "http", url->authority.data);
    else
        buffer_append(&origin, SLICE("each tenant's own"));
    json_add_text(object, "origin", buffer_slice(&origin));
}

static cJSON *describe_circuit(const struct connection *connection)
{
    if (connection->settings->circuit.failures == 0)
        return cJSON_CreateNull();
    const struct circuit *circuit = &connection->state->circuit;
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "state", circuit_state_name(circuit->state));
    json_add_integer(object, "failures", circuit->failures);
    json_add_integer(object, "probeInMs", circuit_wait(circuit, loop_now()));
    return object;
}

/* An API's own words may be payload, so a status is explained in ours. */
static struct slice explain(const struct failure *failure, struct arena *arena)
{
    if (failure->detail.length)
        return buffer_slice(&failure->detail);
    if (failure->fault == FAULT_UNEXPECTED_STATUS && failure->status)
        return arena_format(arena, "The API answered %d", failure->status);
    if (failure->fault != FAULT_NONE)
        return slice_of(fault_kind(failure->fault)->title);
    if (failure->status == 401)
        return SLICE("The API does not accept the credentials");
    return failure->status == 429 ? SLICE("The API is throttling calls")
                                  : SLICE("The API answered with a server error");
}

static cJSON *describe_failure(const struct failure *failure)
{
    if (!failure->at)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    span_ms ago = loop_now() - failure->at;
    json_add_time(object, "at", wall_now() - ago);
    json_add_integer(object, "agoMs", ago);
    if (failure->fault != FAULT_NONE)
        cJSON_AddStringToObject(object, "outcome", fault_kind(failure->fault)->code);
    else
        json_add_integer(object, "outcome", failure->status);
    SCOPED(arena_release) struct arena arena = {0};
    json_add_text(object, "detail", explain(failure, &arena));
    return object;
}

static cJSON *describe_totals(const struct connection_counters *counters)
{
    cJSON *object = cJSON_CreateObject();
    add_sum(object, "calls", counters->calls, COUNT_OF(counters->calls));
    add_sum(object, "failures", &counters->calls[ENDING_401], ENDING_FAULT + 1 - ENDING_401);
    add_sum(object, "asks", counters->asks, COUNT_OF(counters->asks));
    add_sum(object, "repeats", counters->repeats, COUNT_OF(counters->repeats));
    return object;
}

static cJSON *describe_recent(struct timeline_step recent)
{
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "calls", recent.calls);
    json_add_integer(object, "failures", recent.failures);
    json_add_integer(object, "totalMs", recent.total_ms);
    return object;
}

/* [calls, failures, totalMs] for each finished step, oldest first. It is text at once, because a node for
 * each number would be most of the work. */
static cJSON *describe_timeline(const struct timeline *timeline, struct timeline_step recent)
{
    if (recent.calls == 0)
        return cJSON_CreateNull();
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_append(&text, SLICE("["));
    for (int age = TIMELINE_STEPS - 1; age > 0; age--) {
        struct timeline_step step = timeline_at(timeline, loop_now(), age);
        if (step.calls)
            buffer_format(&text, "[%" PRIu32 ",%" PRIu32 ",%" PRId64 "]", step.calls, step.failures,
                          step.total_ms);
        else
            buffer_append(&text, SLICE("[0,0,0]"));
        buffer_append(&text, age > 1 ? SLICE(",") : SLICE("]"));
    }
    return cJSON_CreateRaw(text.data);
}

static cJSON *describe_connection(const struct connection *connection, bool with_timeline)
{
    const struct connection_state *state = connection->state;
    struct timeline_step recent = timeline_total(&state->counters->timeline, loop_now(), TIMELINE_STEPS);
    struct limiter_statistics limiter = connection_asks(connection);

    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "name", connection->settings->name);
    add_origin(object, &connection->settings->base_url);
    json_add_text(object, "environment", connection->settings->environment->name);
    cJSON_AddStringToObject(object, "health", health_of(state, recent));
    cJSON_AddItemToObject(object, "circuit", describe_circuit(connection));
    cJSON_AddItemToObject(object, "lastFailure", describe_failure(&state->counters->last_failure));
    json_add_integer(object, "underWay", limiter.under_way);
    json_add_integer(object, "queued", limiter.queued);
    json_add_integer(object, "pausedMs", limiter_paused_for(state->limiter));
    cJSON_AddItemToObject(object, "total", describe_totals(state->counters));
    cJSON_AddItemToObject(object, "recent", describe_recent(recent));
    if (with_timeline)
        cJSON_AddItemToObject(object, "history", describe_timeline(&state->counters->timeline, recent));
    return object;
}

static cJSON *describe_window(const struct environment_state *state, const struct rate *rate)
{
    if (rate->limit == 0)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    struct window_use use = environment_use(state, rate);
    json_add_integer(object, "used", use.used);
    json_add_integer(object, "limit", rate->limit);
    json_add_integer(object, "ms", rate->ms);
    json_add_integer(object, "fullForMs", use.full_for_ms);
    return object;
}

static cJSON *describe_environment(const struct environment_settings *settings,
                                   const struct environment_state *state)
{
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "name", settings->name);
    cJSON_AddItemToObject(object, "window", describe_window(state, &settings->window));
    return object;
}

static cJSON *describe_pool(void)
{
    struct pool_statistics pool = upstream_statistics();
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "http1", pool.http1_open);
    json_add_integer(object, "http2", pool.http2_open);
    json_add_integer(object, "dials", (int64_t)pool.dials);
    return object;
}

static cJSON *describe_memory(void)
{
    cJSON *object = cJSON_CreateObject();
    json_add_integer(object, "bytes", (int64_t)budget.used);
    json_add_integer(object, "maxBytes", (int64_t)budget.limit);
    return object;
}

static const char *store_state(const struct runs_statistics *runs)
{
    if (!runs->healthy)
        return "unavailable";
    return runs->accepting ? "ok" : "full";
}

static cJSON *describe_runs(const struct runs_settings *settings)
{
    struct runs_statistics runs = runs_statistics();
    if (!runs.has_store)
        return cJSON_CreateNull();
    cJSON *object = cJSON_CreateObject();
    cJSON *states = cJSON_AddObjectToObject(object, "states");
    for (enum run_state state = RUN_QUEUED; state <= RUN_CANCELLED; state++)
        json_add_integer(states, run_state_name(state), runs.by_state[state]);
    json_add_integer(object, "oldestAgeMs", runs.oldest_age_ms);
    json_add_integer(object, "slotsUsed", runs.slots_used);
    json_add_integer(object, "slots", runs.slots);
    cJSON_AddStringToObject(object, "store", store_state(&runs));
    if (!runs.healthy)
        json_add_text(object, "storeDetail", slice_of(runs.cause));
    json_add_integer(object, "bytes", runs.bytes);
    json_add_integer(object, "maxBytes", settings->max_bytes);
    return object;
}

void report_status(const struct report *report, bool with_timeline, struct buffer *out)
{
    const struct registry *registry = report->registry;
    const struct settings *settings = registry->settings;

    SCOPED(json_release) cJSON *status = cJSON_CreateObject();
    cJSON_AddStringToObject(status, "version", POSTERN_VERSION);
    cJSON_AddBoolToObject(status, "ready", report->ready);
    cJSON_AddBoolToObject(status, "configStale", config_is_stale());
    json_add_time(status, "startedAt", report->started_at);
    json_add_integer(status, "uptimeMs", report->uptime_ms);
    if (with_timeline)
        json_add_integer(status, "stepMs", TIMELINE_STEP_MS);

    cJSON *connections = cJSON_AddArrayToObject(status, "connections");
    for (size_t i = 0; i < settings->connection_count; i++)
        cJSON_AddItemToArray(
            connections, describe_connection(registry_connection(settings->connections[i]), with_timeline));
    cJSON *environments = cJSON_AddArrayToObject(status, "environments");
    for (size_t i = 0; i < settings->environment_count; i++)
        cJSON_AddItemToArray(
            environments,
            describe_environment(settings->environments[i], registry_environment(settings->environments[i])));
    cJSON_AddItemToObject(status, "pool", describe_pool());
    cJSON_AddItemToObject(status, "memory", describe_memory());
    cJSON_AddItemToObject(status, "runs", describe_runs(&settings->runs));
    json_append_line(out, status);
}
