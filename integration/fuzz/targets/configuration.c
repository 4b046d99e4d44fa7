/* A configuration file. */
#include "integration/fuzz/input.h"
#include "policy/routing/path.h"
#include "policy/routing/route.h"
#include "policy/settings/load.h"

#define SECRET "h1dden-va1ue"

static const char *variable(const char *name)
{
    return name[0] == 'X' ? NULL : SECRET;
}

static const char *read_file(struct surroundings *surroundings, const char *path, struct buffer *bytes)
{
    (void)surroundings;
    if (strchr(path, 'X'))
        return "is missing";
    buffer_append(bytes, strchr(path, 'Y') ? SLICE(SECRET "\n" SECRET) : SLICE(SECRET "\r\n"));
    return NULL;
}

static const char *check(enum material material, struct slice text, struct slice certificate)
{
    (void)material;
    (void)certificate;
    return text.length % 2 ? "it is odd" : NULL;
}

static struct settings *load(struct slice text, struct buffer *errors)
{
    struct surroundings surroundings = {variable, read_file, check};
    struct settings_input input = {.file = "etc/p.json", .text = text, .surroundings = &surroundings};
    struct settings *settings = settings_load(&input, errors);
    assert(!settings == (errors->length > 0));
    return settings;
}

static void check_policy(const struct policy *policy)
{
    assert(policy->retry.times >= 0 && policy->retry.times <= 10);
    assert(policy->retry.max_ms <= 30 * SECOND_MS && policy->retry.deadline_ms <= HOUR_MS);
    assert(policy->timeout_ms > 0 && policy->timeout_ms <= 10 * MINUTE_MS);
    assert(policy->idempotency_header.length == 0 || header_is_token(policy->idempotency_header));
}

static void check_listeners(const struct settings *settings, const struct listen_addresses *listen)
{
    for (size_t i = 0; i < listen->count; i++)
        assert(!listen_address_is_exposed(&listen->items[i]) || settings->client_token.value.revealed.length);
}

static void check_connection(const struct settings *settings, const struct connection_settings *connection)
{
    const struct url *base = &connection->base_url;
    assert(settings_connection(settings, connection->name) == connection);
    assert(target_is_clean(base->path) && header_is_value(base->authority));
    assert(headers_are_sound(&connection->headers) && header_is_value(connection->auth.token.value.revealed));
    assert(connection->auth.type == AUTH_NONE || base->secure || host_is_loopback(base->host) ||
           connection->allow_plaintext);
    check_listeners(settings, &connection->listen);
    check_policy(connection->policy);
}

static void check_function(const struct router *router, const struct function_settings *function,
                           struct arena *arena)
{
    assert(header_is_token(function->method) && headers_are_sound(&function->headers));
    assert(function->body.length == 0 || is_json(function->body));
    check_policy(&function->policy);

    struct route_request request = {SLICE("GET"),
                                    ARENA_JOIN(arena, SLICE("/_fn/"), function->name, SLICE("?id=7"))};
    struct route route = route_find(router, &request, arena);
    if (route.kind == ROUTE_CALL)
        assert(route.function == function && target_is_clean(route_api_target(&route, arena)));
    else
        assert(route.fault.code == FAULT_BAD_REQUEST);
}

static void check_settings(const struct settings *settings, struct arena *arena)
{
    struct router *router = router_new(settings);
    check_listeners(settings, &settings->listen);
    for (size_t i = 0; i < settings->connection_count; i++)
        check_connection(settings, settings->connections[i]);
    for (size_t i = 0; i < settings->function_count; i++)
        check_function(router, settings->functions[i], arena);
    router_free(router);
}

static void check_as_windows_saves_it(struct slice text)
{
    SCOPED(buffer_release) struct buffer saved = {0};
    SCOPED(buffer_release) struct buffer errors = {0};
    if (text.data[0] != '\xef')
        buffer_append(&saved, SLICE("\xef\xbb\xbf"));
    while (text.length) {
        buffer_append(&saved, slice_cut(&text, '\n'));
        buffer_append(&saved, SLICE("\r\n"));
    }
    struct settings *settings = load(buffer_slice(&saved), &errors);
    assert(settings);
    settings_free(settings);
}

void fuzz(struct slice input, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer errors = {0};
    struct settings *settings = load(input, &errors);
    for (struct slice rest = buffer_slice(&errors); rest.length;) {
        struct slice line = slice_cut(&rest, '\n');
        assert(slice_starts_with(line, SLICE("etc/p.json")) && is_one_line(line));
        assert(!holds(line, SLICE(SECRET)) || holds(input, SLICE(SECRET)));
    }
    if (!settings)
        return;
    assert(is_json(input));
    check_settings(settings, arena);
    settings_free(settings);
    check_as_windows_saves_it(input);
}
