#include "proxy/routes/runs/ending.h"

#include <stdlib.h>

#include "policy/delivery/acted.h"
#include "policy/value/memory.h"
#include "proxy/routes/runs/answer.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/download.h"
#include "proxy/runs/history.h"
#include "proxy/runs/packing.h"

/* ---- Answers ---- */

/* As route_rewrite_links() would have put it. */
static struct slice base_for(struct caller *caller)
{
    struct slice base = caller->route.caller_base;
    struct slice host = headers_get(&caller->headers, SLICE("Host"));
    bool proxy_form = base.length && base.data[0] != '/';
    return proxy_form || !host.length ? base : ARENA_JOIN(&caller->arena, SLICE("http://"), host, base);
}

void ending_relay(struct caller *caller, const struct stored_run *run, const struct stored_answer *answer)
{
    struct headers headers =
        answer_headers_for(caller, answer->headers, caller->route.connection->name, base_for(caller));
    caller->attempts = (int)run->attempts;
    /* An event that nobody waited for is done whatever became of its answer. */
    if (headers_find(&headers, SLICE("Postern-Truncated"))) {
        refuse_with(caller, FAULT_RUN_CONFLICT,
                    "The run %s is done with a %d, but only a part of that answer is kept. Its "
                    "/response?partial=true gives that part.",
                    caller->id.text, run->status);
        return;
    }
    caller->relays = true;
    download_body(caller, run->status, headers, answer->body,
                  reading_of(run, answer->series, answer->length));
}

/* ---- Faults ---- */

struct fault ending_fault(struct caller *caller, const struct stored_run *run, struct fault fault)
{
    bool is_in_doubt = run->fault == FAULT_OUTCOME_UNKNOWN ||
                       fault_hides_doubt(run_leaves_doubt(run), fault.upstream_status);
    fault.connection = caller->route.connection->name;
    fault.attempts = (int)run->attempts;
    fault.outcome_unknown |= is_in_doubt || history_unpack(run, &caller->arena).call.progress.lost_an_ask;
    /* While a run goes on, its key makes it safe to send again. */
    fault.unsafe = (run_is_finished(run->state) || !caller->key_is_callers) &&
                   (run->exposure == EXPOSURE_UNSAFE || !retry_is_safe(caller->route.policy, run->method));
    return fault;
}

struct quoting {
    struct store_reading reading;
    struct caller *caller;
    struct fault fault; /* its text is the caller's */
};

/* The fault is certain, so it goes without its quote if that cannot be read. */
static void on_quoted(struct store_job *job)
{
    struct quoting *quoting = OWNER_OF(job, struct quoting, reading.job);
    if (job->result == STORE_OK)
        quoting->fault.upstream_body = buffer_slice(&quoting->reading.bytes);
    if (quoting->caller)
        caller_refuse(quoting->caller, &quoting->fault);
    buffer_release(&quoting->reading.bytes);
    free(quoting);
}

static void quote_from_parts(struct caller *caller, struct fault fault, struct store_reading reading)
{
    struct quoting *quoting = NEW(struct quoting);
    *quoting = (struct quoting){reading, caller, fault};
    quoting->reading.job.done = on_quoted;
    caller_wait(caller, &forget_caller, &quoting->caller);
    store_read_parts(&quoting->reading);
}

/* The answer that a run keeps may be an earlier ask's, of which its fault says nothing. */
static void tell_failure(struct caller *caller, const struct stored_run *run,
                         const struct stored_answer *answer)
{
    struct arena *arena = &caller->arena;
    struct fault fault = {.code = run->fault, .detail = arena_copy(arena, run->detail)};
    struct call_history call = history_unpack(run, arena).call;
    bool is_of_ask = call.ask_count && answer->kept && run->fault != FAULT_RUN_EXPIRED &&
                     run->fault != FAULT_OUTCOME_UNKNOWN;
    bool was_answered = is_of_ask && call.asks[call.ask_count - 1].status;
    struct headers headers = unpack_headers(answer->headers, arena);
    if (was_answered || (is_of_ask && headers_find(&headers, SLICE("Postern-Truncated"))))
        fault.upstream_status = run->status;
    fault = ending_fault(caller, run, fault);
    if (call.ask_count && call.asks[call.ask_count - 1].connection.length)
        fault.connection = arena_copy(arena, call.asks[call.ask_count - 1].connection);
    if (was_answered && answer->length > (int64_t)answer->body.length) {
        quote_from_parts(caller, fault, reading_of(run, answer->series, FAULT_UPSTREAM_BODY_BYTES));
        return;
    }
    fault.upstream_body = was_answered ? answer->body : (struct slice){0};
    caller_refuse(caller, &fault);
}

void ending_tell(struct caller *caller, const struct stored_run *run, const struct stored_answer *answer)
{
    assert(run_is_finished(run->state));
    if (run->state == RUN_CANCELLED) {
        struct fault fault =
            fault_make(&caller->arena, FAULT_RUN_CONFLICT, "The run %s was cancelled.", run->id.data);
        fault = ending_fault(caller, run, fault);
        caller_refuse(caller, &fault);
    } else if (run->state == RUN_FAILED) {
        tell_failure(caller, run, answer);
    } else if (run->pages) {
        caller->attempts = (int)run->attempts;
        download_dataset(caller, ndjson_headers(&caller->arena), run);
    } else {
        ending_relay(caller, run, answer);
    }
}
