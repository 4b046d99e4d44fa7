#include "proxy/routes/request.h"

struct call_request request_of_caller(const struct caller *caller, enum call_kind kind)
{
    return (struct call_request){
        .kind = kind,
        .pin = *caller->pin,
        .route = &caller->route,
        .id = uuid_slice(&caller->id),
        .key = caller->key,
        .headers = caller->forwarded,
        .body = caller->body,
        .declares_length = caller->declares_length,
        .timeout_ms = caller->own.timeout_ms,
        .trace = {caller->traceparent, caller->span},
    };
}

struct observed observed_caller(const struct caller *caller)
{
    const struct route *route = &caller->route;
    return (struct observed){
        .counters = caller->pin->connection->state->counters,
        .id = uuid_slice(&caller->id),
        .subject = {route->connection->name, route->tenant, route->connection->tenant.number},
        .method = route->method.length ? route->method : caller->method,
        .target = route->target,
        .key = caller->key,
        .route = route,
        .trace = {traceparent_find(&caller->headers)},
        .span = caller->span,
        .logged = caller->pin->common->log.calls,
    };
}
