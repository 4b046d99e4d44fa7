#include "proxy/routes/runs/await.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/message/prefer.h"
#include "policy/value/memory.h"
#include "proxy/routes/refusal.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/ending.h"
#include "proxy/runs/changes.h"
#include "proxy/runs/failure.h"
#include "proxy/runs/hindrance.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/clock.h"
#include "proxy/store/runs/change.h"
#include "proxy/store/runs/save.h"
#include "proxy/store/store.h"

/* An answer up to this is copied from its stint as soon as it is synced. A larger one is read back at the
 * caller's pace. */
#define COPIED_ANSWER_BYTES (64 * KIB)

/* It outlives its caller while the store has a job of it, and it has one at most. */
struct await {
    struct caller *caller; /* NULL once that has its response, or has gone */
    struct uuid id;
    bool tethered;
    struct waiter waiter;
    struct timer patience;
    bool is_out_of_patience;
    struct timer next_look;
    mono_ms began_at;
    mono_ms failing_since; /* while the store cannot be read */

    enum {
        IDLE,
        LOOKING,
        CANCELLING
    } job;
    bool look_again;
    struct store_lookup lookup;
    struct store_change cancel;
    struct fault parting; /* what the caller gets once the run is cancelled */

    struct stored_run seen; /* when it was last read */
    struct arena seen_arena;
    LIST_ENTRY(await) link; /* while it has a caller */
};

static LIST_HEAD(, await) all = LIST_HEAD_INITIALIZER(all);

static void free_if_over(struct await *await)
{
    if (await->caller || await->job != IDLE)
        return;
    arena_release(&await->lookup.arena);
    arena_release(&await->cancel.arena);
    arena_release(&await->seen_arena);
    free(await);
}

/* Returns the caller, to be responded to. */
static struct caller *let_go(struct await *await)
{
    struct caller *caller = await->caller;
    await->caller = NULL;
    LIST_REMOVE(await, link);
    waiter_stop(&await->waiter);
    timer_stop(&await->patience);
    timer_stop(&await->next_look);
    return caller;
}

/* ---- Ending the wait before the run's end ---- */

static void look(struct await *await);

/* Nothing else audits a call whose run is cancelled. */
static void refuse(struct await *await, const struct stored_run *run, struct fault fault)
{
    struct caller *caller = let_go(await);
    fault = ending_fault(caller, run, fault);
    (await->tethered ? front_refuse : caller_refuse)(caller, &fault);
}

static void on_cancelled(struct store_job *job)
{
    struct await *await = OWNER_OF(job, struct await, cancel.job);
    const struct store_change *cancel = &await->cancel;
    if (job->result != STORE_OK) {
        await->parting.outcome_unknown = true;
        if (await->caller)
            refuse(await, &await->seen, await->parting);
        if (store_retry(job))
            return;
    } else if (cancel->change == CHANGE_CANCELLED) {
        runs_cancelled(&cancel->run, store_now());
        if (await->caller)
            refuse(await, &cancel->run, await->parting);
        else if (run_leaves_doubt(&cancel->run) && !await->parting.code)
            failure_report_given_up(&cancel->run);
    }
    await->job = IDLE;
    await->tethered = false;
    if (await->caller) /* the run has ended by itself just in time */
        look(await);
    free_if_over(await);
}

static void cancel_run(struct await *await)
{
    await->job = CANCELLING;
    await->cancel = (struct store_change){
        .job.done = on_cancelled, .id = uuid_slice(&await->id), .spares_finished = true};
    store_remove(&await->cancel);
}

/* Once the caller has gone, or has been told that the run's end is not known. */
static void leave_run(struct await *await)
{
    if (await->tethered && await->job == IDLE)
        cancel_run(await);
    free_if_over(await);
}

/* The API may yet act on a run that goes on, so its caller must not take the fault for a no. */
static struct fault with_fate(const struct await *await, struct fault fault)
{
    fault.outcome_unknown |= !await->tethered;
    fault.detail =
        arena_format(&await->caller->arena, "%.*s The run %s %s", SLICE_ARGS(fault.detail), await->id.text,
                     await->tethered ? "is cancelled, since it has no idempotency key of the caller's."
                                     : "goes on, and the same idempotency key gives its answer.");
    return fault;
}

/* A tethered run is cancelled first, so that the call cannot be sent anew while it lives. */
static void give_up(struct await *await, struct fault fault)
{
    await->parting = with_fate(await, fault);
    if (await->tethered)
        cancel_run(await);
    else
        refuse(await, &await->seen, await->parting);
}

/* For when the store cannot be waited for. */
static void give_up_at_once(struct await *await, struct fault fault)
{
    if (await->caller->awaited == AWAITED_A_WHILE) {
        reply_with_run(let_go(await), 202, &await->seen);
        return;
    }
    fault.outcome_unknown = true;
    await->parting.code = fault.code;
    refuse(await, &await->seen, with_fate(await, fault));
}

/* ---- Looking at the run ---- */

static void on_next_look(struct timer *timer)
{
    look(OWNER_OF(timer, struct await, next_look));
}

static struct fault too_long(struct caller *caller, struct hindrance hindrance)
{
    struct fault fault = fault_make(
        &caller->arena, FAULT_WAIT_TOO_LONG,
        "The call would wait %" PRId64 " ms (%s), and its caller waits at most %" PRId64 " ms (retry.maxMs).",
        hindrance.least_ms, run_wait_name(hindrance.wait), caller->route.policy->retry.max_ms);
    fault.retry_in_ms = hindrance.least_ms;
    return fault;
}

static struct fault timed_out(struct caller *caller)
{
    return fault_make(&caller->arena, FAULT_CALL_TIMEOUT,
                      "No answer came within %" PRId64 " ms (Postern-Timeout-Ms).", caller->own.timeout_ms);
}

/* Nothing tells when these will end, and they may last for days. */
static bool is_open_ended(enum run_wait wait)
{
    return wait == WAIT_FOR_ORDER || wait == WAIT_FOR_CONNECTION || wait == WAIT_FOR_FUNCTION ||
           wait == WAIT_FOR_TENANT;
}

static struct fault waited_too_long(struct caller *caller, enum run_wait wait)
{
    struct fault fault =
        fault_make(&caller->arena, FAULT_WAIT_TOO_LONG,
                   "The call is still waiting (%s) after more than %" PRId64 " ms (retry.maxMs).",
                   run_wait_name(wait), caller->route.policy->retry.max_ms);
    fault.retry_in_ms = SECOND_MS;
    return fault;
}

/* A park is announced, but not a circuit, window or pause that comes to hold a run in the queue. */
static void wait_unless_too_long(struct await *await)
{
    struct caller *caller = await->caller;
    span_ms most_ms = caller->route.policy->retry.max_ms;
    struct hindrance hindrance = hindrance_of(&await->seen);
    if (hindrance.least_ms > most_ms + 1) /* a park is rounded up */
        give_up(await, too_long(caller, hindrance));
    else if (is_open_ended(hindrance.wait) && loop_now() - await->began_at > most_ms)
        give_up(await, waited_too_long(caller, hindrance.wait));
    else
        timer_start(&await->next_look,
                    GREATER(most_ms + 1, is_open_ended(hindrance.wait) ? 0 : 5 * SECOND_MS), on_next_look);
}

static void consider_unfinished(struct await *await, const struct stored_run *run)
{
    struct caller *caller = await->caller;
    arena_release(&await->seen_arena);
    await->seen = run_copy(run, &await->seen_arena);
    caller->attempts = (int)run->attempts;
    if (await->is_out_of_patience && caller->awaited == AWAITED_A_WHILE)
        reply_with_run(let_go(await), 202, run);
    else if (await->is_out_of_patience)
        give_up(await, timed_out(caller));
    else if (caller->awaited == AWAITED_TO_END)
        wait_unless_too_long(await);
}

/* The run is safe in the store, and may well end while that cannot be read. */
static void bear_failure(struct await *await)
{
    struct caller *caller = await->caller;
    if (!await->failing_since)
        await->failing_since = loop_now();
    bool bears_it = caller->awaited == AWAITED_A_WHILE ||
                    loop_now() - await->failing_since < caller->route.policy->retry.max_ms;
    if (bears_it && !await->is_out_of_patience)
        timer_start(&await->next_look, SECOND_MS, on_next_look);
    else
        give_up_at_once(await, fault_make(&caller->arena, FAULT_STORE_UNAVAILABLE, "The store failed: %s.",
                                          store_status()->error));
}

static void consider(struct await *await, const struct store_lookup *lookup)
{
    await->failing_since = 0;
    if (!lookup->found) {
        refuse_unknown_run(let_go(await));
    } else if (run_is_finished(lookup->run.state)) {
        await->tethered = false;
        ending_tell(let_go(await), &lookup->run, &lookup->answer);
    } else if (await->look_again) {
        look(await);
    } else {
        consider_unfinished(await, &lookup->run);
    }
}

static void on_looked(struct store_job *job)
{
    struct await *await = OWNER_OF(job, struct await, lookup.job);
    await->job = IDLE;
    if (await->caller && job->result == STORE_OK)
        consider(await, &await->lookup);
    else if (await->caller)
        bear_failure(await);
    if (!await->caller)
        leave_run(await);
}

/* It waits from before each look, so that no end is missed. */
static void look(struct await *await)
{
    if (!await->waiter.waiting)
        waiter_start(&await->waiter);
    await->look_again = await->job != IDLE;
    if (await->job != IDLE)
        return;
    await->job = LOOKING;
    arena_release(&await->lookup.arena);
    await->lookup =
        (struct store_lookup){.job.done = on_looked, .id = uuid_slice(&await->id), .with_answer = true};
    store_lookup(&await->lookup);
}

/* ---- What happens while it waits ---- */

static void on_changed(struct waiter *waiter)
{
    look(OWNER_OF(waiter, struct await, waiter));
}

static void on_done(struct waiter *waiter, const struct store_save *save)
{
    struct await *await = OWNER_OF(waiter, struct await, waiter);
    const struct saved_answer *saved = &save->answer;
    if (save->has_page || saved->file || saved->body.length > COPIED_ANSWER_BYTES)
        return;
    struct stored_run run = {
        .id = save->run->id, .attempts = save->standing.attempts, .status = saved->status};
    struct stored_answer answer = {true, saved->headers, (int64_t)saved->body.length, saved->body};
    await->tethered = false;
    ending_relay(let_go(await), &run, &answer);
    free_if_over(await);
}

/* The last look at the run, or its cancelling, is taking too long itself. */
static void on_store_late(struct timer *timer)
{
    struct await *await = OWNER_OF(timer, struct await, patience);
    give_up_at_once(await, timed_out(await->caller));
    leave_run(await);
}

static void on_patience_over(struct timer *timer)
{
    struct await *await = OWNER_OF(timer, struct await, patience);
    await->is_out_of_patience = true;
    timer_start(timer, SECOND_MS, on_store_late);
    look(await);
}

static void on_gone(void *owner)
{
    let_go(owner);
    leave_run(owner);
}

static struct await *await_new(struct slice id, bool tethered)
{
    struct await *await = NEW(struct await);
    memcpy(await->id.text, id.data, LESSER(id.length, UUID_LENGTH));
    await->tethered = tethered;
    return await;
}

void await_run(struct caller *caller, const struct stored_run *run, bool is_new)
{
    static const struct caller_events events = {.gone = on_gone};
    struct await *await = await_new(run->id, await_tethers(caller));
    await->caller = caller;
    await->began_at = loop_now();
    caller->run = false; /* it has been accepted */
    LIST_INSERT_HEAD(&all, await, link);
    caller_wait(caller, &events, await);
    await->waiter = (struct waiter){
        .id = uuid_slice(&await->id), .finished = on_changed, .done = on_done, .is_caller = true};
    waiter_start(&await->waiter);
    span_ms patience =
        caller->awaited == AWAITED_A_WHILE ? prefer_wait(&caller->headers) : caller->own.timeout_ms;
    if (patience)
        timer_start(&await->patience, patience, on_patience_over);
    if (is_new) {
        consider_unfinished(await, run);
        free_if_over(await);
    } else {
        await->seen = run_copy(run, &await->seen_arena);
        look(await);
    }
}

void await_abandon(struct slice id)
{
    leave_run(await_new(id, true));
}

void await_stop_all(struct slice detail)
{
    for (struct await *await; (await = LIST_FIRST(&all));) {
        give_up_at_once(await, (struct fault){.code = FAULT_OVERLOADED, .detail = detail});
        leave_run(await);
    }
}
