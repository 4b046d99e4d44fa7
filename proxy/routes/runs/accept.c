/* Stores a call as a run, and once it is on disk answers 202 or lets its caller wait. */
#include <inttypes.h>
#include <stdlib.h>

#include "policy/message/same_request.h"
#include "policy/runs/on_end.h"
#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/observe/tracing.h"
#include "proxy/routes/refusal.h"
#include "proxy/routes/runs/await.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/route.h"
#include "proxy/runs/changes.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/packing.h"
#include "proxy/store/clock.h"
#include "proxy/store/runs/accept.h"

struct intake {
    struct store_accept accept;
    struct caller *caller;
    struct body *body;
    char storage[768];
};

static void confirm(struct caller *caller, const struct stored_run *run, bool is_new)
{
    if (caller->awaited)
        await_run(caller, run, is_new);
    else
        reply_with_run(caller, 202, run);
}

static void refuse_reused_key(struct caller *caller, const struct stored_run *run, struct slice difference)
{
    refuse_with(caller, FAULT_KEY_REUSED,
                "The run %s has this idempotency key, but another %s. That run stands, and this request "
                "was not accepted.",
                run->id.data, difference.data);
}

/* Headers are compared as they are stored, not by a digest, so that the fault can name the one that differs.
 * Postern-Not-Before may differ, since "in a minute" is another time at each try. */
static void reply_with_known(struct caller *caller, const struct stored_run *run)
{
    struct headers first = unpack_headers(run->headers, &caller->arena);
    struct slice header = request_difference(&first, &caller->forwarded, &caller->route, &caller->arena);
    if (!slice_equals(run->order, caller->own.order))
        header = SLICE("Postern-Order");
    if (header.length) {
        refuse_reused_key(caller, run, ARENA_JOIN(&caller->arena, slice_take(header, 100), SLICE(" header")));
        return;
    }
    memcpy(caller->id.text, run->id.data, LESSER(run->id.length, UUID_LENGTH));
    caller->attempts = (int)run->attempts;
    confirm(caller, run, false);
}

static void refuse_over_limit(struct caller *caller, int64_t most_bytes)
{
    static mono_ms log_again_at;
    if (loop_now() >= log_again_at) {
        log_again_at = loop_now() + MINUTE_MS;
        log_message(LOG_LEVEL_ERROR, "store_full",
                    "New runs are refused, since they would take the store past runs.maxBytes.");
    }
    refuse_with(caller, FAULT_STORE_UNAVAILABLE,
                "The store is full: this run would take it past %" PRId64 " bytes (runs.maxBytes).",
                most_bytes);
}

static void trace_waits(struct span *span, const struct stored_run *run)
{
    if (run->not_before)
        trace_wait(span, run_wait_name(WAIT_FOR_NOT_BEFORE), run->not_before - store_now());
    if (run->blocked)
        trace_wait(span, run_wait_name(WAIT_FOR_ORDER), 0);
}

static void respond(struct caller *caller, const struct store_accept *accept)
{
    switch (accept->acceptance) {
    case ACCEPT_NEW:
        trace_waits(caller->span, &accept->run);
        confirm(caller, &accept->run, true);
        break;
    case ACCEPT_KNOWN:
        reply_with_known(caller, &accept->known);
        break;
    case ACCEPT_KEY_REUSED:
        refuse_reused_key(caller, &accept->known, SLICE("method, target or body"));
        break;
    case ACCEPT_OVER_LIMIT:
        refuse_over_limit(caller, accept->most_bytes);
        break;
    case ACCEPT_DISK_FULL:
        refuse_with(caller, FAULT_STORE_UNAVAILABLE, "The store's disk is full.");
        break;
    case ACCEPT_UNKNOWN_TENANT:
        refuse_for_tenant(caller, (struct tenant_found){TENANT_UNKNOWN});
        break;
    case ACCEPT_UNREADABLE:
        refuse_with(caller, FAULT_STORE_UNAVAILABLE, "The request's temporary file could not be read.");
        break;
    }
}

static void on_stored(struct store_job *job)
{
    struct intake *intake = OWNER_OF(job, struct intake, accept.job);
    struct store_accept *accept = &intake->accept;
    if (job->result != STORE_FAILED && accept->acceptance == ACCEPT_NEW && !accept->run.blocked)
        runs_accepted(accept->lane, accept->run.due_at);
    if (may_respond(intake->caller, job))
        respond(intake->caller, accept);
    else if (accept->run.tethered && job->result != STORE_FAILED)
        await_abandon(accept->run.id);
    if (intake->body)
        body_free(intake->body);
    store_accept_release(accept);
    free(intake);
}

/* 0 if there is none. */
static store_ms end_of(struct delay delay)
{
    if (delay.span_ms)
        return store_now() + delay.span_ms;
    return delay.until ? store_from_wall(delay.until) : 0;
}

/* Nothing of a caller's but a valid traceparent, since the column is not sealed. */
static struct slice traceparent_to_keep(struct caller *caller)
{
    struct traceparent parent;
    return traceparent_read(caller->traceparent, &parent)
               ? arena_copy(&caller->arena, traceparent_slice(&parent))
               : SLICE("");
}

static struct stored_run describe(struct caller *caller)
{
    const struct route *route = &caller->route;
    store_ms not_before = end_of(caller->own.delay);
    return (struct stored_run){
        .id = uuid_slice(&caller->id),
        .connection = route->connection->name,
        .tenant = route->tenant,
        .function = route->function ? route->function->name : (struct slice){0},
        .key = caller->key,
        .order = caller->own.order,
        .on_end = on_end_pack(on_end_of(registry_current()->settings, route->policy), &caller->arena),
        .state = not_before ? RUN_PARKED : RUN_QUEUED,
        .created_at = wall_now(),
        .not_before = not_before,
        .due_at = not_before ? not_before : store_now(),
        .awaited = caller->awaited,
        .tethered = await_tethers(caller),
        .traceparent = traceparent_to_keep(caller),
        .method = route->method,
        .target = route->target,
        .headers = pack_headers(&caller->forwarded, &caller->arena),
        .body_length = caller->body || caller->declares_length ? body_length(caller->body) : -1,
    };
}

void runs_route_accept(struct caller *caller)
{
    struct intake *intake = NEW(struct intake);
    struct store_accept *accept = &intake->accept;
    struct stored_run run = describe(caller);
    arena_init(&accept->arena, intake->storage, sizeof intake->storage);
    accept->job.done = on_stored;
    accept->run = run_copy(&run, &accept->arena);
    accept->lane = lane_name((struct lane){run.connection, run.function, false, run.tenant}, &accept->arena);
    accept->body = intake->body = caller->body ? body_retain(caller->body) : NULL;
    accept->key_is_callers = caller->key_is_callers;
    accept->safe = retry_is_safe(caller->route.policy, caller->route.method);
    accept->most_bytes = caller->pin->common->runs.max_bytes;
    intake->caller = caller;
    caller_wait(caller, &forget_caller, &intake->caller);
    /* Its claim then follows it in the same transaction, which saves the caller a commit. But whose turn it
     * is in an order key's line, and whether a tenant exists, are known only later in that. */
    if (caller->awaited && !run.order.length && !run.tenant.length)
        dispatch_expect(accept->lane, accept->run.due_at);
    store_accept(accept);
}
