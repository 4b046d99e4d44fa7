#include "policy/message/detour.h"

#include "policy/aws/answer.h"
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

/* Such as the key that S3 is to encrypt an object with. `name` hints at a secret. */
static bool says_what_to_do(struct slice name, struct arena *arena)
{
    static const char *const parts[] = {"encryption", "continuation", "page",        "next",
                                        "lock-",      "sync",         "client-token"};
    struct slice lower = arena_lower(arena, name);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strstr(lower.data, parts[i]))
            return true;
    return false;
}

/* Part of an object that is being stored, as its body is. */
static bool is_metadata(struct slice name)
{
    return slice_starts_with_caseless(name, SLICE("x-amz-meta-")) ||
           slice_starts_with_caseless(name, SLICE("x-goog-meta-")) ||
           slice_starts_with_caseless(name, SLICE("x-ms-meta-"));
}

/* What becomes of a header, or of a function's parameter. */
enum fate {
    GOES_ALONG,
    STAYS_BEHIND,
    KEEPS_CALL_HOME, /* to send it could leak a secret, and to drop it could change what the call means */
};

static enum fate fate_of_header(struct slice name, const struct route *home,
                                const struct connection_settings *to, struct arena *arena)
{
    static const char *const keys[] = {"idempotency-key", "idempotency-token", "idempotencykey", NULL};
    static const char *const credentials[] = {
        "authorization", "auth",       "cookie",           "token", "auth-key",
        "access-key",    "secret-key", "subscription-key", NULL};
    if (slice_equals_caseless(name, home->connection->auth.header) ||
        slice_equals_caseless(name, to->auth.header))
        return STAYS_BEHIND;
    if (!mask_applies_to(name, arena) || is_metadata(name) || ends_in_any(name, keys) ||
        slice_equals_caseless(name, home->policy->idempotency_header))
        return GOES_ALONG;
    if (headers_find(&to->headers, name))
        return STAYS_BEHIND;
    bool is_secret = is_credential(name) || ends_in_any(name, credentials) ||
                     (home->function && headers_find(&home->function->header_credentials, name));
    return is_secret && !says_what_to_do(name, arena) ? STAYS_BEHIND : KEEPS_CALL_HOME;
}

static enum fate fate_of_functions_parameter(struct slice name, const struct function_settings *function,
                                             const struct connection_settings *to)
{
    if (is_credential(name) || parameters_find(&function->query_credentials, name) ||
        parameters_find(&to->query_credentials, name))
        return STAYS_BEHIND;
    if (!may_be_credential(name))
        return GOES_ALONG;
    return parameters_find(&to->query, name) ? STAYS_BEHIND : KEEPS_CALL_HOME;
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

static bool headers_allow(const struct headers *headers, const struct route *home,
                          const struct connection_settings *to, struct arena *arena)
{
    HEADERS_FOREACH (header, headers)
        if (fate_of_header(header->name, home, to, arena) == KEEPS_CALL_HOME)
            return false;
    return true;
}

static bool function_allows(const struct route *home, const struct connection_settings *to,
                            struct arena *arena)
{
    HEADERS_FOREACH (parameter, &home->function->query)
        if (fate_of_functions_parameter(parameter->name, home->function, to) == KEEPS_CALL_HOME)
            return false;
    return headers_allow(&home->function->headers, home, to, arena);
}

bool detour_is_possible(const struct headers *headers, const struct route *home,
                        const struct connection_settings *to, struct arena *arena)
{
    struct slice rest = target_query(target_without(target_for_fallback(home, arena), &to->query, arena));
    for (struct parameter parameter; query_next(&rest, &parameter);)
        if (may_be_credential(query_decode(parameter.name, arena)))
            return false;
    return headers_allow(headers, home, to, arena) && (!home->function || function_allows(home, to, arena));
}

struct headers detour_headers(const struct headers *headers, const struct route *home,
                              const struct connection_settings *to, struct arena *arena)
{
    struct headers kept = {0};
    HEADERS_FOREACH (header, headers)
        if (fate_of_header(header->name, home, to, arena) == GOES_ALONG)
            headers_append(&kept, arena, *header);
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
        if (fate_of_functions_parameter(parameter->name, own, to) == GOES_ALONG)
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

static struct own_policy written_by_function(const struct route *route)
{
    const struct function_settings *function = route_policy_owner(route);
    return function ? function->writes : (struct own_policy){0};
}

/* What a function says that its endpoint's answers mean, and that it is unsafe, is so in any region. That it
 * is `idempotent` is not, since another API may ignore keys. */
const struct policy *detour_policy(const struct route *home, const struct route *route, struct arena *arena)
{
    struct policy *policy = ARENA_NEW(arena, struct policy, 1);
    *policy = *route->policy;
    /* A round is one pass through the whole list, so the rounds are those of the run's home. */
    policy->redeliver_ms = home->policy->redeliver_ms;

    struct own_policy ours = written_by_function(home);
    struct own_policy theirs = written_by_function(route);
    if (ours.idempotent && !home->policy->idempotent)
        policy->idempotent = false;
    if (ours.expect && !theirs.expect)
        policy->expect = home->policy->expect;
    if (ours.treat && !theirs.treat) {
        policy->treat = home->policy->treat;
        if (route->connection->auth.type == AUTH_AWS && home->connection->auth.type != AUTH_AWS)
            aws_add_treat_rules(&policy->treat, arena);
    }
    return policy;
}
