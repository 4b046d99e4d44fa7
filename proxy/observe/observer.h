/* The one observer of calls. It is told what happens to each, and makes counters, the `log.calls` line,
 * audit records and, through tracing.h, spans of that. For the loop's thread. It keeps nothing that it is
 * given. */
#pragma once

#include "policy/routing/route.h"
#include "proxy/observe/counters.h"
#include "proxy/observe/span.h"
#include "proxy/store/runs/audit_subject.h"

/* Where a call stands in a trace. Both are borrowed. */
struct trace {
    struct slice parent; /* a traceparent, which may be malformed or empty: see traceparent_or_start() */
    struct span *span;   /* the one that it names, if that is ours and still open */
};

/* Which call, page or run is meant. */
struct observed {
    struct connection_counters *counters;
    struct slice id;
    struct audit_subject subject;
    struct slice fallback; /* the connection that it is at and `counters` are of, if not the subject's */
    struct slice method;
    struct slice target; /* without `baseUrl`'s path */
    struct slice key;
    const struct route *route; /* NULL for a run outside any call */
    struct trace trace;
    struct span *span; /* that of a page or a stint, and else the trace's; NULL unless it is recorded */
    bool logged;       /* `log.calls` */
    bool is_event;     /* its audit record is never shared with others */
};

/* How it ended. */
struct report {
    bool delivered; /* so it needs no audit record */
    int status;     /* of the last answer */
    enum fault_code fault;
    struct slice detail;
    const struct ask_record *asks;
    size_t ask_count;
    span_ms duration_ms;
};

/* Its trace, and the span there that its asks are under. */
struct traceparent observed_traceparent(const struct observed *call);

/* An ask goes out. */
void observe_asking(const struct observed *call);
/* An ask's answer began, or it failed before one did. */
void observe_ask(const struct observed *call, const struct outcome *outcome, span_ms duration_ms);
/* An attempt met this: an ask's outcome, the cut of its answer, or the failure of a token request. */
void observe_outcome(const struct observed *call, const struct outcome *outcome, struct slice detail);
void observe_repeat(const struct observed *call, enum repeat_reason reason);

/* It came to its end, or was refused before it began. */
void observe_end(const struct observed *call, const struct report *report);
/* A direct caller hung up, or a run was cancelled, before the end. */
void observe_abandoned(const struct observed *call, bool while_asking);
/* Besides: it was a direct caller, who was waiting for an ask, sent or not, or else for a token. */
void observe_waited_in_vain(const struct observed *call, bool while_asking);
/* Besides: it was a direct caller, and an ask had been sent and not answered. */
void observe_given_up(const struct observed *call, bool safe, const struct report *report);
/* A page could not be asked for, or could not be read though its call was answered. */
void observe_page_fault(const struct observed *page, const struct report *report);
/* A run failed outside any call. It has no counters if its connection has left the configuration. */
void observe_run_fault(const struct observed *run, const struct report *report);
/* A request that belongs to no connection was refused. */
void observe_stray(enum fault_code fault);
