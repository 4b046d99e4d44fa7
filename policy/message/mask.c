#include "policy/message/mask.h"

#include <stdio.h>

#include "policy/routing/path.h"
#include "policy/routing/query.h"
#include "policy/settings/secret_text.h"
#include "policy/value/utf8.h"

enum {
    SHORTEST_SECRET = 4, /* anything less is in every text */
    TELLING_LENGTH = 16, /* of the start of a secret, or of a segment of `baseUrl` that is taken for one */
};

bool mask_applies_to(struct slice name, struct arena *arena)
{
    return name_hints_at_secret(arena_copy(arena, name).data);
}

struct slice mask_target(struct slice target, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer masked = {0};
    buffer_append(&masked, target_path(target));
    struct slice rest = target_query(target);
    struct slice joint = SLICE("?");
    for (struct parameter parameter; query_next(&rest, &parameter); joint = SLICE("&")) {
        bool hidden = parameter.value.length && mask_applies_to(query_decode(parameter.name, arena), arena);
        buffer_append(&masked, joint);
        buffer_append(&masked, hidden ? ARENA_JOIN(arena, parameter.name, SLICE("=" MASK)) : parameter.text);
    }
    return arena_copy(arena, buffer_slice(&masked));
}

/* ---- The credentials of an ask. They are the values of a list of headers with no names. ---- */

static void add_secret(struct headers *secrets, struct slice secret, struct arena *arena)
{
    if (secret.length >= SHORTEST_SECRET)
        headers_add(secrets, arena, SLICE(""), secret);
}

static void add_sent(struct headers *secrets, const struct route *route, const struct headers *sent,
                     struct arena *arena)
{
    const struct auth_settings *auth = &route->connection->auth;
    HEADERS_FOREACH (header, sent) {
        bool is_auth = slice_equals_caseless(header->name, auth->header);
        if (!is_auth && (slice_equals_caseless(header->name, route->policy->idempotency_header) ||
                         !mask_applies_to(header->name, arena)))
            continue;
        struct slice value = header->value;
        add_secret(secrets, value, arena);
        add_secret(secrets, slice_skip(value, slice_find(value, ' ') + 1), arena); /* after its scheme */
        if (is_auth)
            add_secret(secrets, slice_skip(value, auth->prefix.length), arena);
    }
}

/* A webhook's URL, or a bot's, has its secret in the path. */
static struct headers secrets_of(const struct route *route, const struct headers *sent, struct arena *arena)
{
    const struct connection_settings *connection = route->connection;
    struct headers secrets = {0};
    add_sent(&secrets, route, sent, arena);
    add_secret(&secrets, connection->auth.username.value.revealed, arena);
    add_secret(&secrets, connection->auth.password.value.revealed, arena);
    const struct headers *queries[] = {&connection->query,
                                       route->function ? &route->function->query : &(struct headers){0}};
    for (size_t i = 0; i < COUNT_OF(queries); i++)
        HEADERS_FOREACH (parameter, queries[i])
            if (mask_applies_to(parameter->name, arena))
                add_secret(&secrets, parameter->value, arena);
    HEADERS_FOREACH (parameter, &connection->query_credentials) /* all of a tenant's URL, by any name */
        add_secret(&secrets, parameter->value, arena);
    if (connection->tenants && connection->tenants->supply_base_url)
        add_secret(&secrets, path_without_final_slash(connection->base_url.path), arena);
    for (struct slice path = connection->base_url.path; path.length;) {
        struct slice segment = slice_cut(&path, '/');
        if (segment.length >= TELLING_LENGTH)
            add_secret(&secrets, segment, arena);
    }
    return secrets;
}

/* ---- Finding them ---- */

/* How much of the start of `text` spells `byte`; 0 if none does. */
static size_t spelling_length(struct slice text, char byte)
{
    if (text.length && (text.data[0] == '%' || text.data[0] == '\\')) {
        char escape[sizeof "\\u0000"];
        (void)snprintf(escape, sizeof escape, text.data[0] == '%' ? "%%%02x" : "\\u%04x", (uint8_t)byte);
        if (slice_starts_with_caseless(text, slice_of(escape)))
            return strlen(escape);
        if (text.data[0] == '\\' && text.length > 1 && text.data[1] == byte)
            return 2;
    }
    return text.length && (text.data[0] == byte || (text.data[0] == '+' && byte == ' '));
}

/* How much of the start of `text` gives `secret` away; 0 if none does. */
static size_t echo_length(struct slice text, struct slice secret)
{
    size_t length = 0;
    size_t matched = 0;
    for (size_t step; matched < secret.length; matched++, length += step)
        if (!(step = spelling_length(slice_skip(text, length), secret.data[matched])))
            break;
    bool is_cut_off = length == text.length && matched >= SHORTEST_SECRET;
    return matched == secret.length || matched >= TELLING_LENGTH || is_cut_off ? length : 0;
}

struct slice mask_answer(struct slice text, size_t most, const struct route *route,
                         const struct headers *sent, struct arena *arena)
{
    struct headers secrets = secrets_of(route, sent, arena);
    SCOPED(buffer_release) struct buffer masked = {0};
    while (text.length) {
        size_t hidden = 0;
        HEADERS_FOREACH (secret, &secrets) {
            size_t length = echo_length(text, secret->value);
            hidden = GREATER(hidden, length);
        }
        size_t character = utf8_next(text, &(unsigned long){0});
        struct slice next = hidden ? SLICE(MASK) : slice_take(text, GREATER(character, 1));
        if (masked.length + next.length > most)
            break;
        buffer_append(&masked, next);
        text = slice_skip(text, hidden ? hidden : next.length);
    }
    return arena_copy(arena, buffer_slice(&masked));
}

bool mask_in_place(char *text, size_t length, struct secret secret)
{
    bool found = false;
    for (size_t at = 0; secret.revealed.length >= SHORTEST_SECRET && at < length;) {
        size_t hidden = echo_length((struct slice){text + at, length - at}, secret.revealed);
        memset(text + at, '*', hidden);
        found |= hidden > 0;
        at += GREATER(hidden, 1);
    }
    return found;
}
