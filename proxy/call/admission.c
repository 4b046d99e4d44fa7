#include "proxy/call/admission.h"

#include <inttypes.h>

#include "policy/value/span.h"

static span_ms ask_window(struct admission *admission, const struct connection *connection, bool run,
                          struct slice *refusal, struct arena *arena)
{
    const struct environment_settings *environment = connection->settings->environment;
    span_ms wait = environment_wait(connection->environment, &environment->window, run);
    if (wait == WINDOW_UNDECIDED)
        shared_window_await(connection->environment->shared, &admission->waiter, run);
    else if (wait)
        *refusal = arena_format(arena, "The environment \"%s\" allows %" PRId64 " calls in %s.",
                                environment->name.data, environment->window.limit,
                                spell_span(arena, environment->window.ms));
    return wait;
}

static span_ms ask_quarter(struct admission *admission, const struct connection *connection,
                           struct slice *refusal, struct arena *arena)
{
    struct quarters *quarters = &connection->environment->quarters;
    span_ms wait = quarters_wait(quarters, connection_limits_name(connection->settings));
    if (wait == WINDOW_UNDECIDED)
        quarters_await(quarters, connection_limits_name(connection->settings), &admission->waiter);
    else if (wait)
        *refusal = arena_format(arena,
                                "One tenant may make %" PRId64
                                " calls in %s, a quarter of what the environment \"%s\" allows.",
                                window_tenant_share(&quarters->rate), spell_span(arena, quarters->rate.ms),
                                connection->settings->environment->name.data);
    return wait;
}

span_ms admission_ask(struct admission *admission, const struct connection *connection, bool run,
                      struct slice *refusal, struct arena *arena)
{
    const struct connection_settings *settings = connection->settings;
    span_ms wait = ask_window(admission, connection, run, refusal, arena);
    if (!wait && settings->pattern)
        wait = ask_quarter(admission, connection, refusal, arena);
    if (wait)
        return wait;
    admission->receipt = environment_admit(connection->environment, &settings->environment->window, run);
    if (settings->pattern)
        quarters_admit(&connection->environment->quarters, connection_limits_name(settings));
    return 0;
}

void admission_give_back(const struct admission *admission, const struct connection *connection)
{
    if (!admission->receipt.serial)
        return;
    if (connection->settings->pattern)
        quarters_give_back(&connection->environment->quarters, connection_limits_name(connection->settings),
                           admission->receipt.serial);
    environment_give_back(connection->environment, admission->receipt);
}
