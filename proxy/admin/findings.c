#include "proxy/admin/findings.h"

#include "proxy/observe/exporter.h"
#include "proxy/registry/tenants.h"
#include "proxy/runs/heartbeat.h"
#include "proxy/share/allowance.h"
#include "proxy/store/lease.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/store.h"

static const struct census_entry *census_of(const struct findings *findings, struct slice name)
{
    return MAP_FIND(&findings->census->entries, name, struct census_entry, by_name);
}

static struct symptoms symptoms_of(const struct connection_state *state)
{
    return (struct symptoms){.vitals = counters_vitals(state->counters),
                             .circuit = &state->circuit,
                             .paused_ms = limiter_paused_for(state->limiter)};
}

/* ---- Tenants: one pass over those in memory serves every connection ---- */

struct pattern {
    struct map_entry by_name;
    struct finding *finding;
};

static void add_pattern(struct findings *findings, struct map *patterns, struct finding *finding)
{
    struct slice name = finding->connection->settings->name;
    const struct census_entry *counted = census_of(findings, name);
    finding->tenants = ARENA_NEW(&findings->arena, struct tenants_health, 1);
    if (counted && counted->tenants)
        *finding->tenants = *counted->tenants;
    struct pattern *pattern = ARENA_NEW(&findings->arena, struct pattern, 1);
    pattern->finding = finding;
    map_add(patterns, &pattern->by_name, name);
}

static void add_tenant(void *patterns, const struct tenant_view *tenant)
{
    struct pattern *pattern = MAP_FIND(patterns, tenant->connection, struct pattern, by_name);
    if (!pattern)
        return;
    struct finding *finding = pattern->finding;
    struct tenants_health *tenants = finding->tenants;
    tenants->in_use += tenant->is_in_use;
    if (tenant->state) {
        struct limiter_statistics asks = limiter_statistics(tenant->state->limiter);
        finding->asks.under_way += asks.under_way;
        finding->asks.queued += asks.queued;
    }
    if (tenant->misfit.length) {
        tenants->suspended++;
        tenants_health_rank(
            tenants,
            &(struct ailing_tenant){tenant->id, {HEALTH_SUSPENDED, tenant->misfit_since}, tenant->misfit});
    } else if (tenant->state && !tenant->is_suspended) {
        struct symptoms symptoms = symptoms_of(tenant->state);
        struct condition condition = health_judge(&symptoms, loop_now());
        tenants_health_count(tenants, condition, symptoms.vitals, loop_now());
        tenants_health_rank(tenants,
                            &(struct ailing_tenant){tenant->id, condition, .status = symptoms.vitals->status,
                                                    .fault = symptoms.vitals->fault});
    }
}

/* ---- Connections ---- */

static void find_connections(struct findings *findings)
{
    SCOPED(map_clear) struct map patterns = {0};
    size_t count = findings->settings->connection_count;
    findings->connections = ARENA_NEW(&findings->arena, struct finding, count);
    for (size_t i = 0; i < count; i++) {
        struct finding *finding = &findings->connections[i];
        const struct connection *connection = registry_connection(findings->settings->connections[i]);
        finding->connection = connection;
        finding->tally = counters_tally(connection->state->counters);
        finding->recent = timeline_total(&finding->tally->timeline, loop_now(), TIMELINE_STEPS);
        finding->asks = limiter_statistics(connection->state->limiter);
        if (connection_is_pattern(connection->settings))
            add_pattern(findings, &patterns, finding);
    }
    tenants_visit(add_tenant, &patterns);
}

static struct mishap mishap_of(const struct failure *failure)
{
    return (struct mishap){failure->at, failure->status, failure->fault, buffer_slice(&failure->detail)};
}

static void judge_connection(struct findings *findings, struct finding *finding)
{
    struct slice name = finding->connection->settings->name;
    const struct census_entry *counted = census_of(findings, name);
    struct symptoms symptoms = symptoms_of(finding->connection->state);
    symptoms.timeline = &finding->tally->timeline;
    if (counted) {
        symptoms.has_paused_runs = counted->runs.by_wait[WAIT_FOR_PAUSE].count > 0;
        symptoms.paused_runs_since = counted->runs.by_wait[WAIT_FOR_PAUSE].oldest_at;
    }
    finding->condition =
        finding->tenants ? tenants_health_judge(finding->tenants) : health_judge(&symptoms, loop_now());
    const struct connection_facts facts = {
        .name = name,
        .condition = finding->condition,
        .circuit = symptoms.circuit,
        .vitals = symptoms.vitals,
        .paused_ms = symptoms.paused_ms,
        .recent = finding->recent.counts,
        .failure = mishap_of(&finding->tally->last_failure),
        .shortage = mishap_of(&finding->tally->last_shortage),
        .shortage_since = finding->tally->shortages.since,
        .hanging_since = finding->tally->hangs.since,
        .denials = finding->tally->denials,
        .has_waiting_runs = counted && counted->runs.waiting.count,
        .tenants = finding->tenants,
        .has_store = findings->runs.has_store,
        .store_is_refusing = !findings->runs.accepting,
    };
    enum severity own = problems_of_connection(&findings->problems, &facts);
    enum severity of_runs =
        counted ? problems_of_runs(&findings->problems, name, &counted->runs) : SEVERITY_OK;
    finding->severity = GREATER(own, of_runs);
}

static void judge_removed_connections(struct findings *findings)
{
    MAP_FOREACH (entry, &findings->census->entries, struct census_entry, by_name)
        if (!settings_connection(findings->settings, entry->name))
            problems_of_runs(&findings->problems, entry->name, &entry->runs);
}

/* ---- Postern itself ---- */

static enum store_condition store_condition(const struct runs_statistics *runs)
{
    struct store_outage outage = store_outage();
    if (runs->accepting)
        return STORE_IS_WELL;
    if (runs->healthy)
        return store_status()->has_room ? STORE_IS_AT_LIMIT : STORE_DISK_IS_FULL;
    if (outage.is_damaged)
        return STORE_IS_DAMAGED;
    return outage.is_opening ? STORE_IS_OPENING : STORE_IS_AWAY;
}

static void find_store(const struct findings *findings, struct process_facts *facts)
{
    const struct runs_statistics *runs = &findings->runs;
    facts->store = store_condition(runs);
    facts->store_since = runs->refusing_since;
    facts->store_cause = slice_of(runs->healthy ? NULL : runs->cause);
    facts->store_bytes = runs->bytes;
    facts->store_max_bytes = findings->settings->runs.max_bytes;
    facts->uncounted_failed_runs = findings->census->failed ? 0 : runs->by_state[RUN_FAILED];
    if (!findings->census->taken_at)
        facts->uncounted_waiting_runs = runs->by_state[RUN_QUEUED] + runs->by_state[RUN_PARKED];
    facts->lease_lost_since = heartbeat_lost_since();
    facts->lease_cause = slice_of(facts->lease_lost_since ? lease_error() : NULL);
    facts->unshared_since = allowances_alone_since();
    facts->audit_dropped_since = store_audit_dropped().since;
    facts->audit_dropped_at = store_audit_dropped().at;
}

static void judge_process(struct findings *findings, bool is_ready)
{
    const struct reload_troubles *reload = config_troubles();
    struct process_facts facts = {
        .is_ready = is_ready,
        .reload_failed_since = reload->errors.since,
        .reload_errors = buffer_slice(&reload->errors.text),
        .config_file = reload->file,
        .restart_needed_since = reload->restart_keys.since,
        .restart_keys = buffer_slice(&reload->restart_keys.text),
        .unknown_connections = *unknown_connections_counted(),
        .span_losses = exporter_statistics().losses,
        .memory_bytes = budget.used,
        .memory_max_bytes = budget.limit,
    };
    if (findings->runs.has_store)
        find_store(findings, &facts);
    problems_of_process(&findings->problems, &facts);
}

struct findings findings_gather(bool is_ready)
{
    struct findings findings = {
        .settings = registry_current()->settings,
        .runs = runs_statistics(),
        .census = census_look(),
        .problems.now = loop_now(),
    };
    find_connections(&findings);
    for (size_t i = 0; i < findings.settings->connection_count; i++)
        judge_connection(&findings, &findings.connections[i]);
    judge_removed_connections(&findings);
    judge_process(&findings, is_ready);
    findings.headline = problems_rank(&findings.problems);
    return findings;
}

void findings_release(struct findings *findings)
{
    problems_release(&findings->problems);
    arena_release(&findings->arena);
}
