/* The observer's spans: what requests, runs, pages and asks are called and what they hold, by OpenTelemetry's
 * conventions for HTTP. They hold only what the log may, so no query, no header and no path of a configured
 * URL, which is the credential of many a webhook.
 *
 *   request ─┬─ ask, token request                   a direct call
 *            ├─ page ─ ask, token request            a walk
 *            └─ run ─ ask, token request             one span for each stint
 */
#pragma once

#include "proxy/observe/observer.h"

/* A request for a call has come. With `traces`, what is not valid of a trace is taken out of `forwarded`. */
struct trace trace_request(const struct headers *received, struct headers *forwarded, struct slice id);

/* What its caller was given. */
struct reply {
    int status; /* 0 if it went away first */
    enum fault_code fault;
    bool is_cut;
};

/* Each of these ends and frees a span, which is not NULL. */
void trace_request_end(const struct observed *request, struct reply reply);
void trace_stint_end(const struct observed *run, int64_t page);
void trace_page_end(const struct observed *page, int64_t number);

/* An ask, or a token request. */
struct traced_ask {
    const struct connection_settings *connection;
    struct slice method;
    const struct url *url; /* as configured */
    struct slice target;   /* what follows that */
    bool is_for_token;
    int earlier; /* attempts of its call */
    int status;  /* of the answer's head, if one came */
    const struct outcome *outcome;
    struct slice detail;
};

/* Begins its span if `parent` is recorded, and names that in `headers`, which are in `arena`. */
MUST_USE struct span *trace_ask(const struct traceparent *parent, struct headers *headers,
                                struct arena *arena);
/* Likewise for an ask of a traced `call`. If a reload has turned traces off, it names the call's parent. */
MUST_USE struct span *trace_ask_under(const struct span *call, struct headers *headers, struct arena *arena);
void trace_ask_end(struct span *span, const struct traced_ask *ask);

/* Events. `span` may be NULL. `wait_ms` is 0 if it is not known beforehand. */
void trace_wait(struct span *span, const char *reason, span_ms wait_ms);
void trace_fallback(struct span *span, struct slice connection);
