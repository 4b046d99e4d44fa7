#include "proxy/runs/failure.h"

#include "proxy/observe/observer.h"
#include "proxy/registry/registry.h"
#include "proxy/runs/history.h"

static struct observed observed_run(const struct stored_run *run)
{
    const struct registry *registry = registry_current();
    const struct connection_settings *connection = settings_connection(registry->settings, run->connection);
    return (struct observed){
        .counters = connection ? registry_connection(connection)->state->counters : NULL,
        .id = run->id,
        .subject = {run->connection, run->tenant, run->tenant_number},
        .method = run->method,
        .target = run->target,
        .key = run->key,
        .trace = {run->traceparent},
    };
}

static struct report report_of(const struct stored_run *run, struct arena *arena)
{
    struct call_history history = history_unpack(run, arena).call;
    span_ms age = wall_now() - run->created_at;
    return (struct report){
        .fault = run->fault,
        .detail = run->detail,
        .asks = history.asks,
        .ask_count = history.ask_count,
        .duration_ms = GREATER(age, 0),
    };
}

void failure_report(const struct stored_run *run)
{
    SCOPED(arena_release) struct arena arena = {0};
    const struct observed observed = observed_run(run);
    const struct report report = report_of(run, &arena);
    observe_run_fault(&observed, &report);
}

void failure_report_given_up(const struct stored_run *run)
{
    SCOPED(arena_release) struct arena arena = {0};
    const struct observed observed = observed_run(run);
    const struct report report = report_of(run, &arena);
    if (observed.counters)
        observe_given_up(&observed, run->asking != EXPOSURE_UNSAFE, &report);
}
