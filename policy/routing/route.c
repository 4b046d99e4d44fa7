#include "policy/routing/route.h"

#include "policy/routing/function.h"
#include "policy/routing/path.h"
#include "policy/routing/query.h"
#include "policy/routing/router.h"
#include "policy/settings/tenant.h"

enum {
    QUOTED_BYTES = 100 /* the most that a fault repeats of a name that a caller gave */
};

#define REFUSE(arena, ...) ((struct route){.kind = ROUTE_REFUSED, .fault = fault_make((arena), __VA_ARGS__)})
#define QUOTED(name) SLICE_ARGS(slice_take((name), QUOTED_BYTES))

/* A request, with its target taken apart. */
struct lookup {
    const struct router *router;
    const struct route_request *request;
    struct arena *arena;
    struct slice origin;    /* "http://crm"; empty unless the request is in proxy form */
    struct slice authority; /* "crm" */
    struct slice target;    /* what follows */
};

static struct route ordinary_call(const struct router *router, const struct connection_settings *connection,
                                  struct slice method, struct slice target, struct slice caller_base)
{
    const struct function_settings *lender = router_lender(router, connection, method, target_path(target));
    return (struct route){
        .kind = ROUTE_CALL,
        .connection = connection,
        .policy = lender ? &lender->policy : connection->policy,
        .async = connection->policy->async,
        .method = method,
        .target = target,
        .caller_base = caller_base,
    };
}

static struct route named_call(const struct function_settings *function, struct slice method,
                               struct slice target, struct slice caller_base)
{
    return (struct route){
        .kind = ROUTE_CALL,
        .connection = function->connection,
        .function = function,
        .policy = &function->policy,
        .async = function->policy.async,
        .method = method,
        .target = target,
        .caller_base = caller_base,
    };
}

static struct route unknown_connection(struct slice name, struct arena *arena)
{
    if (name.length == 0)
        return REFUSE(arena, FAULT_UNKNOWN_CONNECTION,
                      "The path names no connection: call /NAME/PATH, with a NAME from \"connections\".");
    return REFUSE(arena, FAULT_UNKNOWN_CONNECTION,
                  "No connection is called \"%.*s\": call /NAME/PATH, with a NAME from \"connections\".",
                  QUOTED(name));
}

static struct route unknown_function(struct slice name, struct arena *arena)
{
    return REFUSE(arena, FAULT_UNKNOWN_FUNCTION,
                  "No function is called \"%.*s\": call /_fn/NAME, with a NAME from \"functions\" and any "
                  "parameters in the query.",
                  QUOTED(name));
}

/* A connection's own listener reaches no other. */
static bool is_in_reach(const struct lookup *lookup, struct slice connection)
{
    struct slice own = lookup->request->own_connection;
    return own.length == 0 || slice_equals(own, connection);
}

#define OUT_OF_REACH "This listener is the connection \"%.*s\"'s own, and "

/* How this caller would reach `connection` without a function, and before any tenant is named. */
static struct slice caller_base_of(const struct lookup *lookup, const struct connection_settings *connection)
{
    if (lookup->origin.length)
        return ARENA_JOIN(lookup->arena, SLICE("http://"), connection->name);
    if (lookup->request->own_connection.length || connection->tenants)
        return SLICE("");
    return ARENA_JOIN(lookup->arena, SLICE("/"), connection->name);
}

/* Takes "@acme" off `name`, and returns the id. Its `data` is NULL if there is no "@". */
static struct slice cut_tenant(struct slice *name)
{
    size_t at = slice_find(*name, '@');
    struct slice id = at < name->length ? slice_skip(*name, at + 1) : (struct slice){0};
    *name = slice_take(*name, at);
    return id;
}

/* Gives a call its tenant, from the path or the header. A URL that is rewritten for the caller names it in
 * the path, so that it leads to the same tenant whoever follows it. */
static struct route for_tenant(const struct lookup *lookup, struct route call, struct slice in_path)
{
    struct slice in_header = lookup->request->tenant;
    struct slice id = in_path.data ? in_path : in_header;
    const char *name = call.connection->name.data;
    if (!call.connection->tenants)
        return id.data
                   ? REFUSE(lookup->arena, FAULT_BAD_REQUEST,
                            "The call names a tenant, but the connection \"%s\" has no \"tenants\".", name)
                   : call;
    if (!id.data)
        return REFUSE(lookup->arena, FAULT_BAD_REQUEST,
                      "The connection \"%s\" has tenants: name one with the header Postern-Tenant, or as in "
                      "/%s@ID/PATH and /_fn/NAME@ID.",
                      name, name);
    if (!tenant_id_is_valid(id))
        return REFUSE(lookup->arena, FAULT_BAD_REQUEST, "A tenant's id is " TENANT_ID_RULE ".");
    if (in_header.data && !slice_equals(in_header, id))
        return REFUSE(lookup->arena, FAULT_BAD_REQUEST,
                      "The path and Postern-Tenant name different tenants.");
    call.tenant = id;
    call.caller_base =
        ARENA_JOIN(lookup->arena, call.caller_base, SLICE("/"), call.connection->name, SLICE("@"), id);
    return call;
}

/* In every form, a call to a connection with tenants may begin with "/shop@acme". */
static struct route call_by_path(const struct lookup *lookup, const struct connection_settings *connection,
                                 struct slice target, struct slice caller_base)
{
    struct slice id = {0};
    if (connection->tenants) {
        struct slice rest = slice_skip(target_path(target), 1);
        struct slice name = slice_cut(&rest, '/');
        id = cut_tenant(&name);
        if (id.data && slice_equals(name, connection->name))
            target = slice_skip(target, name.length + id.length + strlen("/@"));
        else
            id = (struct slice){0};
    }
    return for_tenant(
        lookup, ordinary_call(lookup->router, connection, lookup->request->method, target, caller_base), id);
}

/* RFC 9110, 9.2.1. This is stricter than being safe to repeat: a DELETE is that too. */
static bool only_reads(struct slice method)
{
    return slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD")) ||
           slice_equals(method, SLICE("OPTIONS"));
}

/* Link checkers, probes and browsers send these unasked, to learn about a URL without using it. */
static bool only_probes(struct slice method)
{
    return slice_equals(method, SLICE("HEAD")) || slice_equals(method, SLICE("OPTIONS"));
}

static struct route by_function(const struct lookup *lookup, struct slice rest)
{
    const struct route_request *request = lookup->request;
    struct slice name = slice_skip(target_path(rest), 1);
    struct slice tenant = cut_tenant(&name);
    const struct function_settings *function = settings_function(lookup->router->settings, name);
    if (request->own_connection.length && !(function && is_in_reach(lookup, function->connection->name)))
        return REFUSE(lookup->arena, FAULT_UNKNOWN_FUNCTION,
                      OUT_OF_REACH "that has no function called \"%.*s\".", QUOTED(request->own_connection),
                      QUOTED(name));
    if (!function)
        return unknown_function(name, lookup->arena);
    if (only_probes(request->method) && !only_reads(function->method))
        return REFUSE(lookup->arena, FAULT_BAD_REQUEST,
                      "The function \"%s\" sends %s, which %.*s must not cause: call it with %s.",
                      function->name.data, function->method.data, SLICE_ARGS(request->method),
                      function->method.data);
    struct slice target = {0};
    struct fault fault = function_target(function, rest, &target, lookup->arena);
    if (fault.code != FAULT_NONE)
        return (struct route){.kind = ROUTE_REFUSED, .fault = fault};
    return for_tenant(
        lookup, named_call(function, function->method, target, caller_base_of(lookup, function->connection)),
        tenant);
}

static struct route by_host(const struct lookup *lookup)
{
    struct host_match match =
        router_match_host(lookup->router, lookup->authority, target_path(lookup->target), lookup->arena);
    if (!match.tied && !is_in_reach(lookup, match.connection ? match.connection->name : SLICE("")))
        return REFUSE(lookup->arena, FAULT_UNKNOWN_CONNECTION, OUT_OF_REACH "reaches no other URL.",
                      QUOTED(lookup->request->own_connection));
    if (!match.connection)
        return REFUSE(lookup->arena, FAULT_UNKNOWN_CONNECTION,
                      "%s a baseUrl that fits this URL on \"%.*s\": name one as the host, as in "
                      "http://NAME/PATH.",
                      match.tied ? "More than one connection has" : "No connection has this name or",
                      QUOTED(lookup->authority));
    struct slice caller_base = {lookup->origin.data, lookup->origin.length + match.base_path.length};
    return call_by_path(lookup, match.connection, slice_skip(lookup->target, match.base_path.length),
                        caller_base);
}

static struct route by_listener(const struct lookup *lookup)
{
    struct slice name = lookup->request->own_connection;
    const struct connection_settings *connection = settings_connection(lookup->router->settings, name);
    return connection ? call_by_path(lookup, connection, lookup->target, SLICE(""))
                      : unknown_connection(name, lookup->arena);
}

static struct route by_name(const struct lookup *lookup)
{
    struct slice rest = slice_skip(target_path(lookup->target), 1);
    struct slice name = slice_cut(&rest, '/');
    struct slice base = slice_take(lookup->target, 1 + name.length);
    struct slice tenant = cut_tenant(&name);
    const struct connection_settings *connection = settings_connection(lookup->router->settings, name);
    if (!connection)
        return unknown_connection(name, lookup->arena);
    if (tenant.length && !connection->tenants && !tenant_id_is_valid(tenant))
        return unknown_connection(slice_skip(base, 1), lookup->arena);
    struct route call =
        ordinary_call(lookup->router, connection, lookup->request->method,
                      slice_skip(lookup->target, base.length), connection->tenants ? SLICE("") : base);
    return for_tenant(lookup, call, tenant);
}

static struct route dispatch(const struct lookup *lookup)
{
    struct slice method = lookup->request->method;
    struct slice rest;
    if (path_under(lookup->target, SLICE("/_fn"), &rest))
        return by_function(lookup, rest);
    if (path_under(lookup->target, SLICE("/_runs"), &rest))
        return (struct route){.kind = ROUTE_RUNS, .method = method, .target = rest};
    if (path_under(lookup->target, SLICE("/_audit"), &rest))
        return (struct route){.kind = ROUTE_AUDIT, .method = method, .target = rest};
    if (path_under(lookup->target, SLICE("/_tenants"), &rest))
        return (struct route){.kind = ROUTE_TENANTS, .method = method, .target = rest};
    if (lookup->origin.length)
        return by_host(lookup);
    return lookup->request->own_connection.length ? by_listener(lookup) : by_name(lookup);
}

/* Splits a target in absolute form (RFC 9112, 3.2.2). A URL parser would not leave its path as it was sent.
 */
static bool split_origin(struct lookup *lookup)
{
    struct slice url = lookup->target;
    struct slice scheme =
        slice_starts_with_caseless(url, SLICE("https")) ? SLICE("https://") : SLICE("http://");
    struct slice rest = target_path(slice_skip(url, scheme.length));
    lookup->authority = slice_cut(&rest, '/');
    lookup->origin = slice_take(url, scheme.length + lookup->authority.length);
    lookup->target = slice_skip(url, lookup->origin.length);
    return slice_starts_with_caseless(url, scheme) && lookup->authority.length &&
           slice_find(lookup->authority, '@') == lookup->authority.length;
}

static bool may_tunnel_to(const struct lookup *lookup, struct slice host)
{
    struct slice own = lookup->request->own_connection;
    if (own.length == 0)
        return router_knows_host(lookup->router, host, lookup->arena);
    const struct connection_settings *connection = settings_connection(lookup->router->settings, own);
    return connection &&
           (slice_equals_caseless(host, own) || slice_equals_caseless(host, connection->base_url.host));
}

/* A tunnel is only another way to send requests in proxy form: Postern reads all that goes through it. */
static struct route by_connect(const struct lookup *lookup)
{
    struct slice host = authority_host(lookup->target);
    if (lookup->request->tunnel_host.length || !slice_equals(authority_port(lookup->target), SLICE("80")))
        return REFUSE(lookup->arena, FAULT_BAD_REQUEST,
                      "Postern takes one CONNECT, to port 80: ask for http://NAME/PATH with Postern as the "
                      "proxy, and it "
                      "will use the port and the TLS of that connection's baseUrl.");
    if (!may_tunnel_to(lookup, host))
        return REFUSE(lookup->arena, FAULT_BAD_REQUEST,
                      "No connection of this listener has \"%.*s\" as its name or its host, so Postern opens "
                      "no tunnel to it.",
                      QUOTED(host));
    return (struct route){.kind = ROUTE_TUNNEL, .method = lookup->request->method, .target = host};
}

static bool names_tunnel(const struct route_request *request, struct slice authority)
{
    struct slice port = authority_port(authority);
    return slice_equals_caseless(authority_host(authority), request->tunnel_host) &&
           (port.length == 0 || slice_equals(port, SLICE("80")));
}

struct route route_find(const struct router *router, const struct route_request *request, struct arena *arena)
{
    struct lookup lookup = {.router = router, .request = request, .arena = arena, .target = request->target};
    if (slice_equals(request->method, SLICE("CONNECT")))
        return by_connect(&lookup);
    if (request->tunnel_host.length && slice_starts_with(request->target, SLICE("/")))
        lookup.target = ARENA_JOIN(arena, SLICE("http://"), request->host, request->target);
    if (!target_is_clean(lookup.target))
        return REFUSE(arena, FAULT_BAD_REQUEST,
                      "The target holds a space, a control character or a \"#\": percent-encode it.");
    bool is_readable = slice_starts_with(lookup.target, SLICE("/")) || split_origin(&lookup);
    if (request->tunnel_host.length &&
        !(names_tunnel(request, request->host) && names_tunnel(request, lookup.authority)))
        return REFUSE(arena, FAULT_BAD_REQUEST, "A request in this tunnel must have \"%.*s\" as its Host.",
                      QUOTED(request->tunnel_host));
    if (!is_readable)
        return REFUSE(arena, FAULT_BAD_REQUEST,
                      "The target must be a path such as /NAME/PATH, or an http:// URL with no user name.");
    if (path_climbs(target_path(lookup.target), arena))
        return REFUSE(arena, FAULT_BAD_REQUEST,
                      "The path holds a \"..\" segment, which could lead out of baseUrl: send the path that "
                      "it stands for.");
    struct route route = dispatch(&lookup);
    route.is_confined = request->own_connection.length > 0;
    return route;
}

struct route route_restore(const struct router *router, struct slice connection, struct slice function,
                           struct slice method, struct slice target, struct arena *arena)
{
    const struct connection_settings *settings = settings_connection(router->settings, connection);
    if (!settings)
        return unknown_connection(connection, arena);
    if (function.length == 0)
        return ordinary_call(router, settings, method, target, (struct slice){0});
    /* A function that has moved is as good as gone: the request was made for the other API. */
    const struct function_settings *named = settings_function(router->settings, function);
    if (!named || named->connection != settings)
        return unknown_function(function, arena);
    return named_call(named, method, target, (struct slice){0});
}

const struct function_settings *route_policy_owner(const struct route *route)
{
    if (route->policy == route->connection->policy)
        return NULL;
    return OWNER_OF(route->policy, struct function_settings, policy);
}

/* A client that is given a base URL cannot ask for less than "/", and a webhook's URL must be met exactly. */
static struct slice own_target(const struct route *route)
{
    const struct tenants_settings *tenants = route->connection->tenants;
    bool has_no_path = tenants && tenants->supply_base_url && target_path(route->target).length == 1;
    return slice_skip(route->target, has_no_path);
}

struct slice route_api_target(const struct route *route, struct arena *arena)
{
    struct slice base = route->connection->base_url.path;
    struct slice own = own_target(route);
    if (slice_starts_with(own, SLICE("/")))
        base = path_without_final_slash(base);
    struct slice target = route_add_query(route->connection, ARENA_JOIN(arena, base, own), arena);
    return route->function ? target_with(target, &route->function->query, arena) : target;
}

struct slice route_add_base_query(const struct connection_settings *connection, struct slice api_target,
                                  struct arena *arena)
{
    if (!connection->base_query.count)
        return api_target;
    struct slice others = target_query(target_without(api_target, &connection->base_query, arena));
    return ARENA_JOIN(arena, target_path(api_target), SLICE("?"), connection->base_url.query,
                      others.length ? SLICE("&") : SLICE(""), others);
}

struct slice route_add_query(const struct connection_settings *connection, struct slice api_target,
                             struct arena *arena)
{
    return target_with(route_add_base_query(connection, api_target, arena), &connection->query, arena);
}
