#include "policy/routing/router.h"

#include <stdlib.h>

#include "policy/routing/path.h"
#include "policy/value/memory.h"

/* Keys that follow a host, beside the numbers of ports. */
#define USUAL_PORT SLICE("")
#define ANY_PORT SLICE("*")

static struct slice lower_case(struct slice text, struct arena *arena)
{
    char *lower = arena_new(arena, text.length);
    for (size_t i = 0; i < text.length; i++)
        lower[i] = ascii_lower(text.data[i]);
    return (struct slice){lower, text.length};
}

static struct slice base_path(const struct connection_settings *connection)
{
    return path_without_final_slash(connection->base_url.path);
}

static void index_port(struct trie *hosts, const struct connection_settings *connection, struct slice port)
{
    struct trie_node *node = trie_grow(hosts, trie_grow(hosts, NULL, connection->base_url.host), port);
    trie_put(trie_grow_path(hosts, node, base_path(connection)), connection);
}

static void index_connection(struct router *router, const struct connection_settings *connection)
{
    SCOPED(arena_release) struct arena scratch = {0};
    const struct url *url = &connection->base_url;
    trie_put(trie_grow(&router->names, NULL, lower_case(connection->name, &scratch)), connection);
    if (!url->host.length) /* each tenant has its own */
        return;
    index_port(&router->hosts, connection, arena_format(&scratch, "%d", url->port));
    index_port(&router->hosts, connection, ANY_PORT);
    if (slice_equals(url->authority, url->host))
        index_port(&router->hosts, connection, USUAL_PORT);
}

struct fallback_lender *router_fallback_lenders(const struct router *router, struct slice connection)
{
    return MAP_FIND(&router->fallback_lenders, connection, struct fallback_lender, by_connection);
}

static void index_fallback_lender(struct router *router, const struct function_settings *function)
{
    struct fallback_lender *first = router_fallback_lenders(router, function->connection->name);
    struct fallback_lender *lender = ARENA_NEW(&router->arena, struct fallback_lender, 1);
    *lender = (struct fallback_lender){.policy = &function->policy, .next = first ? first->next : NULL};
    if (first)
        first->next = lender;
    else
        map_add(&router->fallback_lenders, &lender->by_connection, function->connection->name);
}

static void index_function(struct router *router, const struct function_settings *function)
{
    if (function->query.count || function->body.length || function->paginate.type != PAGING_NONE)
        return;
    struct trie_node *root = trie_grow(&router->lenders, function->connection, function->method);
    trie_put(trie_grow_path(&router->lenders, root, function->path), function);
    /* One that only inherits its connection's list adds nothing. */
    const struct connection_names *list = &function->policy.fallback;
    if (list->count && list->items != function->connection->policy->fallback.items)
        index_fallback_lender(router, function);
}

struct router *router_new(const struct settings *settings)
{
    struct router *router = NEW(struct router);
    router->settings = settings;
    for (size_t i = 0; i < settings->connection_count; i++)
        index_connection(router, settings->connections[i]);
    for (size_t i = 0; i < settings->function_count; i++)
        index_function(router, settings->functions[i]);
    return router;
}

void router_free(struct router *router)
{
    if (!router)
        return;
    trie_release(&router->names);
    trie_release(&router->hosts);
    trie_release(&router->lenders);
    map_clear(&router->fallback_lenders);
    arena_release(&router->arena);
    free(router);
}

static const struct trie_node *match_port(const struct trie *hosts, const struct trie_node *host,
                                          struct slice port, struct slice path)
{
    return host ? trie_longest_prefix(hosts, trie_child(hosts, host, port), path) : NULL;
}

/* A client says http:// to a proxy whatever the API's scheme is, so only a port that it spells out counts. */
static const struct trie_node *match_url(const struct trie *hosts, struct slice host, struct slice port,
                                         struct slice path)
{
    const struct trie_node *node = trie_child(hosts, NULL, host);
    if (port.length && !slice_equals(port, SLICE("80")))
        return match_port(hosts, node, port, path);
    const struct trie_node *usual = match_port(hosts, node, USUAL_PORT, path);
    return usual ? usual : match_port(hosts, node, port.length ? port : ANY_PORT, path);
}

struct host_match router_match_host(const struct router *router, struct slice authority, struct slice path,
                                    struct arena *arena)
{
    struct slice host = authority_host(authority);
    struct slice port = authority_port(authority);

    const struct connection_settings *named = settings_connection(router->settings, host);
    if (named)
        return (struct host_match){.connection = named};
    /* Most clients put a host in lower case, whatever the name's own. */
    host = lower_case(host, arena);
    const struct trie_node *node = trie_child(&router->names, NULL, host);
    if (node && !node->tied)
        return (struct host_match){.connection = node->value};

    node = match_url(&router->hosts, host, port, path);
    if (!node || node->tied)
        return (struct host_match){.tied = node != NULL};
    return (struct host_match){.connection = node->value, .base_path = base_path(node->value)};
}

bool router_knows_host(const struct router *router, struct slice host, struct arena *arena)
{
    host = lower_case(host, arena);
    return trie_child(&router->names, NULL, host) || trie_child(&router->hosts, NULL, host);
}

const struct function_settings *router_lender(const struct router *router,
                                              const struct connection_settings *connection,
                                              struct slice method, struct slice path)
{
    const struct trie_node *root = trie_child(&router->lenders, connection, method);
    return trie_match(&router->lenders, root, path);
}
