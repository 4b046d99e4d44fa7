#include "proxy/registry/connection.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/net/guard.h"

struct connection_state *connection_state_new(struct connection_state *pattern)
{
    struct connection_state *state = NEW(struct connection_state);
    state->references = 1;
    state->limiter = limiter_new();
    state->account = account_new();
    state->counters = counters_new(pattern ? pattern->counters : NULL);
    state->pattern = pattern;
    if (pattern)
        pattern->references++;
    TAILQ_INIT(&state->waiting);
    return state;
}

void connection_state_free(struct connection_state *state)
{
    if (!state || --state->references)
        return;
    limiter_free(state->limiter);
    account_free(state->account);
    counters_free(state->counters);
    connection_state_free(state->pattern);
    buffer_release(&state->last_cause);
    free(state);
}

static void make_ready_to_ask(struct connection *connection, const struct connection *previous)
{
    const struct connection_settings *settings = connection->settings;
    limiter_configure(connection->state->limiter, settings);
    connection->origin =
        origin_get(&(struct origin_settings){&settings->base_url, &settings->tls, IDENTITY_FOR_API,
                                             settings->http, &settings->proxy, guard_of_api(settings)});
    connection->credentials =
        credentials_new(settings, previous ? previous->credentials : NULL, connection->state->counters);
    connection->signer = signer_new(settings);
}

struct connection *connection_new_in(struct connection_state *state,
                                     const struct connection_settings *settings,
                                     struct environment_state *environment, const struct connection *previous)
{
    circuit_configure(&state->circuit, &settings->circuit, loop_now());
    state->references++;
    environment->references++;
    part_retain(&settings->part);
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){
        .references = 1, .settings = settings, .state = state, .environment = environment};
    if (!connection_is_pattern(settings))
        make_ready_to_ask(connection, previous);
    return connection;
}

struct connection *connection_new(const struct connection_settings *settings,
                                  struct environment_state *environment, const struct connection *previous)
{
    if (previous)
        return connection_new_in(previous->state, settings, environment, previous);
    struct connection_state *state = connection_state_new(NULL);
    struct connection *connection = connection_new_in(state, settings, environment, NULL);
    connection_state_free(state);
    return connection;
}

void connection_free(struct connection *connection)
{
    if (!connection || --connection->references)
        return;
    signer_free(connection->signer);
    credentials_free(connection->credentials);
    origin_free(connection->origin);
    connection_state_free(connection->state);
    environment_free(connection->environment);
    part_free(&connection->settings->part);
    free(connection);
}

span_ms connection_window_wait(const struct connection *connection)
{
    const struct connection_settings *settings = connection->settings;
    span_ms window = environment_wait(connection->environment, &settings->environment->window, true);
    span_ms quarter = settings->pattern ? quarters_wait(&connection->environment->quarters,
                                                        connection_limits_name(settings))
                                        : 0;
    return GREATER(GREATER(window, quarter), 0);
}

span_ms connection_run_wait(const struct connection *connection)
{
    span_ms circuit = circuit_wait(&connection->state->circuit, loop_now());
    span_ms window = connection_window_wait(connection);
    span_ms pause = limiter_paused_for(connection->state->limiter);
    return GREATER(GREATER(circuit, window), pause);
}

enum run_wait connection_queue_wait(const struct connection *connection)
{
    const struct limiter *limiter = connection->state->limiter;
    struct limiter_statistics asks = limiter_statistics(limiter);
    if (limiter_paused_for(limiter))
        return WAIT_FOR_PAUSE;
    if (asks.under_way >= connection->settings->max_connections)
        return WAIT_FOR_MAX_CONNECTIONS;
    return asks.queued ? WAIT_FOR_PACE : WAIT_NONE;
}
