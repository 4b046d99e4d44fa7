/* /status: what the status page and `postern status` show. It holds up the loop, and may tell of thousands of
 * connections, so it is written without a tree. */
#include <stdlib.h>

#include "policy/status/failure.h"
#include "proxy/admin/report.h"

enum {
    LISTED = 100, /* problems, backlogs, and connections with failed runs */
    PLOTTED_CONNECTIONS = 24,
    DETAIL_LINES = 20,
};

/* ---- Values ---- */

static void open_object(struct buffer *out, const char *name)
{
    json_write_raw(out, name, SLICE("{"));
}

static void close_object(struct buffer *out)
{
    buffer_append(out, SLICE("}"));
}

static void open_array(struct buffer *out, const char *name)
{
    json_write_raw(out, name, SLICE("["));
}

static void close_array(struct buffer *out)
{
    buffer_append(out, SLICE("]"));
}

static void write_null(struct buffer *out, const char *name)
{
    json_write_raw(out, name, SLICE("null"));
}

static void write_bool(struct buffer *out, const char *name, bool value)
{
    json_write_raw(out, name, value ? SLICE("true") : SLICE("false"));
}

/* NULL gives null. */
static void write_word(struct buffer *out, const char *name, const char *word)
{
    if (word)
        json_write_text(out, name, slice_of(word));
    else
        write_null(out, name);
}

static void write_if(struct buffer *out, const char *name, bool is_known, int64_t number)
{
    if (is_known)
        json_write_integer(out, name, GREATER(number, 0));
    else
        write_null(out, name);
}

static void write_ago(struct buffer *out, const char *name, mono_ms at)
{
    write_if(out, name, at != UNKNOWN_TIME, at == UNKNOWN_TIME ? 0 : loop_now() - at);
}

static void write_next_try(struct buffer *out, mono_ms at)
{
    write_if(out, "nextTryInMs", at != UNKNOWN_TIME, at == UNKNOWN_TIME ? 0 : at - loop_now());
}

static void write_instant(struct buffer *out, const char *name, mono_ms at)
{
    if (at == UNKNOWN_TIME)
        write_null(out, name);
    else
        json_write_time(out, name, wall_now() - (loop_now() - at));
}

static void write_since(struct buffer *out, mono_ms since)
{
    write_instant(out, "since", since);
    write_ago(out, "forMs", since);
}

static void write_outcome(struct buffer *out, int status, enum fault_code fault)
{
    if (fault != FAULT_NONE)
        write_word(out, "outcome", fault_kind(fault)->code);
    else
        json_write_integer(out, "outcome", status);
}

/* ---- Problems ---- */

static void write_problem(struct buffer *out, const struct problem *problem, struct arena *arena)
{
    struct slice kind = slice_of(problem_kind_name(problem->kind));
    open_object(out, NULL);
    json_write_text(out, "key", ARENA_JOIN(arena, kind, SLICE(":"), problem->subject));
    json_write_text(out, "kind", kind);
    write_word(out, "severity", severity_name(problem->severity));
    json_write_text(out, "subject", problem->subject);
    json_write_text(out, "title", problem->title);
    write_since(out, problem->since);
    json_write_text(out, "cause", problem->cause);
    open_array(out, "details");
    struct slice lines = problem->details;
    for (int i = 0; i < DETAIL_LINES && lines.length; i++)
        json_write_text(out, NULL, slice_cut(&lines, '\n'));
    close_array(out);
    write_next_try(out, problem->next_try_at);
    write_word(out, "advice", problem->advice);
    write_word(out, "command", problem->command.data);
    close_object(out);
}

static void write_problems(struct buffer *out, const struct findings *findings, struct arena *arena)
{
    const struct problems *problems = &findings->problems;
    open_object(out, "headline");
    write_word(out, "severity", severity_name(problems->count ? problems->items[0].severity : SEVERITY_OK));
    json_write_text(out, "text", findings->headline);
    close_object(out);
    json_write_integer(out, "problemCount", (int64_t)problems->count);
    open_array(out, "problems");
    for (size_t i = 0; i < LESSER(problems->count, LISTED); i++)
        write_problem(out, &problems->items[i], arena);
    close_array(out);
}

/* ---- The last hour ---- */

static void write_history(struct buffer *out, const struct timeline *timeline)
{
    struct timeline_minute minutes[TIMELINE_MINUTES];
    size_t count = timeline_hour(timeline, loop_now(), minutes);
    open_array(out, "history");
    for (const struct timeline_minute *minute = minutes; minute < minutes + count; minute++) {
        const int64_t row[] = {
            loop_now() / MINUTE_MS - minute->number,
            minute->counts.calls,
            minute->counts.failures,
            minute->counts.refused,
            minute->counts.abandoned,
            minute->counts.throttled,
            minute->latency.p50_ms,
            minute->latency.p95_ms,
            minute->latency.p99_ms,
        };
        open_array(out, NULL);
        for (size_t i = 0; i < COUNT_OF(row); i++)
            write_if(out, NULL, row[i] >= 0, row[i]);
        close_array(out);
    }
    close_array(out);
}

static bool is_of_more_interest(const struct finding *a, const struct finding *b)
{
    return a->severity != b->severity ? a->severity > b->severity
                                      : a->recent.counts.calls > b->recent.counts.calls;
}

/* Returns whether each connection is plotted. */
static const bool *choose_plotted(const struct findings *findings, struct slice wanted, struct arena *arena)
{
    size_t count = findings->settings->connection_count;
    bool *is_plotted = ARENA_NEW(arena, bool, count);
    size_t best[PLOTTED_CONNECTIONS + 1];
    size_t best_count = 0;
    for (size_t i = 0; i < count; i++) {
        is_plotted[i] = slice_equals(findings->settings->connections[i]->name, wanted);
        size_t place = best_count;
        for (;
             place && is_of_more_interest(&findings->connections[i], &findings->connections[best[place - 1]]);
             place--)
            best[place] = best[place - 1];
        best[place] = i;
        best_count += best_count < PLOTTED_CONNECTIONS;
    }
    for (size_t i = 0; i < best_count; i++)
        is_plotted[best[i]] = true;
    return is_plotted;
}

/* ---- Connections ---- */

static void write_origin(struct buffer *out, const struct url *url, struct arena *arena)
{
    struct slice scheme = url->secure ? SLICE("https://") : SLICE("http://");
    json_write_text(out, "origin",
                    url->authority.length ? ARENA_JOIN(arena, scheme, url->authority)
                                          : SLICE("each tenant's own"));
}

static void write_condition(struct buffer *out, struct condition condition)
{
    write_word(out, "health", health_name(condition.health));
    write_since(out, condition.since);
}

static void write_circuit(struct buffer *out, const struct connection *connection)
{
    if (connection->settings->circuit.failures == 0) {
        write_null(out, "circuit");
        return;
    }
    const struct circuit *circuit = &connection->state->circuit;
    open_object(out, "circuit");
    write_word(out, "state", circuit_state_name(circuit->state));
    json_write_integer(out, "failures", circuit->failures);
    json_write_integer(out, "probeInMs", circuit_wait(circuit, loop_now()));
    close_object(out);
}

static void write_failure(struct buffer *out, const char *name, const struct failure *failure,
                          struct arena *arena)
{
    if (!failure->at) {
        write_null(out, name);
        return;
    }
    open_object(out, name);
    write_instant(out, "at", failure->at);
    write_ago(out, "agoMs", failure->at);
    write_outcome(out, failure->status, failure->fault);
    json_write_text(out, "detail",
                    failure->detail.length ? buffer_slice(&failure->detail)
                                           : failure_explain(failure->status, failure->fault, arena));
    close_object(out);
}

static void write_sum(struct buffer *out, const char *name, const uint64_t *counts, size_t length)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < length; i++)
        sum += counts[i];
    json_write_integer(out, name, (int64_t)sum);
}

static void write_totals(struct buffer *out, const struct tally *tally)
{
    open_object(out, "total");
    write_sum(out, "calls", tally->calls, COUNT_OF(tally->calls));
    json_write_integer(out, "failures", (int64_t)tally->failed);
    json_write_integer(out, "refused", (int64_t)tally->refused);
    write_sum(out, "asks", tally->asks, COUNT_OF(tally->asks));
    write_sum(out, "repeats", tally->repeats, COUNT_OF(tally->repeats));
    close_object(out);
}

static void write_recent(struct buffer *out, const struct finding *finding)
{
    struct happenings counts = finding->recent.counts;
    struct percentiles latency = {-1, -1, -1};
    if (counts.calls)
        latency = timeline_recent_latency(&finding->tally->timeline, loop_now());
    open_object(out, "recent");
    json_write_integer(out, "calls", counts.calls);
    json_write_integer(out, "failures", counts.failures);
    json_write_integer(out, "refused", counts.refused);
    json_write_integer(out, "abandoned", counts.abandoned);
    json_write_integer(out, "throttled", counts.throttled);
    json_write_integer(out, "totalMs", finding->recent.total_ms);
    write_if(out, "p50Ms", latency.p50_ms >= 0, latency.p50_ms);
    write_if(out, "p95Ms", latency.p95_ms >= 0, latency.p95_ms);
    write_if(out, "p99Ms", latency.p99_ms >= 0, latency.p99_ms);
    close_object(out);
}

static void write_tenants(struct buffer *out, const struct tenants_health *tenants, struct arena *arena)
{
    open_object(out, "tenants");
    json_write_integer(out, "inUse", tenants->in_use);
    json_write_integer(out, "troubled", tenants->troubled);
    json_write_integer(out, "suspended", tenants->suspended);
    open_array(out, "worst");
    for (size_t i = 0; i < tenants->worst_count; i++) {
        open_object(out, NULL);
        json_write_text(out, "id", tenants->worst[i].id);
        write_condition(out, tenants->worst[i].condition);
        json_write_text(out, "cause", ailing_tenant_cause(&tenants->worst[i], arena));
        close_object(out);
    }
    close_array(out);
    close_object(out);
}

static void write_connection(struct buffer *out, const struct finding *finding, bool is_plotted,
                             struct arena *arena)
{
    const struct connection *connection = finding->connection;
    open_object(out, NULL);
    json_write_text(out, "name", connection->settings->name);
    write_origin(out, &connection->settings->base_url, arena);
    json_write_text(out, "environment", connection->settings->environment->name);
    write_condition(out, finding->condition);
    write_word(out, "severity", severity_name(finding->severity));
    write_circuit(out, connection);
    write_failure(out, "lastFailure", &finding->tally->last_failure, arena);
    write_failure(out, "lastRefusal", &finding->tally->last_refusal, arena);
    json_write_integer(out, "underWay", finding->asks.under_way);
    json_write_integer(out, "queued", finding->asks.queued);
    json_write_integer(out, "pausedMs", limiter_paused_for(connection->state->limiter));
    write_totals(out, finding->tally);
    write_recent(out, finding);
    if (finding->tenants)
        write_tenants(out, finding->tenants, arena);
    if (is_plotted)
        write_history(out, &finding->tally->timeline);
    close_object(out);
}

/* ---- Runs ---- */

static int64_t unfinished_of(const struct census_entry *entry)
{
    return entry->runs.waiting.count + entry->runs.running + entry->runs.delayed;
}

static void open_entry(struct buffer *out, const struct census_entry *entry)
{
    open_object(out, NULL);
    json_write_text(out, "connection", entry->name);
    write_bool(out, "removed", !settings_connection(registry_current()->settings, entry->name));
}

static void write_backlog(struct buffer *out, const struct census_entry *entry)
{
    const struct run_counts *runs = &entry->runs;
    enum run_wait main_wait = run_counts_main_wait(runs);
    open_entry(out, entry);
    json_write_integer(out, "waiting", runs->waiting.count);
    json_write_integer(out, "running", runs->running);
    json_write_integer(out, "delayed", runs->delayed);
    write_word(out, "waitingFor", run_wait_name(main_wait));
    write_word(out, "cause", main_wait ? run_wait_sentence(run_wait_name(main_wait)) : "");
    open_object(out, "reasons");
    for (enum run_wait wait = WAIT_NONE + 1; (int)wait < RUN_WAIT_COUNT; wait++)
        if (runs->by_wait[wait].count)
            json_write_integer(out, run_wait_name(wait), runs->by_wait[wait].count);
    close_object(out);
    write_next_try(out, main_wait ? runs->waiting.next_try_at : UNKNOWN_TIME);
    write_ago(out, "oldestAgeMs", main_wait ? runs->waiting.oldest_at : UNKNOWN_TIME);
    write_word(out, "trend", course_name(runs->drift.course));
    json_write_integer(out, "perMinute", runs->drift.per_minute);
    write_if(out, "emptyInMs", runs->drift.course == COURSE_DRAINING, runs->drift.empty_in_ms);
    close_object(out);
}

static void write_failed_runs(struct buffer *out, const struct census_entry *entry)
{
    SCOPED(arena_release) struct arena arena = {0};
    const struct run_counts *runs = &entry->runs;
    open_entry(out, entry);
    json_write_integer(out, "count", runs->failed);
    write_ago(out, "firstAgoMs", runs->first_failed_at);
    write_ago(out, "lastAgoMs", runs->last_failed_at);
    open_array(out, "causes");
    for (size_t i = 0; i < runs->cause_count; i++) {
        open_object(out, NULL);
        write_outcome(out, runs->causes[i].status, runs->causes[i].fault);
        json_write_integer(out, "count", runs->causes[i].count);
        close_object(out);
    }
    close_array(out);
    json_write_text(out, "command", failed_runs_command(entry->name, &arena));
    close_object(out);
}

struct weighed {
    const struct census_entry *entry;
    int64_t weight;
};

static int heaviest_first(const void *left, const void *right)
{
    const struct weighed *a = left;
    const struct weighed *b = right;
    return a->weight != b->weight ? (a->weight < b->weight) - (a->weight > b->weight)
                                  : strcmp(a->entry->name.data, b->entry->name.data);
}

/* Writes and releases a buffer of struct weighed. */
static void write_heaviest(struct buffer *out, const char *name, struct buffer *list,
                           void (*write)(struct buffer *out, const struct census_entry *entry))
{
    if (list->length)
        qsort(list->data, list->length / sizeof(struct weighed), sizeof(struct weighed), heaviest_first);
    buffer_truncate(list, LESSER(list->length, LISTED * sizeof(struct weighed)));
    open_array(out, name);
    BUFFER_FOREACH (each, list, const struct weighed)
        write(out, each->entry);
    close_array(out);
    buffer_release(list);
}

static void write_census(struct buffer *out, const struct census *census)
{
    struct buffer backlogs = {0};
    struct buffer failed = {0};
    MAP_FOREACH (entry, &census->entries, struct census_entry, by_name) {
        struct weighed by_waiting = {entry, entry->runs.waiting.count};
        struct weighed by_failed = {entry, entry->runs.failed};
        if (unfinished_of(entry))
            BUFFER_PUSH(&backlogs, by_waiting);
        if (entry->runs.failed)
            BUFFER_PUSH(&failed, by_failed);
    }
    write_ago(out, "countedAgoMs", census->taken_at ? census->taken_at : UNKNOWN_TIME);
    write_heaviest(out, "backlogs", &backlogs, write_backlog);
    write_heaviest(out, "failed", &failed, write_failed_runs);
}

static const char *store_state(const struct runs_statistics *runs)
{
    if (!runs->healthy)
        return "unavailable";
    return runs->accepting ? "ok" : "full";
}

static void write_runs(struct buffer *out, const struct findings *findings)
{
    const struct runs_statistics *runs = &findings->runs;
    if (!runs->has_store) {
        write_null(out, "runs");
        return;
    }
    open_object(out, "runs");
    open_object(out, "states");
    for (enum run_state state = RUN_QUEUED; state <= RUN_CANCELLED; state++)
        json_write_integer(out, run_state_name(state), runs->by_state[state]);
    close_object(out);
    json_write_integer(out, "oldestAgeMs", runs->oldest_age_ms);
    json_write_integer(out, "slotsUsed", runs->slots_used);
    json_write_integer(out, "slots", runs->slots);
    write_word(out, "store", store_state(runs));
    if (!runs->healthy)
        write_word(out, "storeDetail", runs->cause);
    json_write_integer(out, "bytes", runs->bytes);
    json_write_integer(out, "maxBytes", findings->settings->runs.max_bytes);
    write_bool(out, "stale", !runs->healthy);
    write_census(out, findings->census);
    close_object(out);
}

/* ---- The rest ---- */

static void write_environment(struct buffer *out, const struct environment_settings *settings)
{
    const struct rate *rate = &settings->window;
    open_object(out, NULL);
    json_write_text(out, "name", settings->name);
    if (rate->limit) {
        struct window_use use = environment_use(registry_environment(settings), rate);
        open_object(out, "window");
        json_write_integer(out, "used", use.used);
        json_write_integer(out, "limit", rate->limit);
        json_write_integer(out, "ms", rate->ms);
        json_write_integer(out, "fullForMs", use.full_for_ms);
        close_object(out);
    } else {
        write_null(out, "window");
    }
    close_object(out);
}

static void write_process(struct buffer *out, const struct report *report)
{
    write_word(out, "version", POSTERN_VERSION);
    write_bool(out, "ready", report->ready);
    write_bool(out, "configStale", config_troubles()->errors.since);
    json_write_time(out, "startedAt", report->started_at);
    json_write_integer(out, "uptimeMs", report->uptime_ms);
    json_write_time(out, "now", wall_now());
}

static void write_resources(struct buffer *out)
{
    struct pool_statistics pool = upstream_statistics();
    open_object(out, "pool");
    json_write_integer(out, "http1", pool.http1_open);
    json_write_integer(out, "http2", pool.http2_open);
    json_write_integer(out, "dials", (int64_t)pool.dials);
    close_object(out);
    open_object(out, "memory");
    json_write_integer(out, "bytes", (int64_t)budget.used);
    json_write_integer(out, "maxBytes", (int64_t)budget.limit);
    close_object(out);
}

void report_status(const struct report *report, const struct slice *history, struct buffer *out)
{
    SCOPED(arena_release) struct arena arena = {0};
    const struct findings *findings = &report->findings;
    const struct settings *settings = findings->settings;
    const bool *is_plotted = history ? choose_plotted(findings, *history, &arena) : NULL;

    open_object(out, NULL);
    write_process(out, report);
    write_problems(out, findings, &arena);
    if (history) {
        json_write_integer(out, "stepMs", MINUTE_MS);
        json_write_integer(out, "stepAgeMs", loop_now() % MINUTE_MS);
        write_history(out, all_calls_timeline());
    }
    open_array(out, "connections");
    for (size_t i = 0; i < settings->connection_count; i++)
        write_connection(out, &findings->connections[i], is_plotted && is_plotted[i], &arena);
    close_array(out);
    open_array(out, "environments");
    for (size_t i = 0; i < settings->environment_count; i++)
        write_environment(out, settings->environments[i]);
    close_array(out);
    write_resources(out);
    write_runs(out, findings);
    buffer_append(out, SLICE("}\n"));
}
