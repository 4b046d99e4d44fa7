#include "proxy/runs/hindrance.h"

#include "policy/settings/tenant.h"
#include "proxy/call/itinerary.h"
#include "proxy/registry/tenants.h"
#include "proxy/runs/backlog.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/stint.h"
#include "proxy/store/clock.h"

static struct hindrance longer(struct hindrance a, struct hindrance b)
{
    return b.least_ms > a.least_ms ? b : a;
}

/* Of the waits that have a known end, the one that ends last. */
static struct hindrance timed_hindrance(const struct stored_run *run, const struct connection *connection)
{
    const struct connection_state *state = connection->state;
    struct hindrance found = {0};
    if (run->not_before)
        found = longer(found, (struct hindrance){WAIT_FOR_NOT_BEFORE, run->not_before - store_now()});
    /* Format 1 did not record what had parked a run. */
    if (run->state == RUN_PARKED && !run->blocked && run->attempts)
        found = longer(found, (struct hindrance){run->noted_wait ? run->noted_wait : WAIT_FOR_REDELIVERY,
                                                 run->due_at - store_now()});
    if (found.wait || run->blocked)
        return found;
    found = longer(found, (struct hindrance){WAIT_FOR_CIRCUIT, circuit_wait(&state->circuit, loop_now())});
    found = longer(found, (struct hindrance){WAIT_FOR_PAUSE, limiter_paused_for(state->limiter)});
    if (run->counted)
        return found;
    return longer(found, (struct hindrance){WAIT_FOR_WINDOW, connection_window_wait(connection)});
}

static enum run_wait untimed_wait(const struct stored_run *run, const struct connection *connection)
{
    if (run->blocked)
        return WAIT_FOR_ORDER;
    if (connection->state->circuit.state != CIRCUIT_CLOSED)
        return WAIT_FOR_CIRCUIT; /* its probe is under way */
    enum run_wait wait = dispatch_waits_for();
    if (!wait)
        wait = connection_queue_wait(connection);
    return wait ? wait : WAIT_FOR_SLOT;
}

/* A run that its pace would keep for long gives its slot back, so the limiter's queue does not show it. */
static struct hindrance hindrance_in_line(const struct stored_run *run)
{
    SCOPED(arena_release) struct arena arena = {0};
    span_ms held_ms = backlog_held_for(tenant_name(run->connection, run->tenant, &arena));
    return (struct hindrance){held_ms ? WAIT_FOR_PACE : WAIT_FOR_SLOT, held_ms};
}

/* Of a run in another replica's slot, only what that has noted is known. */
static enum run_wait wait_in_slot(const struct stored_run *run)
{
    enum run_wait wait = WAIT_NONE;
    if (stint_waits_for(run, &wait))
        return wait;
    return run->noted_wait == WAIT_FOR_REPEAT && !run->asking ? WAIT_FOR_REPEAT : WAIT_NONE;
}

/* The connection that the run will ask next. NULL if it is bound to one that has left the configuration. */
static const struct connection *next_to_ask(const struct stored_run *run, const struct connection *home)
{
    if (run->tenant.length)
        return home;
    SCOPED(arena_release) struct arena arena = {0};
    struct route route = route_restore(registry_current()->router, run->connection, run->function,
                                       run->method, run->target, &arena);
    struct slice doubted = run_doubted(run);
    struct binding binding =
        doubted.length ? binding_of(&route, doubted, wall_now() - run->created_at) : (struct binding){0};
    return binding.holds ? binding.connection : soonest_for_route(home, &route);
}

struct hindrance hindrance_of(const struct stored_run *run)
{
    if (run_is_finished(run->state))
        return (struct hindrance){0};
    if (run->state == RUN_RUNNING)
        return (struct hindrance){wait_in_slot(run)};
    const struct settings *all = registry_current()->settings;
    const struct connection_settings *settings = settings_connection(all, run->connection);
    if (!settings_policy(all, run->connection, run->function))
        return (struct hindrance){settings ? WAIT_FOR_FUNCTION : WAIT_FOR_CONNECTION};
    if (connection_is_pattern(settings) != (run->tenant.length > 0))
        return (struct hindrance){WAIT_FOR_CONNECTION};
    struct tenant_found tenant = run->tenant.length
                                     ? tenant_find((struct tenant_key){run->connection, run->tenant})
                                     : (struct tenant_found){TENANT_UNKNOWN};
    if (tenant.standing == TENANT_SUSPENDED || tenant.standing == TENANT_FAILING)
        return (struct hindrance){WAIT_FOR_TENANT};
    /* Of a tenant that is not in use, only what it shares with the others is known. */
    const struct connection *connection =
        next_to_ask(run, tenant.connection ? tenant.connection : registry_connection(settings));
    if (!connection)
        return (struct hindrance){WAIT_FOR_CONNECTION};
    struct hindrance timed = timed_hindrance(run, connection);
    if (timed.wait)
        return timed;
    enum run_wait wait = untimed_wait(run, connection);
    return wait == WAIT_FOR_SLOT ? hindrance_in_line(run) : (struct hindrance){wait};
}
