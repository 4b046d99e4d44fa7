/* Finds the connection, function and policy that a request is for. */
#pragma once

#include "policy/settings/settings.h"

/* Indexes built once per configuration, so that routing costs the same for ten connections or ten thousand.
 */
struct router;

/* Borrows `settings`. */
struct router *router_new(const struct settings *settings);
void router_free(struct router *router);

struct route_request {
    struct slice method;
    struct slice target; /* as in the request line: origin form, or absolute form from a proxy's client */
    struct slice own_connection; /* the name of the connection whose own listener it came to, if any */
    struct slice tunnel_host;    /* what the CONNECT before it named, if there was one */
    struct slice host;           /* its Host header, which counts only in a tunnel */
    struct slice tenant;         /* its Postern-Tenant header; `data` is NULL if it has none */
};

enum route_kind {
    ROUTE_REFUSED, /* see `fault` */
    ROUTE_CALL,
    ROUTE_RUNS,    /* `target` is what follows "/_runs" */
    ROUTE_AUDIT,   /* `target` is what follows "/_audit" */
    ROUTE_TENANTS, /* `target` is what follows "/_tenants" */
    ROUTE_TUNNEL,  /* a CONNECT that may go ahead; `target` is the host */
};

struct route {
    enum route_kind kind;
    struct fault fault;
    /* For a tenant's call it is the pattern, until the route is pinned to the tenant's own. */
    const struct connection_settings *connection;
    struct slice tenant; /* a valid id if the connection has tenants, and otherwise empty */
    const struct function_settings *function; /* only when it was called by name */
    const struct policy *policy;              /* the function's, a matching function's or the connection's */
    enum async_mode async;                    /* the policy's, unless that is only lent */
    struct slice method;
    /* What follows `baseUrl`: empty, or starting with "/" or "?". It holds nothing from a configured `query`,
     * so it may be stored. */
    struct slice target;
    /* What stands for `baseUrl` in the form that the caller used: an absolute URL in proxy form; otherwise a
     * path, such as "/crm", or "" on the connection's own listener. Its `data` is NULL if there is no such
     * form: for a stored run. */
    struct slice caller_base;
    bool is_confined; /* it came to a connection's own listener, which reaches no other */
};

/* The result borrows from `request`, `arena` and the settings. */
struct route route_find(const struct router *router, const struct route_request *request,
                        struct arena *arena);

/* The route of a stored run under today's settings, from the names, method and target that route_find() gave
 * when it was accepted. `function` may be empty. Refused if the connection or function is gone. Its `tenant`
 * is left empty. */
struct route route_restore(const struct router *router, struct slice connection, struct slice function,
                           struct slice method, struct slice target, struct arena *arena);

/* The path and query to ask the API for: `baseUrl`'s path, the route's target and the configured queries. */
struct slice route_api_target(const struct route *route, struct arena *arena);
/* `api_target`, which an API named as its next page, with the connection's `query` put in. */
struct slice route_add_query(const struct connection_settings *connection, struct slice api_target,
                             struct arena *arena);
/* The same with only the query of a tenant's URL, which goes first, as it was written. */
struct slice route_add_base_query(const struct connection_settings *connection, struct slice api_target,
                                  struct arena *arena);

/* A target or URL that the API wrote, without the connection's `query` or the function's credentials. */
struct slice route_hide_query(const struct route *route, struct slice target, struct arena *arena);

/* As url_resolve(), for a reference in the answer to `api_target`. */
MUST_USE const char *route_resolve(const struct route *route, struct slice api_target, struct slice reference,
                                   struct url *url, struct arena *arena);

/* Turns the Location and Link URLs in `headers` that lie under `baseUrl` into absolute URLs through Postern.
 * `api_target` is what was asked for; `host` is the caller's Host header. Costs nothing when there are none.
 */
void route_rewrite_links(const struct route *route, struct slice api_target, struct slice host,
                         struct headers *headers, struct arena *arena);

/* The function that was called or that lends the call its policy, or NULL. */
const struct function_settings *route_policy_owner(const struct route *route);
