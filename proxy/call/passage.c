#include "proxy/call/passage.h"

#include <inttypes.h>

#include "proxy/io/log.h"

span_ms passage_wait(const struct connection *connection)
{
    return circuit_wait(&connection->state->circuit, loop_now());
}

struct slice passage_refusal(const struct connection *connection, struct arena *arena)
{
    const struct connection_state *state = connection->state;
    return arena_format(arena, "The circuit is open after %" PRId64 " failed calls in a row. The last: %.*s",
                        state->circuit.failures, SLICE_ARGS(buffer_slice(&state->last_cause)));
}

struct passage passage_begin(const struct connection *connection)
{
    struct circuit_pass pass =
        circuit_admit(&connection->state->circuit, &connection->settings->circuit, loop_now());
    return (struct passage){.pass = pass, .owes_result = true};
}

bool passage_is_open(const struct passage *passage, const struct connection *connection)
{
    return circuit_allows(&connection->state->circuit, passage->pass);
}

static void note_cause(struct buffer *cause, const struct outcome *last, struct slice detail)
{
    buffer_truncate(cause, 0);
    if (last->fault)
        buffer_format(cause, "%s: %.*s", fault_kind(last->fault)->code, SLICE_ARGS(detail));
    else
        buffer_format(cause, "the API answered %d.", last->status);
}

static void announce(const struct connection *connection, enum circuit_change change,
                     const struct observed *call)
{
    struct traceparent parent = observed_traceparent(call);
    cJSON *fields = cJSON_CreateObject();
    log_add_connection(fields, connection->settings->part.name);
    json_add_text(fields, "traceId", traceparent_trace_id(&parent));
    if (change == CIRCUIT_RECOVERED) {
        log_event(LOG_LEVEL_INFO, "circuit_closed", fields);
        return;
    }
    json_add_text(fields, "cause", buffer_slice(&connection->state->last_cause));
    json_add_integer(fields, "openMs", connection->settings->circuit.open_ms);
    log_event(LOG_LEVEL_WARNING, "circuit_opened", fields);
}

bool passage_end(struct passage *passage, const struct connection *connection, enum circuit_result result,
                 const struct outcome *last, struct slice detail, const struct observed *call)
{
    if (!passage->owes_result)
        return false;
    passage->owes_result = false;
    struct connection_state *state = connection->state;
    enum circuit_change change =
        circuit_record(&state->circuit, &connection->settings->circuit, passage->pass, result, loop_now());
    if (change == CIRCUIT_OPENED)
        note_cause(&state->last_cause, last, detail);
    else if (passage->pass.probe)
        registry_tell_connection_ready(connection);
    if (change != CIRCUIT_UNCHANGED)
        announce(connection, change, call);
    return change == CIRCUIT_OPENED;
}
