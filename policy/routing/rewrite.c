/* Makes the URLs in an answer's Location and Link fields work for a caller that only reaches Postern. */
#include "policy/routing/link.h"
#include "policy/routing/path.h"
#include "policy/routing/query.h"
#include "policy/routing/route.h"

/* Resolving a reference copies the target that was asked for, so a head full of short links would cost their
 * number times its length. No real answer comes near this many bytes of copies. */
#define MOST_COPIED_BYTES (256 * KIB)

struct rewriter {
    const struct route *route;
    struct slice api_target;
    struct slice host;
    struct arena *arena;
    size_t copied_bytes;
};

const char *route_resolve(const struct route *route, struct slice api_target, struct slice reference,
                          struct url *url, struct arena *arena)
{
    struct url asked = route->connection->base_url;
    asked.path = target_path(api_target);
    asked.query = target_query(api_target);
    return url_resolve(url, &asked, reference, arena);
}

struct slice route_hide_query(const struct route *route, struct slice target, struct arena *arena)
{
    target = target_without(target, &route->connection->base_query, arena);
    target = target_without(target, &route->connection->query, arena);
    return route->function ? target_without(target, &route->function->query_credentials, arena) : target;
}

/* Another host may have parameters of its own by the same names, so only our own values are taken out. */
static struct slice without_credentials(const struct route *route, struct slice reference,
                                        struct arena *arena)
{
    struct slice fragment = slice_skip(reference, slice_find(reference, '#'));
    struct slice url = slice_take(reference, reference.length - fragment.length);
    url = target_without_echoes(url, &route->connection->query_credentials, arena);
    if (route->function)
        url = target_without_echoes(url, &route->function->query_credentials, arena);
    return url.length + fragment.length == reference.length ? reference : ARENA_JOIN(arena, url, fragment);
}

/* False if the caller has no way to the connection. Without a Host, a path has to do. */
static bool url_through_postern(const struct rewriter *rewriter, struct slice rest, struct slice *url)
{
    struct slice base = rewriter->route->caller_base;
    if (!base.data)
        return false;
    bool proxy_form = base.length && base.data[0] != '/';
    if (proxy_form || rewriter->host.length == 0)
        *url = ARENA_JOIN(rewriter->arena, base, rest);
    else
        *url = ARENA_JOIN(rewriter->arena, SLICE("http://"), rewriter->host, base, rest);
    return url->length > 0;
}

static struct slice rewrite_reference(struct rewriter *rewriter, struct slice reference)
{
    struct arena *arena = rewriter->arena;
    const struct connection_settings *connection = rewriter->route->connection;
    if (rewriter->copied_bytes > MOST_COPIED_BYTES)
        return route_hide_query(rewriter->route, slice_cut(&reference, '#'), arena);
    rewriter->copied_bytes += rewriter->api_target.length + rewriter->host.length;

    struct url url;
    if (route_resolve(rewriter->route, rewriter->api_target, slice_trim(reference), &url, arena) ||
        !slice_equals(url.host, connection->base_url.host))
        return without_credentials(rewriter->route, reference, arena);

    /* An API behind a TLS terminator may name itself by another scheme or port, and still echo its key. */
    bool same_origin = url_same_origin(&url, &connection->base_url);
    struct slice named = url_target(&url, arena);
    struct slice target = route_hide_query(rewriter->route, named, arena);
    if (!same_origin && target.length == named.length)
        return reference;

    struct slice rest;
    struct slice rewritten;
    /* One that is outside `baseUrl` names the API. Left relative, it would lead to another connection. */
    if (!same_origin || !path_under(target, path_without_final_slash(connection->base_url.path), &rest) ||
        !url_through_postern(rewriter, rest, &rewritten))
        rewritten =
            ARENA_JOIN(arena, url.secure ? SLICE("https://") : SLICE("http://"), url.authority, target);
    return ARENA_JOIN(arena, rewritten, slice_skip(reference, slice_find(reference, '#')));
}

static struct slice rewrite_link_field(struct rewriter *rewriter, struct slice value)
{
    SCOPED(buffer_release) struct buffer out = {0};
    struct slice rest = value;
    size_t copied = 0;
    for (struct link link; link_next(&rest, &link);) {
        size_t start = (size_t)(link.reference.data - value.data);
        buffer_append(&out, slice_skip(slice_take(value, start), copied));
        buffer_append(&out, rewrite_reference(rewriter, link.reference));
        copied = start + link.reference.length;
    }
    return ARENA_JOIN(rewriter->arena, buffer_slice(&out), slice_skip(value, copied));
}

void route_rewrite_links(const struct route *route, struct slice api_target, struct slice host,
                         struct headers *headers, struct arena *arena)
{
    struct rewriter rewriter = {route, api_target, host, arena, 0};
    bool may_echo = route->connection->query_credentials.count ||
                    (route->function && route->function->query_credentials.count);
    for (size_t i = 0; i < headers->count; i++) {
        struct header *header = &headers->items[i];
        if (header->value.length && slice_equals_caseless(header->name, SLICE("Location")))
            header->value = rewrite_reference(&rewriter, header->value);
        else if (slice_equals_caseless(header->name, SLICE("Link")))
            header->value = rewrite_link_field(&rewriter, header->value);
        else if (may_echo) /* Content-Location, Refresh, and fields that vendors have made up */
            header->value = without_credentials(route, header->value, arena);
    }
}
