/* Takes one call through circuit, window, token, ask and repeat. Direct calls, runs and pages all come here.
 *
 * Events never fire from inside one of these functions, and any of them may be called from inside an event.
 */
#pragma once

#include "policy/runs/state.h"
#include "policy/runs/waiting.h"
#include "proxy/call/attempts.h"
#include "proxy/observe/observer.h"
#include "proxy/registry/pin.h"

struct call;

enum call_kind {
    CALL_DIRECT,
    CALL_PAGE, /* of a direct walk */
    CALL_RUN,  /* or a page of one */
};

/* Takes the start of the answer to each failed ask, once. It may be called from inside call_free(), and may
 * not touch the call. `attempt` counts as the call's progress does. */
struct excerpt_keeper {
    void (*keep)(void *owner, int attempt, struct slice text);
    void *owner;
    size_t most_bytes;
};

/* The struct is copied; what it points to is borrowed until the call is freed. */
struct call_request {
    enum call_kind kind;
    struct pin pin; /* the route's; the call takes its own */
    const struct route *route;
    struct slice api_target; /* in place of the route's, for a page */
    struct slice id;
    struct slice key;
    /* From forward_headers(), so without anything that the configuration adds; the call adds that. */
    struct headers headers;
    struct body *body; /* if NULL, the function's `body` is sent if it has one */
    bool declares_length;
    span_ms timeout_ms;          /* a direct caller's own limit in place of a higher `totalMs`, or 0 */
    bool takes_redirects;        /* the owner follows them, so they are expected */
    struct call_history history; /* a run's, so far */
    span_ms key_age_ms;          /* since a run's first claim */
    bool follows_doubt;          /* the API may have acted on an earlier ask of the run */
    struct slice doubted;        /* the connection that may have, even before a replay; see binding_of() */
    enum awaiting awaited;       /* of a run */
    const struct excerpt_keeper *excerpts; /* or NULL */
    struct trace trace;
    int64_t page; /* its number in a walk, from 1 */
};

enum call_ending {
    CALL_ANSWERED, /* `answer` and `body` are the call's answer, or the stream has ended whole */
    CALL_FAULTED,  /* see `fault`; a stream that has begun was cut */
    /* Runs only. Both say: give the slot back, and start again later with `progress`. */
    CALL_PARKED, /* for `wait_ms` */
    CALL_HELD,   /* by the circuit, the window, the limiter or a reload, for about `wait_ms`; not this run's
                  * doing
                  */
};

/* Valid until the call is freed. */
struct call_result {
    enum call_ending ending;
    struct fault fault;
    const struct route *route; /* the request's, or another if it has fallen back or its tenant has changed */
    struct slice api_target;
    /* The last ask's answer, whatever the ending; for a run, else an earlier ask's. Without hop-by-hop
     * fields. */
    struct answer_head *answer;
    struct buffer *body;  /* the owner may take it over */
    struct body *file;    /* runs and pages: all of a body that is in a file; `body` is then its start */
    bool truncated;       /* runs and pages: the body is cut, by the API or at `limits.storedBytes` */
    int treated_as;       /* of that answer, or 0 if no rule of `treat` matched it */
    bool may_have_acted;  /* on the last ask */
    bool leaves_doubt;    /* the same, of any ask */
    bool is_away;         /* it ended at a fallback */
    bool binds;           /* a run has to keep `doubted` */
    struct slice doubted; /* the last connection that may have acted, or empty */
    span_ms wait_ms;
    enum run_wait parked_for;
    struct call_progress progress;
    const struct ask_record *asks; /* the earlier ones too */
    size_t ask_count;
};

/* The status of its `answer` that policy goes by. */
static inline int call_result_status(const struct call_result *result)
{
    return result->treated_as ? result->treated_as : result->answer->status;
}

struct call_events {
    /* The call is over, and has left its audit record if it needs one. */
    void (*ended)(void *owner, const struct call_result *result);

    /* Direct calls that are not pages. An answer that is too large to hold has begun: what is held of it is
     * in `result->body`, and the rest goes to `data`. */
    void (*streaming)(void *owner, const struct call_result *result);
    void (*data)(void *owner, struct slice bytes);

    /* Optional. An ask is about to be sent that is unsafe, or would bind the call to one of several
     * connections. It waits for call_proceed(), so that it can be recorded.
     */
    void (*about_to_send)(void *owner);
    /* Optional. An ask is going onto the wire. If the call is freed now, none of it does. */
    void (*sending)(void *owner);
    /* Optional. The call is waiting to repeat in place, and the API has certainly not acted if it is unsafe.
     */
    void (*repeating)(void *owner);
};

struct call *call_start(const struct call_request *request, const struct call_events *events, void *owner);
/* The owner frees every call. One that has not ended is cancelled, and counts neither way in the circuit. */
void call_free(struct call *call);

/* Ends a direct call in a fault. Unlike all else here, it fires `ended` before it returns. */
void call_interrupt(struct call *call, struct slice detail);

/* Hands over the `file` of its result, so that the file can go before the call does. */
MUST_USE struct body *call_take_file(struct call *call);

void call_proceed(struct call *call);
/* While an answer streams. */
void call_pause(struct call *call);
void call_resume(struct call *call);
/* Whether the call is unsafe and has an ask on the wire, which freeing it now would leave unknown. */
bool call_may_have_acted(const struct call *call);

/* Whether it is safe to repeat, by the policy of the connection that it is at. */
bool call_is_safe(const struct call *call);
/* For a write with a `fallback`, between its asks: true, with the connection that may have acted or nothing.
 */
bool call_knows_doubted(const struct call *call, struct slice *doubted);

/* What keeps it from asking; WAIT_NONE if nothing does. */
enum run_wait call_waits_for(const struct call *call);

/* As freeing the call now would leave it: an ask that is on the wire counts as cut. */
struct call_history call_history(const struct call *call, struct arena *arena);

/* How the observer knows the call that `request` makes. */
struct observed call_observed(const struct call_request *request);
