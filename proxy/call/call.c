/* The state machine of a call. Each step is a function that returns the next, or waits for a callback. */
#include "proxy/call/call.h"
#include "proxy/call/admission.h"

#include <inttypes.h>

#include "policy/delivery/acted.h"
#include "policy/delivery/answer_fault.h"
#include "policy/delivery/asked_wait.h"
#include "policy/message/forward.h"
#include "policy/value/gzip.h"
#include "policy/value/memory.h"
#include "proxy/ask/ask.h"
#include "proxy/call/echo.h"
#include "proxy/call/excerpt.h"
#include "proxy/call/itinerary.h"
#include "proxy/call/judging.h"
#include "proxy/call/passage.h"
#include "proxy/call/tenant.h"
#include "proxy/io/random.h"
#include "proxy/observe/tracing.h"

/* An answer of a declared length up to this is held until it is whole, so that a cut one can be repeated. */
#define HELD_ANSWER_BYTES (64 * KIB)

enum {
    LONGEST_QUOTING_MS = 1000,
    LONGEST_TREATING_MS = 1000, /* that a direct call's answer is held for the rules on its body */
};

enum step {
    STEP_WAIT,       /* not a step: the call stays where it is until a callback moves it on */
    STEP_ADMIT,      /* circuit and window */
    STEP_AUTHORIZE,  /* a token */
    STEP_QUEUE,      /* `maxConnections`, pace and pauses */
    STEP_PREPARE,    /* headers and signature */
    STEP_RECORD,     /* a run notes an unsafe ask before it goes */
    STEP_SEND,       /* the last look at circuit and token */
    STEP_ASK,        /* the ask is under way, and has no outcome yet */
    STEP_TREAT,      /* its answer has begun, and the rules of `treat` have yet to say what it means */
    STEP_JUDGE,      /* the retry gate */
    STEP_REPEAT,     /* the wait between asks is over */
    STEP_STAND_DOWN, /* the circuit opened before the next ask could go */
    STEP_FALL_BACK,  /* it can get no further with this connection, and may go on to another */
    STEP_DELIVER,    /* what the call last met is final */
    STEP_STREAM,     /* the answer is flowing to the owner */
    STEP_PARK,
    STEP_END,
    STEP_OVER, /* the owner has been told */
};

/* All that differs between the kinds of call. */
static const struct manner {
    bool has_caller;      /* who is waiting, so `retry.deadlineMs` holds and a fault is not delayed */
    bool collects;        /* takes its answer whole, and expects 2xx */
    bool waits_in_store;  /* parks, and is held where others are refused */
    bool keeps_answers;   /* for an operator to read, even one that it meant to repeat */
    bool follows_reloads; /* each ask uses the configuration of its moment */
} manners[] = {
    [CALL_DIRECT] = {.has_caller = true},
    [CALL_PAGE] = {.has_caller = true, .collects = true},
    [CALL_RUN] = {.collects = true, .waits_in_store = true, .keeps_answers = true, .follows_reloads = true},
};

/* Of credentials, after a 401. */
enum renewal {
    RENEWAL_UNTRIED,
    RENEWAL_READY,
    RENEWAL_USED,
    RENEWAL_USELESS,
};

struct call {
    /* What it is. None of this changes, unless it moves to another connection. */
    struct call_request request;
    const struct manner *manner;
    const struct call_events *events;
    void *owner;
    struct connection *connection;
    const struct policy *policy;
    struct observed observed;
    struct body *function_body;
    mono_ms started;

    /* Where it is: the step that is running, that waits, or that `going_on` will run. */
    enum step step;
    struct deferred going_on;
    struct timer timer; /* between asks, or while an answer is treated or quoted */
    bool safe;          /* to repeat; until the API may have forgotten its key */

    /* Falling back. */
    struct itinerary *itinerary; /* NULL unless it has somewhere to go */
    enum step otherwise;         /* follows STEP_FALL_BACK if it stays */
    enum fault_code refusal;     /* that led to that step, if one did */

    /* Time in all: that of a call with a caller, or of a run's ask. */
    span_ms total_ms; /* 0 if there is no limit */
    struct timer deadline;
    bool is_overdue;
    bool has_time_left_over; /* by an earlier connection, so running out of it says nothing of this one */

    /* Window, circuit and limiter. */
    struct admission admission;
    struct passage passage;
    TAILQ_ENTRY(call) waiting_link;
    struct limiter_ticket ticket;
    bool listed; /* among its connection's `waiting` */
    bool placed; /* the ticket has passed the limiter */

    /* Credentials. */
    struct credentials_waiter waiter;
    uint64_t authorization_serial;
    enum renewal renewal;
    struct signing signing;

    /* Asks, and what came of them. */
    struct ask *ask;        /* under way, or the last one */
    struct span *ask_span;  /* while that one is out, if the call is traced */
    struct ask *answered;   /* the latest earlier one that got a small answer, whole, if it keeps answers */
    int earlier_attempts;   /* than the one of that span */
    bool head_is_enough;    /* of the last ask: see needs_only_head() */
    bool owes_excerpt;      /* likewise: it has an answer, of which `excerpts` has not heard */
    enum fault_code unread; /* likewise: see struct treatment */
    struct judging *judging;
    struct attempts attempts;
    struct verdict verdict;
    struct call_result result;

    struct arena arena;
    char storage[256];
};

static struct spares spare_calls;

static void run_steps(struct deferred *deferred);

/* Goes on with `step` at the end of this turn, in place of any step that was due. */
static void go_on(struct call *call, enum step step)
{
    call->step = step;
    defer(&call->going_on, run_steps);
}

static const struct limits *limits_of(const struct call *call)
{
    return &call->request.pin.common->limits;
}

/* Whether an ask is under way that is not yet among the attempts. */
static bool is_asking(const struct call *call)
{
    return call->step == STEP_ASK || call->step == STEP_TREAT;
}

static bool is_away(const struct call *call)
{
    return call->itinerary && call->itinerary->is_away;
}

static span_ms key_age(const struct call *call)
{
    return call->request.key_age_ms + loop_now() - call->started;
}

static bool is_page(const struct call *call)
{
    return call->request.api_target.length > 0;
}

/* How much of an answer is held before anything is made of it. */
static size_t hold_bytes(const struct call *call)
{
    return call->manner->collects ? (size_t)limits_of(call)->stored_bytes : HELD_ANSWER_BYTES;
}

/* A direct call's is that of its request. */
static bool has_own_span(const struct call *call)
{
    return call->observed.span && call->observed.span != call->observed.trace.span;
}

static void note_wait(const struct call *call, enum run_wait reason, span_ms wait_ms)
{
    trace_wait(call->observed.span, run_wait_name(reason), wait_ms);
}

/* ---- Letting go ---- */

static void unlist(struct call *call)
{
    if (call->listed)
        TAILQ_REMOVE(&call->connection->state->waiting, call, waiting_link);
    call->listed = false;
}

static void leave_limiter(struct call *call)
{
    limiter_leave(&call->ticket);
    call->placed = false;
    if (call->connection->state->runs_await_room)
        registry_tell_connection_ready(call->connection);
}

/* Ends every wait but the ask's own, and gives up the place at the limiter unless the ask still needs it. */
static void stop_waiting(struct call *call)
{
    unlist(call);
    window_waiter_cancel(&call->admission.waiter);
    timer_stop(&call->timer);
    judging_cancel(call->judging);
    call->judging = NULL;
    credentials_cancel(&call->waiter);
    signing_cancel(&call->signing);
    if (!call->ask || !call->ask->exchange)
        leave_limiter(call);
}

/* On any other connection a session token is the caller's own, whose answers are not to be changed. */
static bool may_echo(const struct call *call, const struct ask *ask)
{
    return call->connection->settings->auth.type == AUTH_AWS && echo_is_possible(ask);
}

static void mask_echoes(const struct call *call, struct ask *ask)
{
    if (may_echo(call, ask))
        echo_mask(ask);
}

/* Of an ask that has failed. Its body may lag behind its head, so this comes as late as it can. */
static void give_excerpt(struct call *call)
{
    if (!call->owes_excerpt)
        return;
    call->owes_excerpt = false;
    mask_echoes(call, call->ask);
    const struct excerpt_keeper *keeper = call->request.excerpts;
    SCOPED(arena_release) struct arena arena = {0};
    struct slice text = excerpt_of(call->ask, call->request.route, keeper->most_bytes, &arena);
    if (text.length)
        keeper->keep(keeper->owner, call->attempts.history.progress.attempts, text);
}

/* Once the call has done with the ask's answer, so that the span covers a body and shows its cut. */
static void end_ask_span(struct call *call)
{
    if (!call->ask_span)
        return;
    const struct ask *ask = call->ask;
    trace_ask_end(call->ask_span, &(struct traced_ask){
                                      .connection = call->connection->settings,
                                      .method = ask->request.method,
                                      .url = &call->connection->settings->base_url,
                                      .target = call->request.route->target,
                                      .earlier = call->earlier_attempts,
                                      .status = ask->answer.status,
                                      .outcome = &ask->outcome,
                                      .detail = ask->detail,
                                  });
    call->ask_span = NULL;
}

static void drop_ask(struct call *call)
{
    end_ask_span(call);
    give_excerpt(call);
    signing_cancel(&call->signing);
    struct ask *ask = call->ask;
    call->ask = NULL;
    if (!call->manner->has_caller)
        timer_stop(&call->deadline);
    if (call->manner->keeps_answers && ask && ask_is_answered(ask) && !ask_file(ask) &&
        ask->body.length <= HELD_ANSWER_BYTES) {
        ask_free(call->answered);
        call->answered = ask;
    } else {
        ask_free(ask);
    }
}

/* ---- Ways to end early ---- */

static enum step end_in_fault(struct call *call, struct fault fault)
{
    call->result.ending = CALL_FAULTED;
    call->result.fault = fault;
    return STEP_END;
}

static enum step hold(struct call *call, enum run_wait reason, span_ms wait_ms)
{
    call->result.parked_for = reason;
    call->result.ending = CALL_HELD;
    call->result.wait_ms = wait_ms;
    return STEP_END;
}

/* Goes on with `otherwise`, for which all is prepared, unless the call falls back. */
static enum step fall_back_or(struct call *call, enum step otherwise, enum fault_code refusal)
{
    if (!call->itinerary)
        return otherwise;
    call->otherwise = otherwise;
    call->refusal = refusal;
    return STEP_FALL_BACK;
}

static enum run_wait wait_in_place_of(const struct call *call, enum fault_code refusal)
{
    if (refusal == FAULT_WAIT_TOO_LONG)
        return connection_queue_wait(call->connection);
    if (refusal == FAULT_CIRCUIT_OPEN)
        return WAIT_FOR_CIRCUIT;
    if (refusal == FAULT_WINDOW_FULL)
        return WAIT_FOR_WINDOW;
    return refusal == FAULT_TOKEN_FAILED ? WAIT_FOR_TOKEN : WAIT_NONE;
}

/* Ends in a fault of Postern's own, unless the call can wait in the store. */
static enum step refuse(struct call *call, enum fault_code code, span_ms retry_in_ms, struct slice detail)
{
    struct fault fault = {.code = code, .detail = detail, .retry_in_ms = GREATER(retry_in_ms, 1)};
    enum step otherwise = call->manner->waits_in_store ? hold(call, wait_in_place_of(call, code), retry_in_ms)
                                                       : end_in_fault(call, fault);
    return fall_back_or(call, otherwise, code);
}

/* Whether it still holds what it last met, and has a caller who would rather have that than a refusal. */
static bool can_give_up(const struct call *call)
{
    bool has_answer = call->attempts.last.status && call->ask && call->ask->answer.status;
    return call->manner->has_caller && (has_answer || call->attempts.last.fault);
}

static enum step give_up(struct call *call)
{
    call->verdict.action = VERDICT_GIVE_UP;
    return fall_back_or(call, STEP_DELIVER, FAULT_NONE);
}

/* ---- The circuit and the window ---- */

static bool may_send(const struct call *call)
{
    return passage_is_open(&call->passage, call->connection);
}

static enum step refuse_for_circuit(struct call *call)
{
    return refuse(call, FAULT_CIRCUIT_OPEN, passage_wait(call->connection),
                  passage_refusal(call->connection, &call->arena));
}

/* Waits, but stands down if the circuit opens meanwhile. */
static enum step wait_to_send(struct call *call)
{
    if (!may_send(call))
        return STEP_STAND_DOWN;
    TAILQ_INSERT_TAIL(&call->connection->state->waiting, call, waiting_link);
    call->listed = true;
    return STEP_WAIT;
}

static void stand_down_waiting(struct connection_state *state)
{
    for (struct call *call; (call = TAILQ_FIRST(&state->waiting));) {
        stop_waiting(call);
        /* One whose wait has just ended meets the circuit before it can send. */
        if (!call->going_on.run)
            go_on(call, STEP_STAND_DOWN);
    }
}

static void tell_circuit(struct call *call, enum circuit_result result)
{
    if (passage_end(&call->passage, call->connection, result, &call->attempts.last, call->attempts.detail,
                    &call->observed))
        stand_down_waiting(call->connection->state);
}

static enum step step_stand_down(struct call *call)
{
    stop_waiting(call);
    return can_give_up(call) ? give_up(call) : refuse_for_circuit(call);
}

static enum step step_admit(struct call *call);

/* The place is taken at once, before another call can have it. */
static void on_window_decided(struct window_waiter *waiter)
{
    struct call *call = OWNER_OF(waiter, struct call, admission.waiter);
    enum step next = step_admit(call);
    if (next != STEP_WAIT)
        go_on(call, next);
}

static enum step step_admit(struct call *call)
{
    assert(!call->passage.owes_result && !call->ask);
    struct connection *connection = call->connection;
    bool run = call->manner->waits_in_store;

    if (passage_wait(connection))
        return refuse_for_circuit(call);
    span_ms pause = run ? limiter_paused_for(connection->state->limiter) : 0;
    if (pause)
        return fall_back_or(call, hold(call, WAIT_FOR_PAUSE, pause), FAULT_WAIT_TOO_LONG);
    if (run && !trial_admits(connection, call))
        return hold(call, WAIT_FOR_TENANT, SECOND_MS);
    if (!call->attempts.history.progress.counted) {
        struct slice refusal = {0};
        call->admission.waiter.decided = on_window_decided;
        span_ms wait = admission_ask(&call->admission, connection, run, &refusal, &call->arena);
        if (wait == WINDOW_UNDECIDED)
            note_wait(call, WAIT_FOR_WINDOW, 0);
        if (wait)
            return wait == WINDOW_UNDECIDED ? STEP_WAIT : refuse(call, FAULT_WINDOW_FULL, wait, refusal);
        call->attempts.history.progress.counted = true;
    }
    /* Last, so that a call that the window refuses is not made the probe. */
    call->passage = passage_begin(connection);
    return STEP_AUTHORIZE;
}

/* ---- What an attempt meets ---- */

/* The owner of a call that collects may show its asks even though it was answered. */
static void begin_attempt(struct call *call)
{
    attempts_begin(&call->attempts, call->manner->collects);
}

static void met(struct call *call, const struct outcome *outcome, struct slice detail)
{
    call->verdict = (struct verdict){0};
    attempts_add(&call->attempts, outcome, detail, &call->arena);
    itinerary_note(call->itinerary, call->attempts.history.connection, outcome);
    observe_outcome(&call->observed, outcome, detail);
}

static void on_sending(void *owner)
{
    struct call *call = owner;
    limiter_sending(&call->ticket);
    if (call->events->sending)
        call->events->sending(call->owner);
}

static enum step count_outcome(struct call *call, const struct outcome *outcome)
{
    observe_ask(&call->observed, outcome, loop_now() - call->attempts.started);
    met(call, outcome, outcome->fault ? call->ask->detail : (struct slice){0});
    call->owes_excerpt = call->request.excerpts && call->ask->answer.status;
    return STEP_JUDGE;
}

static bool is_stored_event(const struct call *call)
{
    return call->policy->profile == PROFILE_EVENT && !call->manner->has_caller && !is_page(call);
}

/* An event that got a 2xx is delivered, whatever becomes of the body, unless someone needs that. */
static bool needs_only_head(const struct call *call)
{
    const struct answer_head *answer = &call->ask->answer;
    return is_stored_event(call) && status_is_success(answer->status) && !call->request.awaited &&
           !treat_needs_body(&call->policy->treat, answer->status, &answer->headers);
}

static void on_settled(void *owner);

static void on_body_overdue(struct timer *timer)
{
    struct call *call = OWNER_OF(timer, struct call, deadline);
    if (!call->ask->exchange)
        return;
    struct slice detail =
        arena_format(&call->arena, "The answer had not ended %" PRId64 " ms after its head (timeoutMs).",
                     call->policy->timeout_ms);
    ask_cut(call->ask, FAULT_READ_TIMEOUT, detail.data);
    on_settled(call);
}

/* A receiver that trickles its body must not keep a slot for ever. */
static void bound_body(struct call *call)
{
    span_ms left_ms = call->policy->total_ms - (loop_now() - call->attempts.started);
    if (left_ms > call->policy->timeout_ms)
        timer_start(&call->deadline, call->policy->timeout_ms, on_body_overdue);
}

/* Judging waits for the end of the turn, by which time a small answer has usually arrived whole. */
static void on_outcome(void *owner)
{
    struct call *call = owner;
    struct ask *ask = call->ask;
    int status = ask->outcome.status;
    forward_clean_answer(&ask->answer.headers, &ask->arena);
    if (call->itinerary)
        headers_add(&ask->answer.headers, &ask->arena, SLICE("Postern-Connection"),
                    call->attempts.history.connection);
    call->unread = FAULT_NONE;
    call->head_is_enough = needs_only_head(call);
    if (status && is_stored_event(call))
        bound_body(call);
    if (status_is_success(status) && retry_waits_on_success(call->policy, status))
        asked_wait_read(&ask->outcome, &ask->answer.headers, wall_now());
    go_on(call, status && call->policy->treat.count ? STEP_TREAT : count_outcome(call, &ask->outcome));
}

static void on_settled(void *owner)
{
    struct call *call = owner;
    if (call->step == STEP_ASK)
        on_outcome(call);
    else if (call->step == STEP_TREAT || call->step == STEP_DELIVER || call->step == STEP_STREAM ||
             call->step == STEP_PARK)
        go_on(call, call->step);
    else if (call->ask->ended && !call->going_on.run)
        leave_limiter(call); /* the body of an answer that was being waited out */
}

static void on_data(void *owner, struct slice bytes)
{
    struct call *call = owner;
    call->events->data(call->owner, bytes);
}

static const struct ask_events ask_events = {on_sending, on_outcome, on_settled, on_data};

static bool has_callers_limit(const struct call *call)
{
    return call->request.timeout_ms && call->request.timeout_ms == call->total_ms &&
           call->total_ms < call->policy->total_ms;
}

static struct slice describe_timeout(struct call *call)
{
    return arena_format(&call->arena, "%s within %" PRId64 " ms (%s).",
                        call->manner->collects ? "No whole answer came" : "No answer began", call->total_ms,
                        has_callers_limit(call) ? "Postern-Timeout-Ms" : "totalMs");
}

/* Does nothing if the ask has ended. */
static void time_out_ask(struct call *call)
{
    if (!call->ask || !call->ask->exchange)
        return;
    ask_cut(call->ask, FAULT_CALL_TIMEOUT, describe_timeout(call).data);
    call->ask->outcome.is_callers_limit = has_callers_limit(call) || call->has_time_left_over;
    on_settled(call);
}

static void on_ask_overdue(struct timer *timer)
{
    time_out_ask(OWNER_OF(timer, struct call, deadline));
}

/* ---- From an admitted call to an ask on the wire ---- */

static void on_token(struct credentials_waiter *waiter, const struct credentials_result *result)
{
    struct call *call = OWNER_OF(waiter, struct call, waiter);
    if (result->ready) {
        go_on(call, STEP_AUTHORIZE);
        return;
    }
    drop_ask(call);
    met(call, &result->outcome, result->detail);
    if (result->is_revoked)
        tenant_suspend(call->connection,
                       SLICE("The issuer refused the tenant's refresh token (invalid_grant)."));
    if (connection_is_superseded(call->connection)) {
        go_on(call, STEP_AUTHORIZE);
        return;
    }
    /* Unlike an API, the issuer is not asked before its wait is over, so a shorter one would be in vain. */
    span_ms wait_ms = result->outcome.asked_wait_ms;
    go_on(call, wait_ms > call->policy->retry.max_ms
                    ? refuse(call, FAULT_TOKEN_FAILED, wait_ms, call->attempts.detail)
                    : STEP_JUDGE);
}

/* Each ask uses the tenant's values of its moment. A run starts over for that. */
static enum step follow_tenant(struct call *call)
{
    if (call->manner->follows_reloads)
        return hold(call, WAIT_NONE, 0);
    struct fault fault = call_follow_tenant(&call->request, &call->result.api_target, &call->arena);
    if (fault.code)
        return end_in_fault(call, fault);
    call->connection = call->request.pin.connection;
    call->result.route = call->request.route;
    return STEP_AUTHORIZE;
}

static enum step step_authorize(struct call *call)
{
    if (connection_is_superseded(call->connection))
        return follow_tenant(call);
    struct credentials *credentials = call->connection->credentials;
    if (!credentials || credentials_current(credentials).value.revealed.length)
        return STEP_QUEUE;
    if (wait_to_send(call) != STEP_WAIT)
        return STEP_STAND_DOWN;
    begin_attempt(call);
    call->waiter.done = on_token;
    note_wait(call, WAIT_FOR_TOKEN, 0);
    credentials_fetch(credentials, call->policy, observed_traceparent(&call->observed), &call->waiter);
    return STEP_WAIT;
}

static enum step refuse_to_queue(struct call *call)
{
    return refuse(call, FAULT_WAIT_TOO_LONG, call->ticket.retry_in_ms,
                  arena_format(&call->arena,
                               "The call would queue for more than %" PRId64
                               " ms (retry.maxMs) behind the connection's maxConnections, pace or pause.",
                               call->policy->retry.max_ms));
}

static void on_limiter(struct limiter_ticket *ticket, bool passed)
{
    struct call *call = OWNER_OF(ticket, struct call, ticket);
    call->placed = passed;
    go_on(call, passed ? STEP_QUEUE : refuse_to_queue(call));
}

static enum step step_queue(struct call *call)
{
    /* A call whose token ran out while it queued keeps its place, or it might never get through. */
    if (call->placed)
        return STEP_PREPARE;
    /* A run waits behind `maxConnections` in the store, unless it is repeating in place or has fallen back.
     */
    if (call->manner->waits_in_store && !is_away(call) && !call->attempts.last.status &&
        !call->attempts.last.fault && !limiter_room(call->connection->state->limiter))
        return hold(call, WAIT_FOR_MAX_CONNECTIONS, 0);
    call->ticket.direct = !call->manner->waits_in_store;
    call->ticket.patience_ms = call->policy->retry.max_ms;
    call->ticket.decided = on_limiter;
    enum limiter_entry entry = limiter_enter(call->connection->state->limiter, &call->ticket);
    if (entry == LIMITER_QUEUED) {
        note_wait(call, connection_queue_wait(call->connection), 0);
        return wait_to_send(call);
    }
    call->placed = entry == LIMITER_PASSED;
    return call->placed ? STEP_PREPARE : refuse_to_queue(call);
}

static void on_signed(struct signing *signing, bool signed_well)
{
    struct call *call = OWNER_OF(signing, struct call, signing);
    go_on(call, signed_well ? STEP_RECORD
                            : refuse(call, FAULT_OVERLOADED, SECOND_MS,
                                     SLICE("The request's temporary file could not be read.")));
}

static struct upstream_request describe_ask(struct call *call, struct arena *arena)
{
    const struct call_request *request = &call->request;
    return (struct upstream_request){
        .origin = call->connection->origin,
        .method = request->route->method,
        .target = call->result.api_target,
        .headers =
            forward_ask_headers(&request->headers, request->route, request->key, call->function_body, arena),
        .body = request->body,
        .declares_length = request->declares_length,
        .connect_timeout_ms = call->policy->connect_timeout_ms,
        .head_bytes = (size_t)limits_of(call)->head_bytes,
    };
}

/* The wait before a repeat ends in time, but those for a token and at the limiter come on top of it. */
static bool is_late_repeat(const struct call *call)
{
    return call->manner->has_caller && call->verdict.action == VERDICT_REPEAT &&
           loop_now() - call->attempts.first_started > call->policy->retry.deadline_ms;
}

static enum step end_at_deadline(struct call *call)
{
    if (can_give_up(call))
        return give_up(call);
    return refuse(call, FAULT_WAIT_TOO_LONG, SECOND_MS,
                  arena_format(&call->arena,
                               "The call's repeat was held back past %" PRId64 " ms (retry.deadlineMs).",
                               call->policy->retry.deadline_ms));
}

static bool key_is_forgotten(const struct call *call)
{
    return call->safe && call->policy->idempotent &&
           !retry_is_still_safe(call->policy, call->request.route->method, key_age(call));
}

/* The call is unsafe from here on. A run starts over as one. */
static enum step go_on_without_key(struct call *call)
{
    if (call->manner->waits_in_store)
        return hold(call, WAIT_NONE, 0);
    call->safe = false;
    if (!attempts_leave_doubt(&call->attempts))
        return STEP_PREPARE;
    if (can_give_up(call) && !call->attempts.outcome_unknown)
        return give_up(call);
    call->attempts.outcome_unknown = true;
    return end_in_fault(call, fault_make(&call->arena, FAULT_UPSTREAM_CLOSED,
                                         "The API may have acted, and forgets a key after %" PRId64
                                         " ms (idempotentMs), so the call was not sent again.",
                                         call->policy->idempotent_ms));
}

static enum step step_prepare(struct call *call)
{
    assert(call->placed);
    if (!may_send(call))
        return STEP_STAND_DOWN;
    /* Each ask of a run uses the settings of its moment, so a run starts over under new ones. */
    if (call->manner->follows_reloads && pin_is_outdated(&call->request.pin, call->request.route))
        return hold(call, WAIT_NONE, 0);
    if (is_late_repeat(call))
        return end_at_deadline(call);
    if (key_is_forgotten(call))
        return go_on_without_key(call);

    drop_ask(call);
    struct ask *ask = call->ask = ask_new(pin_account(&call->request.pin), &ask_events, call);
    ask->request = describe_ask(call, &ask->arena);
    if (call->policy->treat.read_bodies)
        treat_narrow_encodings(&ask->request.headers);
    /* Its own is added after signing, so that a tracing proxy on the way may replace it. */
    if (call->observed.span)
        headers_remove(&ask->request.headers, SLICE("traceparent"));
    call->signing.done = on_signed;
    bool ready = !call->connection->signer || signer_begin(call->connection->signer, call->request.key,
                                                           &ask->request, &ask->arena, &call->signing);
    return ready ? STEP_RECORD : STEP_WAIT;
}

static enum step step_record(struct call *call)
{
    assert(call->ask && !call->ask->exchange);
    if (!call->events->about_to_send || (call->safe && !itinerary_binds(call->itinerary)))
        return STEP_SEND;
    call->events->about_to_send(call->owner);
    return STEP_WAIT;
}

/* At the last moment, so that a token that expired during a wait is never sent. */
static bool attach_authorization(struct call *call)
{
    struct authorization authorization = credentials_current(call->connection->credentials);
    if (authorization.value.revealed.length == 0)
        return false;
    struct ask *ask = call->ask;
    call->authorization_serial = authorization.serial;
    signer_authorize(call->connection->signer, &call->connection->settings->auth, authorization.value,
                     &ask->request, &ask->arena, &call->signing);
    return true;
}

static enum step step_send(struct call *call)
{
    assert(call->ask && !call->ask->exchange);
    if (!may_send(call))
        return STEP_STAND_DOWN;
    if (connection_is_superseded(call->connection) ||
        (call->connection->credentials && !attach_authorization(call)))
        return STEP_AUTHORIZE;
    return STEP_ASK;
}

static enum step step_ask(struct call *call)
{
    call->admission.receipt = (struct window_receipt){0};
    begin_attempt(call);
    if (!call->manner->has_caller && call->total_ms)
        timer_start(&call->deadline, call->total_ms, on_ask_overdue);
    if (call->observed.span) {
        call->ask_span = trace_ask_under(call->observed.span, &call->ask->request.headers, &call->ask->arena);
        call->earlier_attempts = call->attempts.history.progress.attempts;
    }
    if (call->manner->collects)
        ask_collect(call->ask);
    observe_asking(&call->observed);
    ask_send(call->ask, call->policy->timeout_ms, hold_bytes(call));
    return STEP_WAIT;
}

/* ---- What an answer really means ---- */

/* What the head of an answer that was cut says by itself. */
static struct outcome outcome_of_head(const struct ask *ask)
{
    struct outcome head = {.status = ask->answer.status, .sent = true};
    asked_wait_read(&head, &ask->answer.headers, wall_now());
    return head;
}

static enum step end_treating(struct call *call, const struct treatment *treatment)
{
    struct ask *ask = call->ask;
    struct outcome head = ask->outcome.fault ? outcome_of_head(ask) : (struct outcome){0};
    struct outcome *outcome = ask->outcome.fault ? &head : &ask->outcome;
    call->unread = treatment->unread;
    if (treatment->rule) {
        treat_apply(treatment, outcome, &ask->answer.headers, wall_now());
        headers_add(&ask->answer.headers, &ask->arena, SLICE("Postern-Treated-As"),
                    arena_format(&ask->arena, "%d", outcome->status));
    }
    return count_outcome(call, outcome);
}

/* A cut success is a lost answer. Any other has said what matters in its head, as it would without rules. */
static enum step count_cut_answer(struct call *call)
{
    const struct ask *ask = call->ask;
    if (status_is_success(ask->answer.status))
        return count_outcome(call, &ask->outcome);
    struct outcome head = outcome_of_head(ask);
    return count_outcome(call, &head);
}

static enum step treat_by(struct call *call, struct slice body)
{
    const struct answer_head *answer = &call->ask->answer;
    struct treatment treatment = treat_match(&call->policy->treat, answer->status, &answer->headers, body,
                                             hold_bytes(call), wall_now());
    return end_treating(call, &treatment);
}

static void on_judged(void *owner, const struct treatment *treatment)
{
    struct call *call = owner;
    call->judging = NULL;
    go_on(call, call->ask->outcome.fault ? count_cut_answer(call) : end_treating(call, treatment));
}

static void stop_treating(struct timer *timer)
{
    struct call *call = OWNER_OF(timer, struct call, timer);
    const struct ask *ask = call->ask;
    /* If it has ended in this very turn, the step is due already. */
    if (!ask->ended)
        go_on(call, treat_by(call, (struct slice){0}));
}

static bool is_worth_holding(const struct call *call)
{
    const struct answer_head *answer = &call->ask->answer;
    if (ask_is_settled(call->ask) || answer->length > (int64_t)hold_bytes(call))
        return false;
    struct slice type = headers_get(&answer->headers, SLICE("Content-Type"));
    return !slice_starts_with_caseless(type, SLICE("text/event-stream"));
}

/* A page is read as gzip if it begins so, and rules must see what the pager will. */
static void mend_page_coding(struct ask *ask)
{
    headers_remove(&ask->answer.headers, SLICE("Content-Encoding"));
    headers_add(&ask->answer.headers, &ask->arena, SLICE("Content-Encoding"), SLICE("gzip"));
}

static enum step step_treat(struct call *call)
{
    struct ask *ask = call->ask;
    const struct treat_rules *rules = &call->policy->treat;
    timer_stop(&call->timer);
    if (call->head_is_enough)
        return treat_by(call, (struct slice){0});
    if (ask->outcome.fault)
        return count_cut_answer(call);
    if (is_page(call) && gzip_begins(buffer_slice(&ask->body)))
        mend_page_coding(ask);
    if (ask->ended && !judging_is_heavy(ask, hold_bytes(call)))
        return treat_by(call, buffer_slice(&ask->body));
    if (!treat_needs_body(rules, ask->answer.status, &ask->answer.headers))
        return treat_by(call, (struct slice){0});
    if (ask->ended)
        call->judging = judging_start(ask, rules, hold_bytes(call), call->request.pin, on_judged, call);
    else if (!is_worth_holding(call))
        return treat_by(call, (struct slice){0});
    else if (!call->manner->collects)
        timer_start(&call->timer, LONGEST_TREATING_MS, stop_treating);
    return STEP_WAIT;
}

/* ---- Judging and repeating ---- */

static enum step tell_repeating(struct call *call, enum repeat_reason reason, span_ms wait_ms)
{
    end_ask_span(call);
    observe_repeat(&call->observed, reason);
    trace_wait(call->observed.span, repeat_reason_name(reason), wait_ms);
    if (call->ask && call->ask->ended)
        give_excerpt(call);
    if (call->events->repeating)
        call->events->repeating(call->owner);
    return STEP_WAIT;
}

static enum step step_repeat(struct call *call)
{
    /* A whole answer is kept in case the circuit stops the next ask; one that is still coming is not. */
    if (call->ask && !call->ask->ended)
        drop_ask(call);
    stop_waiting(call);
    return STEP_AUTHORIZE;
}

static void on_backoff_over(struct timer *timer)
{
    go_on(OWNER_OF(timer, struct call, timer), STEP_REPEAT);
}

static enum step wait_to_repeat(struct call *call)
{
    stop_waiting(call);
    if (wait_to_send(call) != STEP_WAIT)
        return STEP_STAND_DOWN;
    timer_start(&call->timer, call->verdict.wait_ms, on_backoff_over);
    return tell_repeating(call, call->verdict.reason, call->verdict.wait_ms);
}

static enum step resend(struct call *call)
{
    call->renewal = RENEWAL_USED;
    go_on(call, STEP_REPEAT);
    return tell_repeating(call, REPEAT_UNAUTHORIZED, 0);
}

static void on_credentials_checked(struct credentials_waiter *waiter, const struct credentials_result *result)
{
    struct call *call = OWNER_OF(waiter, struct call, waiter);
    call->renewal = result->ready ? RENEWAL_READY : RENEWAL_USELESS;
    go_on(call, STEP_JUDGE);
}

static bool met_first_rejection(const struct call *call)
{
    return call->attempts.last.status == 401 && call->connection->credentials &&
           call->renewal != RENEWAL_USED && call->renewal != RENEWAL_USELESS;
}

static enum step park_for_renewal(struct call *call)
{
    call->verdict = (struct verdict){.action = VERDICT_PARK,
                                     .reason = REPEAT_UNAUTHORIZED,
                                     .wait_ms = credentials_renewal_wait(call->connection->credentials)};
    return fall_back_or(call, STEP_PARK, FAULT_NONE);
}

/* A resend shows whether renewing helps. Where a 401 is never resent, the next call has to show it. */
static bool tries_renewal(const struct call *call)
{
    return call->connection->credentials &&
           (call->renewal == RENEWAL_USED || statuses_has(&call->policy->retry.never.statuses, 401));
}

static enum step renew_credentials(struct call *call)
{
    if (call->renewal == RENEWAL_READY)
        return resend(call);
    call->waiter.done = on_credentials_checked;
    switch (credentials_rejected(call->connection->credentials, call->authorization_serial, &call->waiter)) {
    case REJECTION_RESEND:
        return resend(call);
    case REJECTION_CHECKING:
        return STEP_WAIT;
    case REJECTION_LATER:
        if (call->manner->waits_in_store)
            return park_for_renewal(call);
        break;
    case REJECTION_FINAL:
        break;
    }
    call->renewal = RENEWAL_USELESS;
    return STEP_JUDGE;
}

static struct impasse impasse_of(const struct call *call, enum fault_code refusal, struct verdict verdict)
{
    const struct itinerary *itinerary = call->itinerary;
    return (struct impasse){
        .home = itinerary->home.route->policy,
        .policy = call->policy,
        .method = call->request.route->method,
        .safe = call->safe,
        .key_age_ms = key_age(call),
        .is_away = itinerary->is_away,
        .is_doubted = itinerary->doubted.length > 0,
        .is_overdue = call->is_overdue || (call->manner->has_caller && call->total_ms &&
                                           loop_now() - call->started >= call->total_ms),
        .refusal = refusal,
        .last = call->attempts.last,
        .verdict = verdict,
    };
}

static bool has_way_on(struct call *call)
{
    if (!call->itinerary || !call->attempts.last.asked_wait_ms)
        return false;
    struct impasse impasse = impasse_of(call, FAULT_NONE, (struct verdict){.action = VERDICT_GIVE_UP});
    return retry_falls_back(&impasse) && itinerary_has_next(call->itinerary, &call->arena);
}

static struct verdict decide(struct call *call)
{
    struct retry_context context = {
        .policy = call->policy,
        .safe = call->safe,
        .follows_doubt = call->attempts.follows_doubt,
        .run = call->manner->waits_in_store,
        .probe = call->passage.pass.probe,
        .has_way_on = has_way_on(call),
        .elapsed_ms = loop_now() - call->attempts.first_started,
        .total_ms = call->manner->has_caller ? call->total_ms : 0,
        .age_ms = loop_now() - call->started,
    };
    if (retry_needs_jitter(&context, &call->attempts.last))
        context.jitter = random_fraction();
    return retry_decide(&context, &call->attempts.history.progress.retry, &call->attempts.last);
}

/* A 401 that `treat` has made of a 2xx or 5xx does not show that the API did nothing. */
static bool may_resend(const struct call *call)
{
    const struct outcome *last = &call->attempts.last;
    return !retry_is_forbidden(call->policy, last) && (call->safe || !may_have_acted(last, ANSWER_HEEDED));
}

static enum step step_judge(struct call *call)
{
    assert(call->attempts.last.status || call->attempts.last.fault);
    if (tries_renewal(call))
        credentials_tried(call->connection->credentials, call->authorization_serial,
                          call->attempts.last.status);
    if (met_first_rejection(call)) {
        if (may_resend(call) && !call->is_overdue)
            return renew_credentials(call);
        credentials_drop(call->connection->credentials, call->authorization_serial);
    }
    call->verdict = decide(call);
    call->attempts.outcome_unknown |= call->verdict.key_in_use;
    if (call->attempts.last.status && call->placed)
        limiter_answered(&call->ticket, &call->ask->answer.headers, call->verdict.pause_ms);
    if (call->passage.pass.probe)
        tell_circuit(call, circuit_judge(&call->attempts.last));

    switch (call->verdict.action) {
    case VERDICT_REPEAT:
        return wait_to_repeat(call);
    case VERDICT_PARK:
        return fall_back_or(call, STEP_PARK, FAULT_NONE);
    case VERDICT_ACCEPT:
    case VERDICT_GIVE_UP:
    case VERDICT_TOO_LONG:
        break;
    }
    return fall_back_or(call, STEP_DELIVER, FAULT_NONE);
}

/* ---- Handing over what the call last met: whole, as a stream, or as a fault ---- */

static enum step end_in_last_fault(struct call *call)
{
    return end_in_fault(call, (struct fault){.code = call->attempts.last.fault,
                                             .detail = call->attempts.detail,
                                             .upstream_status = call->ask ? call->ask->answer.status : 0});
}

static void show_answer(struct call *call, struct ask *ask)
{
    mask_echoes(call, ask);
    call->result.answer = &ask->answer;
    call->result.body = &ask->body;
    call->result.treated_as = outcome_treated_as(&ask->outcome);
    if (!call->manner->collects)
        return;
    call->result.file = ask_file(ask);
    call->result.truncated = ask_has_dropped_bytes(ask) || ask->outcome.fault;
}

/* For a call that ends without an answer, though one was cut, or an ask that it meant to repeat had one. */
static void show_earlier_answer(struct call *call)
{
    struct ask *ask = call->ask && call->ask->ended && call->ask->answer.status ? call->ask : call->answered;
    if (ask)
        show_answer(call, ask);
}

static bool is_redirected(const struct call *call)
{
    return call->request.takes_redirects && status_is_redirect(call->attempts.last.status);
}

static bool is_expected(const struct call *call)
{
    if (is_redirected(call))
        return true;
    const struct expectation *expect = &call->policy->expect;
    if (expect->given)
        return statuses_has(&expect->statuses, call->attempts.last.status);
    bool takes_any = !call->manner->collects || (call->request.awaited == AWAITED_TO_END && !is_page(call));
    return takes_any || status_is_success(call->attempts.last.status);
}

static void stop_quoting(struct timer *timer)
{
    struct call *call = OWNER_OF(timer, struct call, timer);
    ask_cancel(call->ask);
    go_on(call, STEP_DELIVER);
}

/* The answer becomes a fault that quotes its beginning. */
static enum step quote_answer(struct call *call)
{
    struct ask *ask = call->ask;
    if (call->manner->has_caller)
        ask_hold(ask, FAULT_UPSTREAM_BODY_BYTES);
    if (ask_is_unsettled(ask) && !call->is_overdue) {
        /* The fault is certain already, so a caller is not kept waiting for a body that stalls. */
        if (call->manner->has_caller && !timer_is_running(&call->timer))
            timer_start(&call->timer, LONGEST_QUOTING_MS, stop_quoting);
        return STEP_WAIT;
    }
    show_answer(call, ask);
    struct fault fault =
        answer_fault_unwanted(&call->attempts.last, &call->verdict, call->policy, call->safe, &call->arena);
    fault.upstream_status = ask->answer.status;
    fault.upstream_body = buffer_slice(&ask->body);
    return end_in_fault(call, fault);
}

/* Waits for the rest of the answer. If that is cut, it is judged afresh where it `may_repeat`. */
static enum step finish_answer(struct call *call, bool may_repeat)
{
    struct ask *ask = call->ask;
    if (!ask_is_settled(ask))
        return STEP_WAIT;
    if (ask->outcome.fault && !call->head_is_enough) {
        attempts_amend(&call->attempts, &ask->outcome, ask->detail, &call->arena);
        itinerary_note(call->itinerary, call->attempts.history.connection, &ask->outcome);
        observe_outcome(&call->observed, &ask->outcome, ask->detail);
        return may_repeat ? STEP_JUDGE : end_in_last_fault(call);
    }
    show_answer(call, ask);
    call->result.treated_as = outcome_treated_as(&call->attempts.last);
    if (call->result.truncated && !call->head_is_enough && !is_page(call))
        return end_in_fault(
            call, answer_fault_too_large(ask->answer.status, limits_of(call)->stored_bytes, &call->arena));
    if (call->unread && call->manner->collects && !is_page(call))
        return end_in_fault(call, answer_fault_unread(ask->answer.status, call->unread, &call->arena));
    call->result.ending = CALL_ANSWERED;
    return STEP_END;
}

static void show_history(struct call *call)
{
    const struct call_history *history = &call->attempts.history;
    call->result.progress = history->progress;
    call->result.asks = history->asks;
    call->result.ask_count = history->ask_count;
}

static enum step begin_stream(struct call *call)
{
    call->step = STEP_STREAM;
    timer_stop(&call->deadline);
    show_answer(call, call->ask);
    show_history(call);
    ask_relay(call->ask);
    if (call->ask->ended)
        go_on(call, STEP_STREAM);
    call->events->streaming(call->owner, &call->result);
    return STEP_WAIT;
}

/* Whether the answer waits to be whole, where it could flow to the caller. */
static bool is_held_whole(const struct call *call)
{
    const struct ask *ask = call->ask;
    if (may_echo(call, ask) && (ask->ended || !ask_is_settled(ask)))
        return true;
    bool small = ask->answer.length >= 0 && (size_t)ask->answer.length <= HELD_ANSWER_BYTES;
    return small && (ask->ended || (!call->is_overdue && ask_has_room_for_answer(ask)));
}

static enum step step_deliver(struct call *call)
{
    if (call->attempts.last.fault)
        return end_in_last_fault(call);
    assert(call->ask && call->attempts.last.status);
    if (call->verdict.action == VERDICT_TOO_LONG || call->verdict.key_in_use || !is_expected(call))
        return quote_answer(call);

    if (!call->manner->collects && !is_held_whole(call) && !ask_is_answered(call->ask))
        return begin_stream(call);
    /* Nobody has seen any of it yet, so only its head can have ruled out a repeat. */
    return finish_answer(call, call->verdict.action == VERDICT_ACCEPT);
}

static enum step step_stream(struct call *call)
{
    assert(call->result.answer);
    return finish_answer(call, false);
}

static enum run_wait reason_to_park(const struct call *call)
{
    if (call->verdict.pause_ms)
        return WAIT_FOR_PAUSE;
    if (call->verdict.reason == REPEAT_UNAUTHORIZED)
        return WAIT_FOR_TOKEN;
    return call->attempts.history.progress.retry.repeats ? WAIT_FOR_REPEAT : WAIT_FOR_REDELIVERY;
}

static enum step step_park(struct call *call)
{
    assert(call->manner->waits_in_store && call->verdict.action == VERDICT_PARK);
    /* An operator may want to read the answer that parked the run. */
    if (call->attempts.last.status) {
        if (!ask_is_settled(call->ask))
            return STEP_WAIT;
        show_answer(call, call->ask);
    }
    observe_repeat(&call->observed, call->verdict.reason);
    call->result.ending = CALL_PARKED;
    call->result.wait_ms = call->verdict.wait_ms;
    call->result.parked_for = reason_to_park(call);
    call->result.fault = (struct fault){.code = call->attempts.last.fault, .detail = call->attempts.detail};
    return STEP_END;
}

/* ---- When the caller's time is up ---- */

/* An answer that has begun is in time. Postern stops holding it, unless it is of use only when it is whole.
 */
static void hurry_answer(struct call *call)
{
    bool is_quoted = call->step == STEP_DELIVER && timer_is_running(&call->timer);
    if (call->manner->collects || is_quoted || may_echo(call, call->ask)) {
        time_out_ask(call);
    } else if (call->step == STEP_DELIVER) {
        go_on(call, STEP_DELIVER);
    } else if (!call->judging) {
        timer_stop(&call->timer);
        go_on(call, treat_by(call, (struct slice){0}));
    }
}

static void on_call_overdue(struct timer *timer)
{
    struct call *call = OWNER_OF(timer, struct call, deadline);
    /* What has happened in this very turn comes first. */
    if (call->going_on.run) {
        timer_start(timer, 1, on_call_overdue);
        return;
    }
    call->is_overdue = true;
    if (call->step == STEP_ASK) {
        time_out_ask(call);
    } else if (call->step == STEP_TREAT || call->step == STEP_DELIVER) {
        hurry_answer(call);
    } else {
        stop_waiting(call);
        struct fault fault = {.code = FAULT_CALL_TIMEOUT, .detail = describe_timeout(call)};
        go_on(call, can_give_up(call) ? give_up(call) : end_in_fault(call, fault));
    }
}

static void start_clock(struct call *call)
{
    span_ms callers_ms = call->request.timeout_ms ? call->request.timeout_ms : INT64_MAX;
    span_ms total_ms = LESSER(call->policy->total_ms, callers_ms);
    call->total_ms = total_ms == INT64_MAX ? 0 : total_ms;
    if (call->total_ms && call->manner->has_caller)
        timer_start(&call->deadline, total_ms, on_call_overdue);
}

/* ---- The end ---- */

static enum circuit_result circuit_result(const struct call *call)
{
    const struct call_result *result = &call->result;
    switch (result->ending) {
    case CALL_ANSWERED:
        break;
    case CALL_FAULTED:
        if (result->fault.code != call->attempts.last.fault && result->fault.code != FAULT_UNEXPECTED_STATUS)
            return CIRCUIT_NEITHER; /* a refusal of Postern's own */
        break;
    case CALL_PARKED:
        if (call->verdict.pause_ms)
            return CIRCUIT_NEITHER; /* unlike the end of a round, a pause is not the end of its repeats */
        break;
    case CALL_HELD:
        return CIRCUIT_NEITHER;
    }
    return circuit_judge(&call->attempts.last);
}

static bool was_delivered(const struct call *call)
{
    int status = call->attempts.last.status;
    if (call->result.ending == CALL_FAULTED || status_is_server_error(status))
        return false;
    if (call->policy->profile == PROFILE_EVENT)
        return status_is_success(status) || is_redirected(call);
    return call->verdict.action == VERDICT_ACCEPT && !(status == 401 && call->renewal == RENEWAL_USED);
}

static void report_end(struct call *call)
{
    const struct call_result *result = &call->result;
    bool delivered = was_delivered(call);
    if (!delivered)
        attempts_date(&call->attempts);
    observe_end(&call->observed, &(struct report){
                                     .delivered = delivered,
                                     .status = call->attempts.last.status,
                                     .fault = result->fault.code,
                                     .detail = result->fault.detail,
                                     .asks = result->asks,
                                     .ask_count = result->ask_count,
                                     .duration_ms = loop_now() - call->started,
                                 });
}

/* By Standard Webhooks, a 410 asks for no more deliveries. */
static bool has_found_receiver_gone(const struct call *call)
{
    const struct policy *policy = call->policy;
    return call->attempts.last.status == 410 && policy->profile == PROFILE_EVENT &&
           !(policy->expect.given && statuses_has(&policy->expect.statuses, 410));
}

static void part_from_connection(struct call *call, enum circuit_result judged)
{
    end_ask_span(call);
    if (call->ask)
        ask_cancel(call->ask);
    stop_waiting(call);
    tell_circuit(call, judged);
    conduct_end(&call->connection->state->conduct, judged, loop_now());
}

static void end_itinerary(struct call *call);

static enum step step_end(struct call *call)
{
    struct call_result *result = &call->result;
    timer_stop(&call->deadline);
    part_from_connection(call, circuit_result(call));
    if (call->itinerary)
        end_itinerary(call);
    call->step = STEP_OVER;
    if (has_found_receiver_gone(call))
        tenant_suspend(call->connection, SLICE("The tenant's URL answered 410 Gone."));
    trial_end(call->connection, call, call->attempts.last.status || call->attempts.last.fault);
    if (call->manner->keeps_answers && !result->answer)
        show_earlier_answer(call);
    call->owes_excerpt &= result->ending != CALL_ANSWERED || call->attempts.last.status >= 400;
    give_excerpt(call);
    call->attempts.history.progress.lost_an_ask |= call->attempts.outcome_unknown;
    show_history(call);

    result->may_have_acted = may_have_acted(
        &call->attempts.last, result->fault.upstream_status ? ANSWER_UNEXPECTED : ANSWER_HEEDED);
    result->leaves_doubt = attempts_leave_doubt(&call->attempts);
    result->fault.connection = call->connection->settings->name;
    result->fault.tenant = call->connection->settings->tenant.id;
    result->fault.attempts = result->progress.attempts;
    result->fault.outcome_unknown = call->attempts.outcome_unknown ||
                                    fault_hides_doubt(result->leaves_doubt, result->fault.upstream_status);
    result->fault.unsafe = !call->safe;
    if (result->ending == CALL_ANSWERED || result->ending == CALL_FAULTED)
        report_end(call);
    else
        note_wait(call, result->parked_for, result->wait_ms);
    if (has_own_span(call))
        span_stop(call->observed.span);
    call->events->ended(call->owner, result);
    return STEP_WAIT;
}

/* ---- Falling back ---- */

/* A fallback's own `totalMs` counts from now, within what is left of the whole. */
static void move_clock(struct call *call)
{
    if (!call->manner->has_caller) {
        start_clock(call);
        return;
    }
    span_ms own_ms = call->policy->total_ms;
    span_ms age_ms = loop_now() - call->started;
    call->has_time_left_over = call->total_ms && call->total_ms - age_ms < own_ms;
    if (call->has_time_left_over || own_ms == INT64_MAX)
        return;
    call->total_ms = age_ms + own_ms;
    timer_start(&call->deadline, own_ms, on_call_overdue);
}

/* A call counts once in each window that it asks under. */
static void move_window(struct call *call, const struct connection *to)
{
    struct call_progress *progress = &call->attempts.history.progress;
    if (!is_away(call))
        call->itinerary->counted_at_home = progress->counted;
    if (to->environment == call->connection->environment)
        return;
    if (call->manner->has_caller)
        admission_give_back(&call->admission, call->connection);
    call->admission = (struct admission){0};
    progress->counted = false;
}

/* The call holds nothing of the connection that it was at. */
static void move_to(struct call *call, const struct connection *to)
{
    move_window(call, to);
    call->policy = itinerary_move(call->itinerary, to, &call->request, &call->arena);
    const struct route *route = call->request.route;
    call->connection = call->request.pin.connection;
    call->safe = retry_is_still_safe(call->policy, route->method, key_age(call));
    call->result = (struct call_result){.route = route, .api_target = route_api_target(route, &call->arena)};
    call->attempts.history.connection = arena_copy(&call->arena, to->settings->name);
    call->observed.counters = call->connection->state->counters;
    call->observed.fallback = call->attempts.history.connection;
    move_clock(call);
}

/* Of what the call has met, only the records go along. */
static void leave_connection(struct call *call)
{
    struct itinerary *itinerary = call->itinerary;
    struct attempts *attempts = &call->attempts;
    if (call->otherwise == STEP_PARK) {
        call->result.ending = CALL_PARKED;
        if (!itinerary->is_away)
            itinerary->park = (struct home_park){true, loop_now() + call->verdict.wait_ms,
                                                 reason_to_park(call), attempts->history.progress.retry};
    }
    itinerary_tell(itinerary, attempts->history.connection, outcome_own_status(&attempts->last),
                   call->refusal ? call->refusal : attempts->last.fault, &call->arena);
    observe_repeat(&call->observed, REPEAT_FALLBACK);
    part_from_connection(call, circuit_result(call));
    drop_ask(call);
    leave_limiter(call);
    ask_free(call->answered);
    call->answered = NULL;
    call->passage = (struct passage){0};
    call->renewal = RENEWAL_UNTRIED;
    call->verdict = (struct verdict){0};
    attempts_start_over(attempts, itinerary->home.history.progress.retry, itinerary->home.follows_doubt);
}

static enum step step_fall_back(struct call *call)
{
    struct itinerary *itinerary = call->itinerary;
    struct impasse impasse = impasse_of(call, call->refusal, call->verdict);
    bool goes_on = retry_falls_back(&impasse);
    const struct connection *next = goes_on ? itinerary_next(itinerary, &call->arena) : NULL;
    itinerary->is_stranded = goes_on && !next;
    if (!next)
        return call->otherwise;
    leave_connection(call);
    move_to(call, next);
    trace_fallback(call->observed.span, call->observed.fallback);
    conduct_begin(&call->connection->state->conduct, loop_now());
    return STEP_ADMIT;
}

/* A run that a fallback may have acted on starts there. */
static void begin_itinerary(struct call *call)
{
    const struct call_request *request = &call->request;
    struct slice home = request->route->connection->name;
    call->attempts.history.connection = home;
    if (!request->doubted.length || slice_equals(request->doubted, home))
        return;
    struct binding binding = binding_of(request->route, request->doubted, request->key_age_ms);
    if (binding.holds)
        move_to(call, binding.connection);
}

/* A run that no fallback could help is parked as its home would have had it. */
static void end_itinerary(struct call *call)
{
    const struct itinerary *itinerary = call->itinerary;
    struct call_progress *progress = &call->attempts.history.progress;
    struct call_result *result = &call->result;
    result->is_away = itinerary->is_away;
    result->binds = itinerary_binds(itinerary);
    result->doubted = itinerary->doubted;
    if (call->connection->environment != itinerary->home.pin.connection->environment)
        progress->counted = itinerary->counted_at_home;
    if (itinerary->is_stranded && itinerary->park.is_due) {
        result->ending = CALL_PARKED;
        result->wait_ms = GREATER(itinerary->park.until - loop_now(), 0);
        result->parked_for = itinerary->park.reason;
        result->fault = (struct fault){.code = call->attempts.last.fault, .detail = call->attempts.detail};
        progress->retry = itinerary->park.retry;
    }
    if (result->fault.code)
        result->fault.detail = ARENA_JOIN(&call->arena, result->fault.detail, itinerary->story);
}

/* A step that fires one of the owner's events returns STEP_WAIT, because the call may be gone. */
static void run_steps(struct deferred *deferred)
{
    static enum step (*const steps[STEP_OVER])(struct call *) = {
        [STEP_ADMIT] = step_admit,     [STEP_AUTHORIZE] = step_authorize,
        [STEP_QUEUE] = step_queue,     [STEP_PREPARE] = step_prepare,
        [STEP_RECORD] = step_record,   [STEP_SEND] = step_send,
        [STEP_ASK] = step_ask,         [STEP_JUDGE] = step_judge,
        [STEP_REPEAT] = step_repeat,   [STEP_STAND_DOWN] = step_stand_down,
        [STEP_DELIVER] = step_deliver, [STEP_STREAM] = step_stream,
        [STEP_PARK] = step_park,       [STEP_END] = step_end,
        [STEP_TREAT] = step_treat,     [STEP_FALL_BACK] = step_fall_back,
    };
    struct call *call = OWNER_OF(deferred, struct call, going_on);
    assert(call->step != STEP_OVER);
    unlist(call);
    for (enum step step = call->step; step != STEP_WAIT; step = steps[step](call))
        call->step = step;
}

/* ---- What the owner does ---- */

struct observed call_observed(const struct call_request *request)
{
    const struct route *route = request->route;
    return (struct observed){
        .counters = request->pin.connection->state->counters,
        .id = request->id,
        .subject = {route->connection->name, route->tenant, route->connection->tenant.number},
        .method = route->method,
        .target = route->target,
        .key = request->key,
        .route = route,
        .trace = request->trace,
        .span = request->trace.span,
        .logged = request->pin.common->log.calls,
        .is_event = route->policy->profile == PROFILE_EVENT,
    };
}

/* By name, a function's method and body stand in for the caller's. */
static void apply_function(struct call *call, const struct function_settings *function)
{
    struct slice method = function->method;
    call->request.declares_length = slice_equals(method, SLICE("POST")) ||
                                    slice_equals(method, SLICE("PUT")) ||
                                    slice_equals(method, SLICE("PATCH"));
    if (call->request.body || function->body.length == 0)
        return;
    struct buffer bytes = {0};
    buffer_append(&bytes, function->body);
    call->request.body = call->function_body = body_from_buffer(pin_account(&call->request.pin), &bytes);
}

struct call *call_start(const struct call_request *request, const struct call_events *events, void *owner)
{
    const struct route *route = request->route;
    struct call *call = spares_take(&spare_calls, sizeof *call);
    memset(call, 0, offsetof(struct call, storage));
    arena_init(&call->arena, call->storage, sizeof call->storage);
    call->request = *request;
    call->manner = &manners[request->kind];
    call->observed = call_observed(request);
    if (request->kind == CALL_RUN || (request->kind == CALL_PAGE && request->trace.span))
        call->observed.span = span_join(request->trace.parent, request->id);
    call->events = events;
    call->owner = owner;
    call->connection = pin_retain(request->pin).connection;
    call->policy = route->policy;
    call->result.route = route;
    call->safe = retry_is_still_safe(route->policy, route->method, request->key_age_ms);
    call->started = loop_now();
    call->attempts.history = request->history;
    call->attempts.follows_doubt = request->follows_doubt;
    call->result.api_target =
        request->api_target.length ? request->api_target : route_api_target(route, &call->arena);
    if (route->function)
        apply_function(call, route->function);
    start_clock(call);
    call->itinerary = itinerary_new(request, &call->arena);
    if (call->itinerary)
        begin_itinerary(call);
    conduct_begin(&call->connection->state->conduct, call->started);
    go_on(call, STEP_ADMIT);
    return call;
}

/* The caller has gone, and nobody will learn what became of an ask that the API was sent. */
static void report_giving_up(struct call *call)
{
    const struct attempts *attempts = &call->attempts;
    if (call->step == STEP_ASK || call->step == STEP_AUTHORIZE)
        observe_waited_in_vain(&call->observed, call->step == STEP_ASK);
    bool is_unanswered = call->step == STEP_ASK && call->ask->outcome.sent;
    if (!is_unanswered && (!attempts->outcome_unknown || call->step == STEP_STREAM))
        return;
    if (is_unanswered)
        attempts_add(&call->attempts, &(struct outcome){.fault = FAULT_OUTCOME_UNKNOWN, .sent = true},
                     (struct slice){0}, &call->arena);
    attempts_date(&call->attempts);
    observe_given_up(&call->observed, call->safe,
                     &(struct report){.asks = attempts->history.asks,
                                      .ask_count = attempts->history.ask_count,
                                      .duration_ms = loop_now() - call->started});
}

void call_free(struct call *call)
{
    if (!call)
        return;
    if (call->step != STEP_OVER)
        observe_abandoned(&call->observed, is_asking(call));
    if (call->step != STEP_OVER && call->manner->has_caller)
        report_giving_up(call);
    /* A run keeps its place for its next stint. */
    if (call->manner->has_caller)
        admission_give_back(&call->admission, call->connection);
    timer_stop(&call->deadline);
    call->owes_excerpt &= !status_is_success(call->attempts.last.status);
    drop_ask(call);
    if (has_own_span(call))
        (call->manner->has_caller ? trace_page_end : trace_stint_end)(&call->observed, call->request.page);
    ask_free(call->answered);
    stop_waiting(call);
    tell_circuit(call, CIRCUIT_NEITHER);
    trial_end(call->connection, call, false);
    if (call->step != STEP_OVER)
        conduct_end(&call->connection->state->conduct, CIRCUIT_NEITHER, loop_now());
    defer_cancel(&call->going_on);
    if (call->function_body)
        body_free(call->function_body);
    pin_release(&call->request.pin);
    itinerary_release(call->itinerary);
    arena_release(&call->arena);
    spares_give(&spare_calls, call);
}

void call_interrupt(struct call *call, struct slice detail)
{
    defer_cancel(&call->going_on);
    if (is_asking(call))
        met(call, &(struct outcome){.fault = FAULT_OVERLOADED, .sent = call->ask->outcome.sent}, detail);
    call->step = end_in_fault(call, (struct fault){.code = FAULT_OVERLOADED, .detail = detail});
    call->attempts.outcome_unknown |= call_may_have_acted(call);
    step_end(call);
}

struct body *call_take_file(struct call *call)
{
    call->result.file = NULL;
    return ask_take_file(call->ask);
}

void call_proceed(struct call *call)
{
    assert(call->step == STEP_RECORD);
    go_on(call, STEP_SEND);
}

void call_pause(struct call *call)
{
    ask_pause(call->ask);
}

void call_resume(struct call *call)
{
    ask_resume(call->ask);
}

bool call_may_have_acted(const struct call *call)
{
    if (call->safe)
        return false;
    if (is_asking(call))
        return may_have_acted(&call->ask->outcome, ANSWER_LOST);
    bool asks_again = call->verdict.action != VERDICT_ACCEPT || call->attempts.last.status == 401;
    return may_have_acted(&call->attempts.last, asks_again ? ANSWER_HEEDED : ANSWER_LOST);
}

bool call_is_safe(const struct call *call)
{
    return call->safe;
}

bool call_knows_doubted(const struct call *call, struct slice *doubted)
{
    if (!itinerary_binds(call->itinerary) || is_asking(call) || call_may_have_acted(call))
        return false;
    *doubted = call->itinerary->doubted;
    return true;
}

enum run_wait call_waits_for(const struct call *call)
{
    if (call->step == STEP_QUEUE)
        return connection_queue_wait(call->connection);
    if (call->step == STEP_JUDGE && timer_is_running(&call->timer))
        return WAIT_FOR_REPEAT;
    if (call->waiter.credentials)
        return WAIT_FOR_TOKEN;
    return call->step == STEP_ADMIT && !call->going_on.run ? WAIT_FOR_WINDOW : WAIT_NONE;
}

struct call_history call_history(const struct call *call, struct arena *arena)
{
    const struct attempts *attempts = &call->attempts;
    if (is_asking(call) && call->ask->outcome.sent)
        return call_history_with_cut_ask(attempts->history, attempts->started_at, arena);
    return call_history_copy(attempts->history, arena);
}
