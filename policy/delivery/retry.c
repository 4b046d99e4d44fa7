#include "policy/delivery/retry.h"

#include <math.h>

#include "policy/delivery/acted.h"

static bool is_idempotent_method(struct slice method)
{
    static const struct slice idempotent[] = {
        SLICE_INIT("GET"), SLICE_INIT("HEAD"), SLICE_INIT("OPTIONS"), SLICE_INIT("PUT"), SLICE_INIT("DELETE"),
    };
    for (size_t i = 0; i < COUNT_OF(idempotent); i++)
        if (slice_equals(method, idempotent[i]))
            return true;
    return false;
}

bool retry_is_safe(const struct policy *policy, struct slice method)
{
    return is_idempotent_method(method) || policy->idempotent;
}

bool retry_is_still_safe(const struct policy *policy, struct slice method, span_ms key_age_ms)
{
    return is_idempotent_method(method) || (policy->idempotent && key_age_ms < policy->idempotent_ms);
}

bool retry_waits_on_success(const struct policy *policy, int status)
{
    return statuses_has(&policy->pause_on, status) || statuses_has(&policy->retry.status, status);
}

bool retry_is_forbidden(const struct policy *policy, const struct outcome *outcome)
{
    const struct outcomes *never = &policy->retry.never;
    return outcome->fault ? (never->faults >> outcome->fault & 1)
                          : statuses_has(&never->statuses, outcome->status);
}

/* What the repeat table says of an outcome, were the call safe to repeat. */
struct row {
    bool repeatable;
    enum repeat_reason reason;
};

static struct row row_for_status(const struct policy *policy, int status)
{
    bool event = policy->profile == PROFILE_EVENT;
    bool added = statuses_has(&policy->retry.status, status);
    if (status == 429)
        return (struct row){true, REPEAT_THROTTLED};
    if (status_is_server_error(status))
        return (struct row){added || event || (status != 501 && status != 505), REPEAT_SERVER_ERROR};
    return (struct row){added || (!event && (status == 408 || status == 425)), REPEAT_STATUS};
}

static struct row row_for_fault(const struct policy *policy, const struct outcome *last)
{
    if (last->fault == FAULT_TOKEN_FAILED)
        return (struct row){!last->lasting, REPEAT_TOKEN};
    if (last->fault == FAULT_READ_TIMEOUT || (last->fault == FAULT_CALL_TIMEOUT && last->sent))
        return (struct row){policy->profile == PROFILE_EVENT, REPEAT_SILENCE};
    bool hopeless = last->fault == FAULT_TLS_FAILED || last->fault == FAULT_BAD_RESPONSE ||
                    last->fault == FAULT_FORBIDDEN_ADDRESS;
    return (struct row){!hopeless, last->sent ? REPEAT_CONNECTION_LOST : REPEAT_NOT_SENT};
}

/* The wait after `earlier` other waits. */
static span_ms backoff(const struct retry_context *context, int64_t earlier)
{
    const struct retry_policy *retry = &context->policy->retry;
    double wait = ldexp((double)retry->base_ms, (int)LESSER(earlier, 62)) * (0.75 + context->jitter / 2);
    return (span_ms)fmin(round(wait), (double)retry->max_ms);
}

/* The round is over. A run may have another, which still honours a wait that the API asked for. */
static struct verdict end_round(const struct retry_context *context, struct retry_state *state,
                                const struct outcome *last, struct verdict verdict)
{
    const struct spans *waits = &context->policy->redeliver_ms;
    if (!context->run || (size_t)state->rounds >= waits->count) {
        verdict.action = VERDICT_GIVE_UP;
        return verdict;
    }
    verdict.action = VERDICT_PARK;
    verdict.wait_ms = GREATER(waits->items[state->rounds], LESSER(last->asked_wait_ms, LONGEST_PARK_MS));
    *state = (struct retry_state){.rounds = state->rounds + 1};
    return verdict;
}

static bool would_start_late(const struct retry_context *context, span_ms wait_ms)
{
    return context->elapsed_ms + wait_ms > context->policy->retry.deadline_ms ||
           (context->total_ms && context->age_ms + wait_ms >= context->total_ms);
}

static struct verdict repeat(const struct retry_context *context, struct retry_state *state,
                             const struct outcome *last, struct verdict verdict)
{
    const struct retry_policy *retry = &context->policy->retry;
    if (state->repeats >= retry->times || (context->probe && !context->run))
        return end_round(context, state, last, verdict);
    if (verdict.pause_ms > retry->max_ms) {
        verdict.action = VERDICT_TOO_LONG;
        verdict.wait_ms = last->asked_wait_ms;
        return verdict;
    }
    if (context->has_way_on && last->asked_wait_ms > retry->max_ms && !verdict.key_in_use)
        return end_round(context, state, last, verdict);
    span_ms least_ms = last->stale && state->repeats == 0 ? 0 : backoff(context, state->repeats);
    verdict.wait_ms = GREATER(least_ms, LESSER(last->asked_wait_ms, retry->max_ms));
    if (would_start_late(context, verdict.wait_ms))
        return end_round(context, state, last, verdict);
    state->repeats++;
    /* A probe is never repeated in place: a run that was one goes to the back of the queue. */
    verdict.action = context->probe ? VERDICT_PARK : VERDICT_REPEAT;
    return verdict;
}

static span_ms pause_length(const struct retry_context *context, const struct retry_state *state,
                            const struct outcome *last)
{
    span_ms least = backoff(context, context->run ? state->parks : state->repeats);
    return GREATER(GREATER(least, 1), LESSER(last->asked_wait_ms, LONGEST_PARK_MS));
}

/* An API that honours keys answers 409 while it is still acting on an earlier ask with the same one. */
static bool is_key_in_use(const struct retry_context *context, const struct outcome *last)
{
    const struct policy *policy = context->policy;
    return last->status == 409 && context->follows_doubt && policy->idempotent &&
           policy->profile == PROFILE_CALL && !retry_is_forbidden(policy, last);
}

static bool heeds_advice(const struct retry_context *context, const struct outcome *last)
{
    int status = last->status;
    return last->told_to_repeat && context->safe && context->policy->profile == PROFILE_CALL &&
           !status_is_success(status) && status != 400 && status != 401 && status != 404 && status != 422;
}

static struct row row_for(const struct retry_context *context, const struct outcome *last)
{
    if (last->fault)
        return row_for_fault(context->policy, last);
    if (is_key_in_use(context, last))
        return (struct row){true, REPEAT_KEY_IN_USE};
    struct row row = row_for_status(context->policy, last->status);
    row.repeatable |= heeds_advice(context, last);
    return row;
}

bool retry_needs_jitter(const struct retry_context *context, const struct outcome *last)
{
    return last->names_wait || row_for(context, last).repeatable;
}

struct verdict retry_decide(const struct retry_context *context, struct retry_state *state,
                            const struct outcome *last)
{
    const struct policy *policy = context->policy;
    struct row row = row_for(context, last);
    bool pauses = statuses_has(&policy->pause_on, last->status) && (last->names_wait || row.repeatable);
    /* No repeat will mend these, but an operator may have by the next round. */
    bool mendable = last->fault == FAULT_TOKEN_FAILED || last->fault == FAULT_TLS_FAILED;

    struct verdict verdict = {.action = VERDICT_GIVE_UP,
                              .reason = pauses ? REPEAT_THROTTLED : row.reason,
                              .key_in_use = row.reason == REPEAT_KEY_IN_USE};
    if (pauses)
        verdict.pause_ms = pause_length(context, state, last);
    else if (!status_is_redirect(last->status)) /* a page meets that again after each park */
        state->parks = 0;

    if (last->told_not_to_repeat || retry_is_forbidden(policy, last))
        return verdict;
    if (!context->safe && may_have_acted(last, ANSWER_HEEDED))
        return verdict;
    if (pauses && context->run) {
        state->parks++;
        verdict.action = VERDICT_PARK;
        verdict.wait_ms = verdict.pause_ms;
        return verdict;
    }
    if (pauses || row.repeatable)
        return repeat(context, state, last, verdict);
    return mendable ? end_round(context, state, last, verdict) : (struct verdict){.action = VERDICT_ACCEPT};
}

/* ---- Falling back ---- */

bool retry_may_leave_doubt(const struct policy *home, struct slice method, bool safe, span_ms key_age_ms)
{
    return method_only_fetches(method) ||
           (home->fallback_after_send && safe && retry_is_still_safe(home, method, key_age_ms));
}

/* A call's own window is a brake on its callers, which a second API must not release. */
static bool is_connections_trouble(const struct impasse *impasse)
{
    enum fault_code refusal = impasse->refusal;
    return refusal == FAULT_CIRCUIT_OPEN || refusal == FAULT_WAIT_TOO_LONG || refusal == FAULT_TOKEN_FAILED ||
           (refusal == FAULT_WINDOW_FULL && impasse->is_away);
}

/* A fault that is never repeated, such as silence, has run out of repeats at once. */
static bool has_run_out(const struct impasse *impasse)
{
    const struct outcome *last = &impasse->last;
    enum verdict_action action = impasse->verdict.action;
    if (action == VERDICT_REPEAT || last->told_not_to_repeat || retry_is_forbidden(impasse->policy, last))
        return false;
    return last->fault || action != VERDICT_ACCEPT;
}

bool retry_falls_back(const struct impasse *impasse)
{
    if (impasse->is_overdue || impasse->verdict.key_in_use)
        return false;
    if (impasse->is_doubted &&
        !retry_may_leave_doubt(impasse->home, impasse->method, impasse->safe, impasse->key_age_ms))
        return false;
    return impasse->refusal ? is_connections_trouble(impasse) : has_run_out(impasse);
}
