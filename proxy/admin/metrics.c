/* Which metrics there are. docs/operating.md lists them, and a test compares the two. */
#include "proxy/admin/exposition.h"
#include "proxy/admin/report.h"
#include "proxy/config/config.h"
#include "proxy/io/log.h"
#include "proxy/io/spool.h"
#include "proxy/observe/exporter.h"
#include "proxy/registry/tenants.h"
#include "proxy/runs/runs.h"
#include "proxy/share/allowance.h"
#include "proxy/store/runs/audit.h"

static const struct slice endings[ENDINGS] = {
    [ENDING_2XX] = SLICE_INIT("2xx"),     [ENDING_3XX] = SLICE_INIT("3xx"),
    [ENDING_4XX] = SLICE_INIT("4xx"),     [ENDING_401] = SLICE_INIT("401"),
    [ENDING_429] = SLICE_INIT("429"),     [ENDING_5XX] = SLICE_INIT("5xx"),
    [ENDING_FAULT] = SLICE_INIT("fault"), [ENDING_ABANDONED] = SLICE_INIT("abandoned"),
};

static const struct slice reasons[REPEAT_REASON_COUNT] = {
#define AS_SLICE(name, text) SLICE_INIT(text),
    REPEAT_REASONS(AS_SLICE)
#undef AS_SLICE
};

static void write_calls(const struct family *family, const struct connection *connection)
{
    for (size_t i = 0; i < ENDINGS; i++)
        family_sample(family, LABEL("outcome", endings[i]), connection->state->counters->calls[i]);
}

static void write_asks(const struct family *family, const struct connection *connection)
{
    const struct connection_counters *counters = connection->state->counters;
    for (size_t i = 0; i < COUNT_OF(counters->asks); i++)
        family_sample(family, LABEL("outcome", endings[i]), counters->asks[i]);
}

static void write_repeats(const struct family *family, const struct connection *connection)
{
    for (size_t i = 0; i < REPEAT_REASON_COUNT; i++)
        family_sample(family, LABEL("reason", reasons[i]), connection->state->counters->repeats[i]);
}

/* Most codes never happen, so each appears when it first does. */
static void write_codes(const struct family *family, const uint64_t counts[FAULT_CODES])
{
    for (int code = FAULT_NONE + 1; code < FAULT_CODES; code++)
        if (counts[code])
            family_sample(family, LABEL("code", slice_of(fault_kind((enum fault_code)code)->code)),
                          counts[code]);
}

static void write_faults(const struct family *family, const struct connection *connection)
{
    write_codes(family, connection->state->counters->faults);
}

static void write_call_latency(const struct family *family, const struct connection *connection)
{
    family_histogram(family, &connection->state->counters->call_latency);
}

static void write_ask_latency(const struct family *family, const struct connection *connection)
{
    family_histogram(family, &connection->state->counters->ask_latency);
}

static void write_circuit(const struct family *family, const struct connection *connection)
{
    for (enum circuit_state state = CIRCUIT_CLOSED; state <= CIRCUIT_PROBING; state++)
        family_sample(family, LABEL("state", slice_of(circuit_state_name(state))),
                      connection->state->circuit.state == state);
}

static void write_under_way(const struct family *family, const struct connection *connection)
{
    family_sample(family, NO_LABEL, (uint64_t)connection_asks(connection).under_way);
}

static void write_queued(const struct family *family, const struct connection *connection)
{
    family_sample(family, NO_LABEL, (uint64_t)connection_asks(connection).queued);
}

static void write_pause(const struct family *family, const struct connection *connection)
{
    if (connection->settings->pause_scope == PAUSE_CONNECTION)
        family_sample_seconds(family, limiter_paused_for(connection->state->limiter));
}

static void write_token_fetches(const struct family *family, const struct connection *connection)
{
    if (!auth_fetches_token(&connection->settings->auth))
        return;
    family_sample(family, LABEL("result", SLICE("ok")), connection->state->counters->tokens_fetched);
    family_sample(family, LABEL("result", SLICE("failed")), connection->state->counters->tokens_failed);
}

static const struct {
    const char *type;
    const char *name;
    const char *help;
    void (*write)(const struct family *family, const struct connection *connection);
} connection_metrics[] = {
    {"counter", "calls_total", "Calls, runs and pages that ended, by outcome.", write_calls},
    {"counter", "asks_total", "Tries at sending a call to the API, by outcome.", write_asks},
    {"counter", "repeats_total", "Further asks after a failed one, by reason.", write_repeats},
    {"counter", "faults_total", "Calls that ended in a fault, by its code.", write_faults},
    {"histogram", "call_duration_seconds", "How long calls took, waits and repeats included.",
     write_call_latency},
    {"histogram", "ask_duration_seconds", "How long asks took until an answer began.", write_ask_latency},
    {"gauge", "circuit_state", "1 for the state that the circuit is in.", write_circuit},
    {"gauge", "asks_under_way", "Asks that count against maxConnections.", write_under_way},
    {"gauge", "asks_queued", "Asks held back by maxConnections, pace or a pause.", write_queued},
    {"gauge", "paused_seconds", "How much longer the whole connection is paused.", write_pause},
    {"counter", "token_fetches_total", "Requests to the token issuer, by result.", write_token_fetches},
};

static void write_connections(struct buffer *out, const struct registry *registry)
{
    for (size_t m = 0; m < COUNT_OF(connection_metrics); m++) {
        struct family family = family_begin(out, connection_metrics[m].type, connection_metrics[m].name,
                                            connection_metrics[m].help);
        for (size_t i = 0; i < registry->settings->connection_count; i++) {
            const struct connection *connection = registry_connection(registry->settings->connections[i]);
            family.subject = LABEL("connection", connection->settings->name);
            connection_metrics[m].write(&family, connection);
        }
    }
}

static void write_windows(struct buffer *out, const struct registry *registry)
{
    const struct environment_settings *const *environments = registry->settings->environments;
    size_t count = registry->settings->environment_count;

    struct family used =
        family_begin(out, "gauge", "window_used", "Calls admitted by the window that is open.");
    for (size_t i = 0; i < count; i++)
        if (environments[i]->window.limit)
            family_sample(
                &used, LABEL("environment", environments[i]->name),
                (uint64_t)environment_use(registry_environment(environments[i]), &environments[i]->window)
                    .used);

    struct family limit = family_begin(out, "gauge", "window_limit", "The most calls that a window admits.");
    for (size_t i = 0; i < count; i++)
        if (environments[i]->window.limit)
            family_sample(&limit, LABEL("environment", environments[i]->name),
                          (uint64_t)environments[i]->window.limit);
}

static void write_gauge(struct buffer *out, const char *name, const char *help, int64_t value)
{
    struct family family = family_begin(out, "gauge", name, help);
    family_sample(&family, NO_LABEL, (uint64_t)GREATER(value, 0));
}

static void write_seconds(struct buffer *out, const char *name, const char *help, span_ms value)
{
    struct family family = family_begin(out, "gauge", name, help);
    family_sample_seconds(&family, value);
}

static void write_counter(struct buffer *out, const char *name, const char *help, uint64_t value)
{
    struct family family = family_begin(out, "counter", name, help);
    family_sample(&family, NO_LABEL, value);
}

static void write_pool(struct buffer *out)
{
    struct pool_statistics pool = upstream_statistics();
    struct family open = family_begin(out, "gauge", "pool_connections", "Open connections to APIs.");
    family_sample(&open, LABEL("protocol", SLICE("http1")), (uint64_t)pool.http1_open);
    family_sample(&open, LABEL("protocol", SLICE("http2")), (uint64_t)pool.http2_open);
    write_counter(out, "pool_dials_total", "Connections to APIs that were dialled.", pool.dials);
}

static void write_memory(struct buffer *out)
{
    write_gauge(out, "memory_used_bytes", "What counts against limits.memoryBytes.", (int64_t)budget.used);
    write_gauge(out, "memory_limit_bytes", "The limits.memoryBytes that is in force.", (int64_t)budget.limit);
    write_gauge(out, "spool_used_bytes", "What counts against limits.spoolBytes.", spool_used());
}

static void write_runs(struct buffer *out, const struct runs_settings *settings)
{
    struct runs_statistics runs = runs_statistics();
    if (!runs.has_store)
        return;
    struct family states = family_begin(out, "gauge", "runs", "Runs in the store, by state.");
    for (enum run_state state = RUN_QUEUED; state <= RUN_CANCELLED; state++)
        family_sample(&states, LABEL("state", slice_of(run_state_name(state))),
                      (uint64_t)runs.by_state[state]);
    write_seconds(out, "runs_oldest_age_seconds", "The age of the oldest unfinished run.",
                  runs.oldest_age_ms);
    write_gauge(out, "run_slots_used", "Runs that hold a slot.", runs.slots_used);
    write_gauge(out, "run_slots", "The setting runs.slots.", runs.slots);
    write_gauge(out, "store_up", "1 if the last write to the store went through.", runs.healthy);
    write_gauge(out, "store_accepting", "1 if new runs are accepted.", runs.accepting);
    write_gauge(out, "store_used_bytes", "What counts against runs.maxBytes.", runs.bytes);
    write_gauge(out, "store_limit_bytes", "The setting runs.maxBytes.", settings->max_bytes);
    write_counter(out, "audit_dropped_total", "Audit records that the store did not take.",
                  store_audit_dropped());
}

static void write_process(struct buffer *out, const struct report *report)
{
    struct family build = family_begin(out, "gauge", "build_info", "Always 1; the label holds the version.");
    family_sample(&build, LABEL("version", SLICE(POSTERN_VERSION)), 1);
    write_seconds(out, "start_time_seconds", "When Postern started, since the Unix epoch.",
                  report->started_at);
    write_gauge(out, "ready", "1 while /readyz answers 200.", report->ready);
    write_gauge(out, "config_stale", "1 from a failed reload until the next good one.", config_is_stale());
    write_counter(out, "log_dropped_lines_total", "Lines that the log's reader did not take.",
                  log_dropped_lines());
    write_counter(out, "spans_exported_total", "Spans that the collector accepted.",
                  exporter_statistics().exported);
    write_counter(out, "spans_dropped_total", "Spans that the collector did not take.",
                  exporter_statistics().dropped);

    struct family refusals =
        family_begin(out, "counter", "refusals_total", "Faults for requests that never became calls.");
    write_codes(&refusals, refusals_counted());
}

void report_metrics(const struct report *report, struct buffer *out)
{
    write_process(out, report);
    write_connections(out, report->registry);
    write_windows(out, report->registry);
    write_gauge(out, "limits_unshared",
                "Windows and paces under local limits, as the database is away or slow.", allowances_alone());
    write_pool(out);
    write_memory(out);
    write_runs(out, &report->registry->settings->runs);
}
