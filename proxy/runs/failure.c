#include "proxy/runs/failure.h"

#include "proxy/observe/observer.h"
#include "proxy/registry/registry.h"
#include "proxy/runs/history.h"

void failure_report(const struct stored_run *run)
{
    const struct registry *registry = registry_current();
    const struct connection_settings *connection = settings_connection(registry->settings, run->connection);
    const struct observed observed = {
        .counters = connection ? registry_connection(connection)->state->counters : NULL,
        .id = run->id,
        .connection = run->connection,
        .method = run->method,
        .target = run->target,
        .key = run->key,
    };
    SCOPED(arena_release) struct arena arena = {0};
    struct call_history history = history_unpack(run, &arena).call;
    span_ms age = wall_now() - run->created_at;
    observe_run_fault(&observed, &(struct report){
                                     .fault = run->fault,
                                     .detail = run->detail,
                                     .asks = history.asks,
                                     .ask_count = history.ask_count,
                                     .duration_ms = GREATER(age, 0),
                                 });
}
