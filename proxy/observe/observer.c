#include "proxy/observe/observer.h"

#include "policy/delivery/circuit.h"
#include "policy/routing/query.h"
#include "proxy/observe/audit.h"
#include "proxy/observe/tracing.h"

struct traceparent observed_traceparent(const struct observed *call)
{
    return call->span ? call->span->own : traceparent_or_start(call->trace.parent, call->id);
}

/* A page that fails takes its walk with it. */
static void fail_spans(const struct observed *call, const struct report *report)
{
    if (call->span)
        span_fail(call->span, report->fault, report->detail);
    if (call->trace.span)
        span_fail(call->trace.span, report->fault, report->detail);
}

/* A run that fails outside any call has no span open, so it gets one that takes no time. */
static void trace_fault(const struct observed *call, const struct report *report)
{
    struct observed failed = *call;
    if (!call->span)
        failed.span = span_join(call->trace.parent, call->id);
    fail_spans(&failed, report);
    if (failed.span != call->span)
        trace_stint_end(&failed, 0);
}

static void record(const struct observed *call, const struct report *report,
                   void (*write)(const struct audit_record *record))
{
    struct traceparent parent = observed_traceparent(call);
    write(&(struct audit_record){
        .id = call->id,
        .trace_id = traceparent_trace_id(&parent),
        .subject = call->subject,
        .fallback = call->fallback,
        .method = call->method,
        .path = target_path(call->target),
        .idempotency_key = call->key,
        .status = report->status,
        .fault = report->fault,
        .detail = report->detail,
        .asks = report->asks,
        .ask_count = report->ask_count,
        .duration_ms = report->duration_ms,
    });
}

void observe_asking(const struct observed *call)
{
    count_asking(call->counters);
}

void observe_ask(const struct observed *call, const struct outcome *outcome, span_ms duration_ms)
{
    count_ask(call->counters, outcome, duration_ms);
}

void observe_outcome(const struct observed *call, const struct outcome *outcome, struct slice detail)
{
    if (circuit_judge(outcome) == CIRCUIT_FAILURE)
        count_failure(call->counters, outcome, detail);
}

void observe_repeat(const struct observed *call, enum repeat_reason reason)
{
    count_repeat(call->counters, reason);
}

void observe_end(const struct observed *call, const struct report *report)
{
    count_call(call->counters, report->status, report->fault, report->detail, report->duration_ms);
    if (call->logged)
        record(call, report, audit_log_call);
    if (report->delivered)
        return;
    if (report->fault)
        fail_spans(call, report);
    bool comes_in_floods = report->fault == FAULT_CIRCUIT_OPEN || report->fault == FAULT_WINDOW_FULL ||
                           report->fault == FAULT_UNKNOWN_TENANT || report->fault == FAULT_TENANT_SUSPENDED;
    record(call, report, comes_in_floods && !call->is_event ? audit_write_shared : audit_write);
}

void observe_abandoned(const struct observed *call, bool while_asking)
{
    if (call->span)
        call->span->is_abandoned = true;
    count_abandoned(call->counters, while_asking);
}

void observe_waited_in_vain(const struct observed *call, bool while_asking)
{
    count_given_up(call->counters, while_asking);
}

void observe_given_up(const struct observed *call, bool safe, const struct report *report)
{
    struct report abandoned = *report;
    abandoned.detail = SLICE("The caller hung up while an ask was unanswered, so the API may have acted.");
    if (call->logged)
        record(call, &abandoned, audit_log_call);
    record(call, &abandoned, safe ? audit_write_shared : audit_write);
}

void observe_page_fault(const struct observed *page, const struct report *report)
{
    count_page_fault(page->counters, report->fault);
    trace_fault(page, report);
    record(page, report, audit_write);
}

void observe_run_fault(const struct observed *run, const struct report *report)
{
    if (run->counters) /* its age, which may be days, says nothing of the API's latency */
        count_call(run->counters, 0, report->fault, report->detail, 0);
    trace_fault(run, report);
    record(run, report, audit_write);
}

void observe_stray(enum fault_code fault)
{
    count_refusal(fault);
}
