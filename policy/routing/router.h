/* The look-ups behind route_find(). */
#pragma once

#include "policy/routing/route.h"
#include "policy/routing/trie.h"

/* A function that lends a policy with a `fallback`. */
struct fallback_lender {
    struct map_entry by_connection; /* of the first */
    const struct policy *policy;
    struct fallback_lender *next; /* of the same connection */
};

struct router {
    const struct settings *settings;
    struct trie names;   /* connections by name, in lower case */
    struct trie hosts;   /* connections by host, port and the segments of their path */
    struct trie lenders; /* functions by connection, method and the segments of their path */
    struct map fallback_lenders;
    struct arena arena;
};

/* The connection that a URL sent to a proxy is for. NULL if there is none, or if there is a tie. */
struct host_match {
    const struct connection_settings *connection;
    bool tied;
    struct slice base_path; /* the start of the URL's path, that is `baseUrl`'s own */
};

struct host_match router_match_host(const struct router *router, struct slice authority, struct slice path,
                                    struct arena *arena);

/* Whether it is a connection's name, or the host of a `baseUrl`. */
bool router_knows_host(const struct router *router, struct slice host, struct arena *arena);

/* The function that lends its policy to an ordinary call, or NULL. */
const struct function_settings *router_lender(const struct router *router,
                                              const struct connection_settings *connection,
                                              struct slice method, struct slice path);
/* The first of the connection's, or NULL. */
struct fallback_lender *router_fallback_lenders(const struct router *router, struct slice connection);
