#include "proxy/routes/front.h"

#include <inttypes.h>

#include "policy/aws/request.h"
#include "policy/message/access.h"
#include "policy/message/forward.h"
#include "policy/message/prefer.h"
#include "policy/settings/tenant.h"
#include "proxy/http/server/server.h"
#include "proxy/io/descriptors.h"
#include "proxy/io/random.h"
#include "proxy/observe/tracing.h"
#include "proxy/registry/pin.h"
#include "proxy/routes/direct.h"
#include "proxy/routes/refusal.h"
#include "proxy/routes/request.h"
#include "proxy/routes/runs/await.h"
#include "proxy/routes/runs/route.h"
#include "proxy/routes/tenants/call.h"
#include "proxy/routes/tenants/route.h"
#include "proxy/routes/walk.h"

/* Peers beyond those that calls can use, for idle ones and for callers that are to be refused. */
enum {
    SPARE_PEERS = 2048
};

static struct server *server;
static int64_t calls_under_way;     /* from the head's arrival; runs that are being handed over too */
static struct commons direct_calls; /* from the body's end, so that slow uploads cannot use them up */
static int64_t most_callers;        /* that there are descriptors for */
static mono_ms last_call_ended;

static void describe_call(struct caller *caller, bool *has_own_headers)
{
    const struct route *route = &caller->route;
    caller->id = random_id();
    bool prefers_run = prefer_find(&caller->headers, SLICE("respond-async"), NULL);
    caller->run = route->async || prefers_run;
    if (prefers_run)
        caller->awaited = prefer_wait(&caller->headers) ? AWAITED_A_WHILE : AWAITED_NOT;
    else if (route->async == ASYNC_WAIT)
        caller->awaited = AWAITED_TO_END;
    caller->forwarded =
        forward_headers(&caller->headers, route, caller->run, has_own_headers, &caller->arena);
    struct trace trace = trace_request(&caller->headers, &caller->forwarded, uuid_slice(&caller->id));
    caller->traceparent = trace.parent;
    caller->span = trace.span;
    caller->key = forward_callers_key(&caller->headers, route->policy);
    caller->key_is_callers = caller->key.length > 0;
    if (!caller->key_is_callers) {
        /* A run can then be found by its key with no index of such keys. */
        struct uuid key = caller->run ? caller->id : random_key();
        caller->key = arena_copy(&caller->arena, uuid_slice(&key));
    }
}

/* Here, so that a run neither stores it nor is told apart by it. */
static struct fault drop_callers_signature(struct caller *caller)
{
    if (caller->route.connection->auth.type != AUTH_AWS)
        return (struct fault){0};
    caller->route.target = aws_target_unsigned(caller->route.target, &caller->arena);
    return aws_check_payload(&caller->forwarded);
}

static struct route find_route(struct caller *caller)
{
    struct route_request request = {caller->method, caller->target, caller->own_connection,
                                    .tenant = own_headers_tenant(&caller->headers)};
    if (caller->tunnel) {
        request.tunnel_host = caller->tunnel->host;
        request.host = headers_get(&caller->headers, SLICE("Host"));
    }
    return route_find(registry_current()->router, &request, &caller->arena);
}

static const char *check_access(struct caller *caller, const struct route *route)
{
    struct access_request request = {
        .client_token = registry_current()->settings->client_token.value,
        .route = route,
        .names_listener =
            caller->over_tcp && !caller->tunnel && slice_starts_with(caller->target, SLICE("/")),
        .tunnel_token = caller->tunnel ? caller->tunnel->client_token : (struct secret){{0}},
    };
    return access_check(&request, &caller->headers);
}

static struct fault bad_request(const char *detail)
{
    return (struct fault){.code = FAULT_BAD_REQUEST, .detail = slice_of(detail)};
}

/* FAULT_NONE if the request may go on. A caller that is forbidden learns nothing of its route. */
static struct fault check_request(struct caller *caller)
{
    struct route route = find_route(caller);
    const char *forbidden = check_access(caller, &route);
    if (forbidden)
        return (struct fault){.code = FAULT_FORBIDDEN, .detail = slice_of(forbidden)};
    if (route.kind == ROUTE_TUNNEL) {
        caller->client_token.revealed =
            arena_copy(&caller->arena, registry_current()->settings->client_token.value.revealed);
        caller->route = route;
        return (struct fault){0};
    }
    /* HTTP/1.0 has no last chunk to leave out, and a Unix socket has no reset. */
    if (caller->http_1_0 && !caller->over_tcp)
        return bad_request(
            "Use HTTP/1.1 on a Unix socket (in nginx, proxy_http_version 1.1). With HTTP/1.0 a "
            "cut answer would look complete.");
    caller->route = route;
    if (caller->route.kind == ROUTE_REFUSED)
        return caller->route.fault;
    bool may_have_own = caller->route.kind != ROUTE_CALL;
    if (caller->route.kind == ROUTE_CALL) {
        describe_call(caller, &may_have_own);
        calls_under_way++;
        struct fault fault = drop_callers_signature(caller);
        if (fault.code)
            return fault;
    }
    if ((caller->run || caller->route.kind != ROUTE_CALL) &&
        registry_current()->settings->store.revealed.length == 0)
        return bad_request(
            "Runs, tenants and stored audit records need a store. Set \"store\" in the configuration, or "
            "pass --store.");
    if (!may_have_own)
        return (struct fault){0};
    caller->own = (struct own_headers){.is_run = caller->run, .read_at = wall_now()};
    return own_headers_read(&caller->headers, &caller->own, &caller->arena);
}

static struct fault open_account(struct caller *caller)
{
    if (caller->route.kind == ROUTE_TUNNEL)
        return (struct fault){0};
    struct account *account = caller->route.kind == ROUTE_CALL ? pin_account(caller->pin) : &readers_account;
    if (!budget_admits(account))
        return fault_make(&caller->arena, FAULT_OVERLOADED,
                          "%s their share of %zu bytes (limits.memoryBytes).",
                          account == &readers_account ? "Requests for runs and audit records hold"
                                                      : "This connection's calls hold",
                          budget.limit);
    caller->account = account;
    return (struct fault){0};
}

static int64_t admit(struct caller *caller)
{
    struct fault fault = check_request(caller);
    caller->pin = ARENA_NEW(&caller->arena, struct pin, 1);
    *caller->pin = pin_route(&caller->route);
    if (!fault.code && caller->route.tenant.length)
        tenant_call_pin_if_ready(caller);
    if (!fault.code)
        fault = open_account(caller);
    if (fault.code)
        front_refuse(caller, &fault);
    if (caller->route.kind == ROUTE_TENANTS)
        return TENANT_VALUES_BYTES;
    const struct limits *limits = &caller->pin->common->limits;
    return caller->run ? limits->stored_bytes : limits->body_bytes;
}

static struct fault too_many_calls(struct caller *caller, int64_t held)
{
    return fault_make(
        &caller->arena, FAULT_OVERLOADED,
        "The connection \"%s\" has %" PRId64 " direct calls under way, and no more of the %" PRId64
        " that all connections share are free for it (%s).",
        caller->route.connection->part.name.data, held, direct_calls.size,
        direct_calls.size < caller->pin->common->limits.calls ? "half of the limit on open files, ulimit -n"
                                                              : "limits.calls");
}

/* One that waits for a run holds as much as one that waits for a direct call. */
static bool count_caller(struct caller *caller)
{
    struct connection_state *state = caller->pin->connection->state;
    direct_calls.size = LESSER(caller->pin->common->limits.calls, most_callers);
    portion_judge(&direct_calls, &state->direct_calls, conduct_repute(&state->conduct, loop_now()));
    bool alone = registry_current()->settings->connection_count == 1 && !caller->route.connection->tenants;
    if (!portion_has_room(&direct_calls, &state->direct_calls, alone))
        return false;
    portion_take(&direct_calls, &state->direct_calls, 1);
    state->awaiting_callers += caller->awaited != AWAITED_NOT;
    caller->counted = true;
    return true;
}

static void handle_call(struct caller *caller)
{
    const struct function_settings *function = caller->route.function;
    bool must_wait = !caller->run || caller->awaited == AWAITED_TO_END;
    if (caller->awaited == AWAITED_A_WHILE && !count_caller(caller))
        caller->awaited = AWAITED_NOT;
    if (must_wait && !count_caller(caller)) {
        struct fault fault = too_many_calls(caller, caller->pin->connection->state->direct_calls.held);
        front_refuse(caller, &fault);
    } else if (caller->run) {
        runs_route_accept(caller);
    } else {
        (function && function->paginate.type != PAGING_NONE ? walk_route_handle : direct_handle)(caller);
    }
}

static void handle(struct caller *caller)
{
    if (caller->route.kind == ROUTE_RUNS)
        runs_route_handle(caller);
    else if (caller->route.kind == ROUTE_AUDIT)
        audit_route_handle(caller);
    else if (caller->route.kind == ROUTE_TENANTS)
        tenants_route_handle(caller);
    else if (caller->route.kind == ROUTE_TUNNEL)
        caller_open_tunnel(caller, (struct tunnel){caller->route.target, caller->client_token});
    else if (!caller->run && connection_is_pattern(caller->route.connection))
        tenant_call_await(caller, handle_call); /* a run's tenant is checked when the run is stored */
    else
        handle_call(caller);
}

static void finished(struct caller *caller)
{
    if (caller->span) {
        const struct observed request = observed_caller(caller);
        trace_request_end(&request, (struct reply){caller->status, caller->fault, caller->is_cut});
    }
    if (caller->counted) {
        portion_give_back(&direct_calls, &caller->pin->connection->state->direct_calls, 1);
        caller->pin->connection->state->awaiting_callers -= caller->awaited != AWAITED_NOT;
    }
    if (caller->route.kind == ROUTE_CALL) {
        calls_under_way--;
        last_call_ended = loop_now();
    }
    pin_release(caller->pin);
}

static struct server_limits server_limits(void)
{
    const struct limits *limits = &registry_current()->settings->limits;
    return (struct server_limits){(size_t)limits->head_bytes,
                                  (size_t)LESSER(most_callers, limits->calls + SPARE_PEERS)};
}

static bool listen_on_all(const struct listen_addresses *addresses, struct slice connection,
                          struct buffer *error)
{
    for (size_t i = 0; i < addresses->count; i++)
        if (!server_listen(server, &addresses->items[i], connection, error))
            return false;
    return true;
}

bool front_open(struct buffer *error)
{
    static const struct server_handler handler = {.admit = admit,
                                                  .handle = handle,
                                                  .finished = finished,
                                                  .refuse = front_refuse,
                                                  .limits = server_limits};
    const struct settings *settings = registry_current()->settings;
    most_callers = (int64_t)descriptors_allowed(DESCRIPTORS_FOR_CALLERS);
    server = server_new(&handler);
    bool listening = listen_on_all(&settings->listen, SLICE(""), error);
    for (size_t i = 0; listening && i < settings->connection_count; i++)
        listening = listen_on_all(&settings->connections[i]->listen, settings->connections[i]->name, error);
    return listening;
}

bool front_is_busy(void)
{
    return calls_under_way > 0;
}

mono_ms front_last_call_ended(void)
{
    return last_call_ended;
}

void front_close(void)
{
    struct slice detail = SLICE("Postern is stopping, and shutdown.graceMs has passed.");
    direct_stop_all(detail);
    walk_route_stop_all(detail);
    await_stop_all(detail);
    server_free(server);
    server = NULL;
}
