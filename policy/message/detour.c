#include "policy/message/detour.h"

#include "policy/message/mask.h"
#include "policy/routing/query.h"

static bool ends_in_any(struct slice name, const char *const *endings)
{
    for (; *endings; endings++) {
        struct slice ending = slice_of(*endings);
        if (name.length >= ending.length &&
            slice_equals_caseless(slice_skip(name, name.length - ending.length), ending))
            return true;
    }
    return false;
}

static bool is_credential(struct slice name)
{
    static const char *const endings[] = {"apikey",       "api_key",     "api-key",    "api_token",
                                          "access_token", "accesstoken", "auth_token", "secret",
                                          "password",     "signature",   NULL};
    return ends_in_any(name, endings);
}

static bool may_be_credential(struct slice name)
{
    static const char *const endings[] = {"key", "token", "auth", "authorization", "credential", "session",
                                          "sig", "jwt",   NULL};
    return ends_in_any(name, endings);
}

/* The caller's own value of a parameter that its connection sets was never meant for any API. */
static struct slice target_for_fallback(const struct route *home, struct arena *arena)
{
    struct headers credentials = {0};
    struct slice rest = target_query(home->target);
    for (struct parameter parameter; query_next(&rest, &parameter);) {
        struct slice name = query_decode(parameter.name, arena);
        if (is_credential(name))
            headers_add(&credentials, arena, name, SLICE(""));
    }
    return route_hide_query(home, target_without(home->target, &credentials, arena), arena);
}

bool detour_is_possible(const struct route *home, const struct connection_settings *to, struct arena *arena)
{
    struct slice rest = target_query(target_without(target_for_fallback(home, arena), &to->query, arena));
    for (struct parameter parameter; query_next(&rest, &parameter);)
        if (may_be_credential(query_decode(parameter.name, arena)))
            return false;
    return true;
}

struct headers detour_headers(const struct headers *headers, const struct route *home,
                              const struct connection_settings *to, struct arena *arena)
{
    struct headers kept = {0};
    HEADERS_FOREACH (header, headers) {
        bool is_auth = slice_equals_caseless(header->name, home->connection->auth.header) ||
                       slice_equals_caseless(header->name, to->auth.header);
        bool is_key = slice_equals_caseless(header->name, SLICE("Idempotency-Key"));
        if (!is_auth && (is_key || !mask_applies_to(header->name, arena)))
            headers_append(&kept, arena, *header);
    }
    return kept;
}

static const struct function_settings *
function_for_fallback(const struct route *home, const struct connection_settings *to, struct arena *arena)
{
    const struct function_settings *own = home->function;
    struct function_settings *function = ARENA_NEW(arena, struct function_settings, 1);
    *function = (struct function_settings){
        .name = own->name, .connection = to, .headers = detour_headers(&own->headers, home, to, arena)};
    HEADERS_FOREACH (parameter, &own->query)
        if (!parameters_find(&own->query_credentials, parameter->name) && !is_credential(parameter->name) &&
            !parameters_find(&to->query_credentials, parameter->name))
            headers_append(&function->query, arena, *parameter);
    return function;
}

/* In the form that the caller used. A connection's own listener reaches no other. */
static struct slice caller_base_for(const struct route *home, struct slice name, struct arena *arena)
{
    if (home->caller_base.length == 0 || home->is_confined)
        return (struct slice){0};
    return ARENA_JOIN(arena, home->caller_base.data[0] == '/' ? SLICE("/") : SLICE("http://"), name);
}

struct route detour_route(const struct router *router, const struct route *home,
                          const struct connection_settings *to, struct arena *arena)
{
    struct route route =
        route_restore(router, to->name, SLICE(""), home->method, target_for_fallback(home, arena), arena);
    route.function = home->function ? function_for_fallback(home, to, arena) : NULL;
    route.caller_base = caller_base_for(home, to->name, arena);
    return route;
}
