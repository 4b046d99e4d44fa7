#include "proxy/registry/connection.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/net/guard.h"

static struct connection_state *connection_state_new(void)
{
    struct connection_state *state = NEW(struct connection_state);
    state->limiter = limiter_new();
    state->account = account_new();
    state->counters = counters_new();
    TAILQ_INIT(&state->waiting);
    return state;
}

static void connection_state_free(struct connection_state *state)
{
    if (--state->references)
        return;
    limiter_free(state->limiter);
    account_free(state->account);
    counters_free(state->counters);
    buffer_release(&state->last_cause);
    free(state);
}

struct connection *connection_new(const struct connection_settings *settings,
                                  struct environment_state *environment, const struct connection *previous)
{
    struct connection_state *state = previous ? previous->state : connection_state_new();
    limiter_configure(state->limiter, settings);
    circuit_configure(&state->circuit, &settings->circuit, loop_now());
    state->references++;
    environment->references++;
    part_retain(&settings->part);
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){
        .references = 1,
        .settings = settings,
        .state = state,
        .environment = environment,
        .origin =
            origin_get(&(struct origin_settings){&settings->base_url, &settings->tls, IDENTITY_FOR_API,
                                                 settings->http, &settings->proxy, guard_of_api(settings)}),
        .credentials = credentials_new(settings, previous ? previous->credentials : NULL, state->counters),
        .signer = signer_new(settings),
    };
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

span_ms connection_run_wait(const struct connection *connection)
{
    span_ms circuit = circuit_wait(&connection->state->circuit, loop_now());
    span_ms window =
        environment_wait(connection->environment, &connection->settings->environment->window, true);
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
