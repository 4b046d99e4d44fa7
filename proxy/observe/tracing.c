#include "proxy/observe/tracing.h"

#include "policy/routing/query.h"
#include "policy/trace/otlp.h"
#include "proxy/observe/exporter.h"

enum {
    CLIENT_ERRORS_FROM = 400,
    SERVER_ERRORS_FROM = 500,
};

/* ---- What all spans have ---- */

static bool is_known_method(struct slice method)
{
    static const struct slice known[] = {SLICE_INIT("GET"),     SLICE_INIT("POST"),   SLICE_INIT("PUT"),
                                         SLICE_INIT("PATCH"),   SLICE_INIT("DELETE"), SLICE_INIT("HEAD"),
                                         SLICE_INIT("OPTIONS"), SLICE_INIT("TRACE"),  SLICE_INIT("QUERY")};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (slice_equals(method, known[i]))
            return true;
    return false;
}

/* Any token is a method, but names have to be few. */
static struct slice name_for(struct slice method)
{
    return is_known_method(method) ? method : SLICE("HTTP");
}

static void write_method(struct buffer *out, struct slice method)
{
    bool is_known = is_known_method(method);
    OTLP_TEXT(out, "http.request.method", is_known ? method : SLICE("_OTHER"));
    if (!is_known)
        OTLP_TEXT(out, "http.request.method_original", method);
}

static void write_owner(struct buffer *out, struct slice connection, struct slice tenant)
{
    OTLP_TEXT(out, "postern.connection", connection);
    if (tenant.length)
        OTLP_TEXT(out, "postern.tenant", tenant);
}

static struct slice code_of(enum fault_code fault)
{
    return fault ? slice_of(fault_kind(fault)->code) : (struct slice){0};
}

/* Without another `error`, it is one if the status that policy went by is `least_error` or more. */
static void finish(struct span *span, struct buffer *out, struct slice error, int judged, int least_error)
{
    if (span->status)
        OTLP_NUMBER(out, "http.response.status_code", span->status);
    if (span->is_abandoned)
        OTLP_TRUE(out, "postern.abandoned");
    if (error.length || judged < least_error) {
        span_end_writing(span, out, error);
        return;
    }
    SCOPED(arena_release) struct arena scratch = {0};
    span_end_writing(span, out, arena_number(&scratch, (uint64_t)judged));
}

/* ---- Requests, runs and pages ---- */

static bool has_trace_fields(const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        if (headers->items[i].kind == HEADER_TRACEPARENT || headers->items[i].kind == HEADER_TRACESTATE)
            return true;
    return false;
}

struct trace trace_request(const struct headers *received, struct headers *forwarded, struct slice id)
{
    struct slice parent = traceparent_find(received);
    if (!exporter_settings())
        return (struct trace){parent};
    struct traceparent read;
    bool is_valid = traceparent_read(parent, &read);
    /* A tracestate means nothing in another trace than its own. */
    if (!is_valid && has_trace_fields(forwarded)) {
        headers_remove(forwarded, SLICE("traceparent"));
        headers_remove(forwarded, SLICE("tracestate"));
    }
    struct span *span = is_valid ? span_begin(&read) : span_join((struct slice){0}, id);
    return (struct trace){span ? traceparent_slice(&span->own) : parent, span};
}

/* What follows the connection's name in `http.route`. */
static struct slice template_of(const struct observed *call)
{
    const struct function_settings *function = call->route ? route_policy_owner(call->route) : NULL;
    return function ? target_path(function->path) : SLICE("/*");
}

static struct buffer *begin_call(const struct observed *call, enum span_kind kind, struct slice word)
{
    struct slice connection = call->subject.connection;
    struct slice template = template_of(call);
    const struct slice name[] = {word, SLICE(" /"), connection, template};
    struct buffer *out = span_begin_writing(call->span, kind, name, COUNT_OF(name));
    if (!out)
        return NULL;
    write_method(out, call->method);
    OTLP_TEXT(out, "http.route", SLICE("/"), connection, template);
    OTLP_TEXT(out, "url.path", SLICE("/"), connection, target_path(call->target));
    OTLP_TEXT(out, "postern.id", call->id);
    write_owner(out, connection, call->subject.tenant);
    if (call->route && call->route->function)
        OTLP_TEXT(out, "postern.function", call->route->function->name);
    if (call->span->fault)
        OTLP_TEXT(out, "postern.fault", code_of(call->span->fault));
    return out;
}

void trace_request_end(const struct observed *request, struct reply reply)
{
    struct span *span = request->span;
    span->status = reply.status;
    span->is_abandoned |= !reply.status;
    if (reply.fault && !span->fault)
        span_fail(span, reply.fault, (struct slice){0});
    struct buffer *out = begin_call(request, SPAN_SERVER, name_for(request->method));
    if (!out)
        return;
    OTLP_TEXT(out, "url.scheme", SLICE("http"));
    /* A 4xx is no error of a server's, even if it is a fault. */
    struct slice error =
        reply.is_cut || reply.status >= SERVER_ERRORS_FROM ? code_of(span->fault) : SLICE("");
    finish(span, out, reply.is_cut && !error.length ? SLICE("_OTHER") : error, reply.status,
           SERVER_ERRORS_FROM);
}

static void end_part(const struct observed *call, enum span_kind kind, struct slice word, int64_t page)
{
    struct buffer *out = begin_call(call, kind, word);
    if (!out)
        return;
    if (page)
        OTLP_NUMBER(out, "postern.page", page);
    finish(call->span, out, code_of(call->span->fault), 0, SERVER_ERRORS_FROM);
}

void trace_stint_end(const struct observed *run, int64_t page)
{
    end_part(run, SPAN_CONSUMER, SLICE("run"), page);
}

void trace_page_end(const struct observed *page, int64_t number)
{
    end_part(page, SPAN_INTERNAL, SLICE("page"), number);
}

/* ---- Asks ---- */

static void name_parent(const struct traceparent *parent, struct headers *headers, struct arena *arena)
{
    headers_set(headers, arena, SLICE("traceparent"), arena_copy(arena, traceparent_slice(parent)));
}

struct span *trace_ask(const struct traceparent *parent, struct headers *headers, struct arena *arena)
{
    struct span *span = span_begin(parent);
    if (span)
        name_parent(&span->own, headers, arena);
    return span;
}

struct span *trace_ask_under(const struct span *call, struct headers *headers, struct arena *arena)
{
    struct span *span = trace_ask(&call->own, headers, arena);
    if (!span && !call->is_root)
        name_parent(&call->parent, headers, arena);
    return span;
}

static void write_address(struct buffer *out, const struct url *url, struct slice target)
{
    struct slice host = url->host;
    if (slice_starts_with(host, SLICE("[")))
        host = (struct slice){host.data + 1, host.length - 2};
    OTLP_TEXT(out, "server.address", host);
    OTLP_NUMBER(out, "server.port", url->port);
    OTLP_TEXT(out, "url.full", url->secure ? SLICE("https://") : SLICE("http://"), url->authority,
              url->path.length > 1 ? SLICE("/REDACTED") : SLICE(""), target_path(target));
}

void trace_ask_end(struct span *span, const struct traced_ask *ask)
{
    const struct outcome *outcome = ask->outcome;
    span->status = ask->status;
    span->is_abandoned = !ask->status && !outcome->fault;
    if (outcome->fault)
        span_fail(span, outcome->fault, ask->detail);
    struct slice name = name_for(ask->method);
    struct buffer *out = span_begin_writing(span, SPAN_CLIENT, &name, 1);
    if (!out)
        return;
    write_method(out, ask->method);
    write_address(out, ask->url, ask->target);
    write_owner(out, ask->connection->name, ask->connection->tenant.id);
    if (ask->is_for_token)
        OTLP_TRUE(out, "postern.token_request");
    if (ask->earlier)
        OTLP_NUMBER(out, "http.request.resend_count", ask->earlier);
    if (outcome_treated_as(outcome))
        OTLP_NUMBER(out, "postern.treated_as", outcome_treated_as(outcome));
    finish(span, out, code_of(outcome->fault), outcome->status, CLIENT_ERRORS_FROM);
}

/* ---- Events ---- */

void trace_wait(struct span *span, const char *reason, span_ms wait_ms)
{
    struct buffer *out = span && reason ? span_begin_event(span, SLICE("wait")) : NULL;
    if (!out)
        return;
    OTLP_TEXT(out, "postern.wait.reason", slice_of(reason));
    if (wait_ms > 0)
        OTLP_NUMBER(out, "postern.wait.ms", wait_ms);
    span_end_event(span);
}

void trace_fallback(struct span *span, struct slice connection)
{
    struct buffer *out = span ? span_begin_event(span, SLICE("fallback")) : NULL;
    if (!out)
        return;
    OTLP_TEXT(out, "postern.connection", connection);
    span_end_event(span);
}
