/* The one gate that every ask's outcome passes: is the call over, repeated in place, or parked? */
#pragma once

#include "policy/delivery/outcome.h"
#include "policy/delivery/reason.h"
#include "policy/settings/settings.h"

#define LONGEST_PARK_MS DAY_MS

/* What a call has spent. It is zero at the start, and a run keeps it across parks. */
struct retry_state {
    int64_t repeats; /* in this round */
    int64_t parks;   /* for `pauseOn`, in a row */
    int64_t rounds;  /* waits in `redeliverMs` that are used up */
};

struct retry_context {
    const struct policy *policy;
    bool safe;          /* see retry_is_safe() */
    bool follows_doubt; /* the API may have acted on an earlier ask */
    bool run;
    bool probe;
    bool has_way_on;    /* a fallback would take it if it gave up now */
    span_ms elapsed_ms; /* since the first ask, or the first after a park */
    span_ms total_ms;   /* that a direct call may take, or 0 if there is no limit */
    span_ms age_ms;     /* of the call */
    double jitter;      /* from 0 to 1 */
};

enum verdict_action {
    VERDICT_ACCEPT,   /* nothing calls for a repeat: the outcome is the call's */
    VERDICT_GIVE_UP,  /* a repeat was called for, but is not allowed: the outcome is the call's */
    VERDICT_REPEAT,   /* after `wait_ms`, in place */
    VERDICT_PARK,     /* runs only: for `wait_ms` */
    VERDICT_TOO_LONG, /* direct calls only: the API wants `wait_ms`, which is past `maxMs` */
};

struct verdict {
    enum verdict_action action;
    enum repeat_reason reason;
    span_ms wait_ms;
    span_ms pause_ms; /* above 0 if `pauseOn` applies, whatever becomes of this call */
    bool key_in_use; /* the answer says only that an earlier ask is being acted on, so it is not the call's */
};

/* Whether a new call is safe to repeat. */
bool retry_is_safe(const struct policy *policy, struct slice method);
/* Whether it still is, when the API may have known its key for `key_age_ms`. */
bool retry_is_still_safe(const struct policy *policy, struct slice method, span_ms key_age_ms);
/* Whether the policy has a use for the wait that a 2xx names. Most have none, and do not read it. */
bool retry_waits_on_success(const struct policy *policy, int status);
/* Whether `retry.never` lists the outcome. */
bool retry_is_forbidden(const struct policy *policy, const struct outcome *outcome);

/* If not, retry_decide() will not read the context's `jitter`. */
bool retry_needs_jitter(const struct retry_context *context, const struct outcome *last);
/* Decides, and charges `state` for what it decided. */
struct verdict retry_decide(const struct retry_context *context, struct retry_state *state,
                            const struct outcome *last);

/* A call that can get no further with the connection that it is at. */
struct impasse {
    const struct policy *home;   /* whose `fallback` is being followed */
    const struct policy *policy; /* of that connection */
    struct slice method;
    bool safe; /* to repeat, by `policy` */
    span_ms key_age_ms;
    bool is_away;            /* that connection is itself a fallback */
    bool is_doubted;         /* an API may have acted on an ask of the call, in any round */
    bool is_overdue;         /* its total time is up */
    enum fault_code refusal; /* Postern's own; or FAULT_NONE, and these two say what it last met: */
    struct outcome last;
    struct verdict verdict;
};

/* Whether a call may go to a second API when one may have acted on it. The second has never seen its key, so
 * `idempotent` is not enough. `safe` is by the policy of the one that may have. */
bool retry_may_leave_doubt(const struct policy *home, struct slice method, bool safe, span_ms key_age_ms);
/* Whether it goes on to the next connection of the list, if there is one. */
bool retry_falls_back(const struct impasse *impasse);
