/* Which metrics there are. docs/operating.md lists them, and a test compares the two. */
#include "proxy/admin/exposition.h"
#include "proxy/admin/report.h"
#include "proxy/config/config.h"
#include "proxy/io/log.h"
#include "proxy/io/spool.h"
#include "proxy/observe/exporter.h"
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

static void write_calls(const struct family *family, const struct finding *finding)
{
    for (size_t i = 0; i < ENDINGS; i++)
        family_sample(family, LABEL("outcome", endings[i]), finding->tally->calls[i]);
}

static void write_asks(const struct family *family, const struct finding *finding)
{
    for (size_t i = 0; i < COUNT_OF(finding->tally->asks); i++)
        family_sample(family, LABEL("outcome", endings[i]), finding->tally->asks[i]);
}

static void write_repeats(const struct family *family, const struct finding *finding)
{
    for (size_t i = 0; i < REPEAT_REASON_COUNT; i++)
        family_sample(family, LABEL("reason", reasons[i]), finding->tally->repeats[i]);
}

/* Most codes never happen, so each appears when it first does. */
static void write_codes(const struct family *family, const uint64_t counts[FAULT_CODES])
{
    for (int code = FAULT_NONE + 1; code < FAULT_CODES; code++)
        if (counts[code])
            family_sample(family, LABEL("code", slice_of(fault_kind((enum fault_code)code)->code)),
                          counts[code]);
}

static void write_faults(const struct family *family, const struct finding *finding)
{
    write_codes(family, finding->tally->faults);
}

static void write_call_latency(const struct family *family, const struct finding *finding)
{
    family_histogram(family, &finding->tally->call_latency);
}

static void write_ask_latency(const struct family *family, const struct finding *finding)
{
    family_histogram(family, &finding->tally->ask_latency);
}

static void write_circuit(const struct family *family, const struct finding *finding)
{
    for (enum circuit_state state = CIRCUIT_CLOSED; state <= CIRCUIT_PROBING; state++)
        family_sample(family, LABEL("state", slice_of(circuit_state_name(state))),
                      finding->connection->state->circuit.state == state);
}

static void write_under_way(const struct family *family, const struct finding *finding)
{
    family_sample(family, NO_LABEL, (uint64_t)finding->asks.under_way);
}

static void write_queued(const struct family *family, const struct finding *finding)
{
    family_sample(family, NO_LABEL, (uint64_t)finding->asks.queued);
}

static void write_pause(const struct family *family, const struct finding *finding)
{
    if (finding->connection->settings->pause_scope == PAUSE_CONNECTION)
        family_sample_seconds(family, limiter_paused_for(finding->connection->state->limiter));
}

static void write_token_fetches(const struct family *family, const struct finding *finding)
{
    if (!auth_fetches_token(&finding->connection->settings->auth))
        return;
    family_sample(family, LABEL("result", SLICE("ok")), finding->tally->tokens_fetched);
    family_sample(family, LABEL("result", SLICE("failed")), finding->tally->tokens_failed);
}

static void write_failed(const struct family *family, const struct finding *finding)
{
    family_sample(family, NO_LABEL, finding->tally->failed);
}

static void write_refused(const struct family *family, const struct finding *finding)
{
    family_sample(family, NO_LABEL, finding->tally->refused);
}

static void write_health(const struct family *family, const struct finding *finding)
{
    family_sample(family, LABEL("health", slice_of(health_name(finding->condition.health))), 1);
}

static void write_suspended_tenants(const struct family *family, const struct finding *finding)
{
    if (finding->tenants)
        family_sample(family, NO_LABEL, (uint64_t)finding->tenants->suspended);
}

static void write_troubled_tenants(const struct family *family, const struct finding *finding)
{
    if (finding->tenants)
        family_sample(family, NO_LABEL, (uint64_t)finding->tenants->troubled);
}

static const struct {
    const char *type;
    const char *name;
    const char *help;
    void (*write)(const struct family *family, const struct finding *finding);
} connection_metrics[] = {
    {"counter", "calls_total", "Calls, runs and pages that ended, by outcome.", write_calls},
    {"counter", "calls_failed_total", "Calls that failed by the API's doing.", write_failed},
    {"counter", "calls_refused_total", "Calls that Postern itself turned away.", write_refused},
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
    {"gauge", "connection_health", "Always 1; the label holds the connection's health.", write_health},
    {"gauge", "tenants_suspended", "Tenants whose calls are refused.", write_suspended_tenants},
    {"gauge", "tenants_troubled", "Tenants that are down, silent or failing.", write_troubled_tenants},
};

static void write_connections(struct buffer *out, const struct findings *findings)
{
    for (size_t m = 0; m < COUNT_OF(connection_metrics); m++) {
        struct family family = family_begin(out, connection_metrics[m].type, connection_metrics[m].name,
                                            connection_metrics[m].help);
        for (size_t i = 0; i < findings->settings->connection_count; i++) {
            family.subject = LABEL("connection", findings->settings->connections[i]->name);
            connection_metrics[m].write(&family, &findings->connections[i]);
        }
    }
}

static void write_waiting_runs(const struct family *family, const struct run_counts *runs)
{
    for (enum run_wait wait = WAIT_NONE + 1; (int)wait < RUN_WAIT_COUNT; wait++)
        if (runs->by_wait[wait].count)
            family_sample(family, LABEL("reason", slice_of(run_wait_name(wait))),
                          (uint64_t)runs->by_wait[wait].count);
}

static void write_backlog_age(const struct family *family, const struct run_counts *runs)
{
    if (runs->waiting.count && runs->waiting.oldest_at != UNKNOWN_TIME)
        family_sample_seconds(family, loop_now() - runs->waiting.oldest_at);
}

static void write_failed_runs(const struct family *family, const struct run_counts *runs)
{
    if (runs->failed)
        family_sample(family, NO_LABEL, (uint64_t)runs->failed);
}

static void write_census(struct buffer *out, const struct census *census)
{
    static const struct {
        const char *name;
        const char *help;
        void (*write)(const struct family *family, const struct run_counts *runs);
    } gauges[] = {
        {"backlog_runs", "Runs that wait, by the reason. Delayed runs are left out.", write_waiting_runs},
        {"backlog_age_seconds", "The age of the oldest of those.", write_backlog_age},
        {"failed_runs", "Runs that have failed, and wait for an operator.", write_failed_runs},
    };
    for (size_t i = 0; i < COUNT_OF(gauges); i++) {
        struct family family = family_begin(out, "gauge", gauges[i].name, gauges[i].help);
        MAP_FOREACH (entry, &census->entries, struct census_entry, by_name) {
            family.subject = LABEL("connection", entry->name);
            gauges[i].write(&family, &entry->runs);
        }
    }
}

static void write_problems(struct buffer *out, const struct problems *problems)
{
    struct family family = family_begin(out, "gauge", "problem_severity",
                                        "Each problem in /status: 1 is a notice, 2 a warning, 3 critical.");
    for (size_t i = 0; i < problems->count; i++) {
        const struct problem *problem = &problems->items[i];
        family.subject = problem->subject.length ? LABEL("connection", problem->subject) : NO_LABEL;
        family_sample(&family, LABEL("kind", slice_of(problem_kind_name(problem->kind))), problem->severity);
    }
}

static void write_windows(struct buffer *out, const struct settings *settings)
{
    const struct environment_settings *const *environments = settings->environments;
    size_t count = settings->environment_count;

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

static void write_runs(struct buffer *out, const struct findings *findings)
{
    struct runs_statistics runs = findings->runs;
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
    write_gauge(out, "store_limit_bytes", "The setting runs.maxBytes.", findings->settings->runs.max_bytes);
    write_counter(out, "audit_dropped_total", "Audit records that the store did not take.",
                  store_audit_dropped().count);
    write_census(out, findings->census);
}

static void write_process(struct buffer *out, const struct report *report)
{
    struct family build = family_begin(out, "gauge", "build_info", "Always 1; the label holds the version.");
    family_sample(&build, LABEL("version", SLICE(POSTERN_VERSION)), 1);
    write_seconds(out, "start_time_seconds", "When Postern started, since the Unix epoch.",
                  report->started_at);
    write_gauge(out, "ready", "1 while /readyz answers 200.", report->ready);
    write_gauge(out, "config_stale", "1 from a failed reload until the next good one.",
                config_troubles()->errors.since != 0);
    write_gauge(out, "restart_needed", "1 while changed settings wait for a restart.",
                config_troubles()->restart_keys.since != 0);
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
    write_problems(out, &report->findings.problems);
    write_connections(out, &report->findings);
    write_windows(out, report->findings.settings);
    write_gauge(out, "limits_unshared",
                "Windows and paces under local limits, as the database is away or slow.", allowances_alone());
    write_pool(out);
    write_memory(out);
    write_runs(out, &report->findings);
}
