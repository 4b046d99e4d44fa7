#include "proxy/call/itinerary.h"

#include "policy/delivery/acted.h"
#include "policy/message/detour.h"
#include "policy/routing/router.h"

/* A reload may have removed it since the list was read, or given it tenants. */
static const struct connection *connection_named(struct slice name)
{
    const struct connection_settings *settings = settings_connection(registry_current()->settings, name);
    return settings && !settings->tenants ? registry_connection(settings) : NULL;
}

/* NULL for the home itself, which a list from `defaults` may name. */
static const struct connection *listed(const struct policy *policy, size_t index,
                                       const struct connection *home)
{
    struct slice name = policy->fallback.items[index];
    return slice_equals(name, home->settings->name) ? NULL : connection_named(name);
}

static span_ms refuses_for(const struct connection *connection)
{
    span_ms circuit = circuit_wait(&connection->state->circuit, loop_now());
    span_ms pause = limiter_paused_for(connection->state->limiter);
    return GREATER(circuit, pause);
}

struct itinerary *itinerary_new(const struct call_request *request, struct arena *arena)
{
    const struct route *route = request->route;
    bool is_bound_away = request->doubted.length && !slice_equals(request->doubted, route->connection->name);
    if ((!route->policy->fallback.count && !is_bound_away) || request->api_target.length ||
        route->connection->tenants)
        return NULL;
    struct itinerary *itinerary = ARENA_NEW(arena, struct itinerary, 1);
    *itinerary = (struct itinerary){.home = *request, .doubted = request->doubted};
    itinerary->home.pin = pin_retain(request->pin);
    return itinerary;
}

void itinerary_release(struct itinerary *itinerary)
{
    if (itinerary)
        pin_release(&itinerary->home.pin);
}

bool itinerary_binds(const struct itinerary *itinerary)
{
    return itinerary && !method_only_fetches(itinerary->home.route->method);
}

void itinerary_note(struct itinerary *itinerary, struct slice connection, const struct outcome *outcome)
{
    if (itinerary && may_have_acted(outcome, ANSWER_UNEXPECTED))
        itinerary->doubted = connection;
}

void itinerary_tell(struct itinerary *itinerary, struct slice connection, int status, enum fault_code fault,
                    struct arena *arena)
{
    struct slice met = fault ? slice_of(fault_kind(fault)->code) : arena_format(arena, "a %d", status);
    itinerary->story = ARENA_JOIN(arena, itinerary->story, SLICE(" The call had left \""), connection,
                                  SLICE("\" after "), met, SLICE("."));
}

const struct connection *itinerary_next(struct itinerary *itinerary, struct arena *arena)
{
    const struct call_request *home = &itinerary->home;
    while (itinerary->tried < home->route->policy->fallback.count) {
        const struct connection *next = listed(home->route->policy, itinerary->tried++, home->pin.connection);
        if (next && !refuses_for(next) &&
            detour_is_possible(&home->headers, home->route, next->settings, arena))
            return next;
    }
    return NULL;
}

bool itinerary_has_next(const struct itinerary *itinerary, struct arena *arena)
{
    struct itinerary trial = *itinerary;
    return itinerary_next(&trial, arena) != NULL;
}

const struct policy *itinerary_move(struct itinerary *itinerary, const struct connection *to,
                                    struct call_request *request, struct arena *arena)
{
    const struct call_request *home = &itinerary->home;
    struct route *route = ARENA_NEW(arena, struct route, 1);
    *route = detour_route(registry_current()->router, home->route, to->settings, arena);
    pin_release(&request->pin);
    request->pin = pin_route(route);
    request->route = route;
    request->headers = detour_headers(&home->headers, home->route, to->settings, arena);
    itinerary->is_away = true;
    return detour_policy(home->route, route, arena);
}

struct binding binding_of(const struct route *home, struct slice doubted, span_ms key_age_ms)
{
    SCOPED(arena_release) struct arena scratch = {0};
    const struct connection *connection = connection_named(doubted);
    const struct policy *policy = home->policy;
    if (connection && !slice_equals(doubted, home->connection->name)) {
        struct route route = detour_route(registry_current()->router, home, connection->settings, &scratch);
        policy = detour_policy(home, &route, &scratch);
    }
    bool safe = retry_is_still_safe(policy, home->method, key_age_ms);
    return (struct binding){
        .holds = !retry_may_leave_doubt(home->policy, home->method, safe, key_age_ms),
        .safe = safe,
        .connection = connection,
    };
}

struct soonest {
    const struct connection *home;
    const struct connection *found;
    span_ms wait_ms;
};

static struct soonest begin_at(const struct connection *home)
{
    return (struct soonest){home, home, home->settings->tenants ? 0 : refuses_for(home)};
}

static void consider_list(struct soonest *soonest, const struct policy *policy)
{
    for (size_t i = 0; soonest->wait_ms && i < policy->fallback.count; i++) {
        const struct connection *other = listed(policy, i, soonest->home);
        span_ms wait_ms = other ? connection_run_wait(other) : soonest->wait_ms;
        if (wait_ms < soonest->wait_ms)
            *soonest = (struct soonest){soonest->home, other, wait_ms};
    }
}

static bool walks(const struct function_settings *function)
{
    return function && function->paginate.type != PAGING_NONE;
}

const struct connection *soonest_for_route(const struct connection *home, const struct route *route)
{
    struct soonest soonest = begin_at(home);
    if (!walks(route->function))
        consider_list(&soonest, route->policy);
    return soonest.found;
}

const struct connection *soonest_for_lane(const struct connection *home, struct slice function)
{
    struct soonest soonest = begin_at(home);
    if (!soonest.wait_ms)
        return home;
    const struct registry *registry = registry_current();
    const struct policy *policy = settings_policy(registry->settings, home->settings->name, function);
    if (policy && !walks(settings_function(registry->settings, function)))
        consider_list(&soonest, policy);
    const struct fallback_lender *lender =
        function.length ? NULL : router_fallback_lenders(registry->router, home->settings->name);
    for (; lender; lender = lender->next)
        consider_list(&soonest, lender->policy);
    return soonest.found;
}
