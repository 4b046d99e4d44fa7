#include "policy/message/problem.h"

#include "policy/value/json.h"

enum {
    USUAL_BODY_BYTES = 768
};

static void write_particulars(const struct fault *fault, wall_ms now, struct buffer *body)
{
    if (fault->connection.length) {
        json_write_text(body, "connection", fault->connection);
        if (fault->tenant.length)
            json_write_text(body, "tenant", fault->tenant);
        json_write_integer(body, "attempts", fault->attempts);
    }
    if (fault->retry_in_ms > 0)
        json_write_time(body, "retryAt", now + fault->retry_in_ms);
    if (fault->upstream_status)
        json_write_integer(body, "upstreamStatus", fault->upstream_status);
    if (fault->upstream_body.length)
        json_write_text(body, "upstreamBody", slice_take(fault->upstream_body, FAULT_UPSTREAM_BODY_BYTES));
    if (fault->outcome_unknown)
        json_write_raw(body, "outcomeUnknown", SLICE("true"));
}

static void write_body(const struct fault *fault, int status, wall_ms now, struct buffer *body,
                       struct arena *arena)
{
    const struct fault_kind *kind = fault_kind(fault->code);
    struct slice code = slice_of(kind->code);
    struct slice detail = json_quote(fault->detail.length ? fault->detail : slice_of(kind->title), arena);
    buffer_reserve(body, USUAL_BODY_BYTES);
    buffer_append(body, SLICE("{"));
    json_write_text(body, "type", ARENA_JOIN(arena, SLICE("urn:postern:fault:"), code));
    json_write_text(body, "title", slice_of(kind->title));
    json_write_integer(body, "status", status);
    json_write_raw(body, "detail", detail);
    json_write_text(body, "code", code);
    write_particulars(fault, now, body);
    /* Stripe's SDKs take a body without this for a success. */
    json_write_raw(body, "error", SLICE("{\"type\":\"api_error\""));
    json_write_text(body, "code", code);
    json_write_raw(body, "message", detail);
    buffer_append(body, SLICE("}}\n"));
}

static void write_headers(const struct fault *fault, struct headers *headers, struct arena *arena)
{
    const struct fault_kind *kind = fault_kind(fault->code);
    struct slice proxy_status = ARENA_JOIN(arena, SLICE("postern; error="), slice_of(kind->proxy_error));
    if (fault->upstream_status)
        proxy_status =
            arena_format(arena, "%s; received-status=%d", proxy_status.data, fault->upstream_status);
    headers_add(headers, arena, SLICE("Content-Type"), SLICE("application/problem+json"));
    headers_add(headers, arena, SLICE("Postern-Fault"), slice_of(kind->code));
    headers_add(headers, arena, SLICE("Proxy-Status"), proxy_status);
    if (fault->retry_in_ms > 0)
        headers_add(headers, arena, SLICE("Retry-After"),
                    arena_number(arena, (uint64_t)(fault->retry_in_ms + SECOND_MS - 1) / SECOND_MS));
    /* OpenAI's and Stripe's SDKs would otherwise send the call again. */
    if (fault->outcome_unknown && fault->unsafe) {
        headers_add(headers, arena, SLICE("X-Should-Retry"), SLICE("false"));
        headers_add(headers, arena, SLICE("Stripe-Should-Retry"), SLICE("false"));
    }
}

int problem_write(const struct fault *fault, wall_ms now, struct headers *headers, struct buffer *body,
                  struct arena *arena)
{
    int status = fault->status ? fault->status : fault_kind(fault->code)->status;
    write_headers(fault, headers, arena);
    write_body(fault, status, now, body, arena);
    return status;
}
