/* The connections that one call may ask: its own, which is its home, and then those that `fallback` lists. */
#pragma once

#include "proxy/call/call.h"

/* How a run's home would have parked it, had it not fallen back. */
struct home_park {
    bool is_due;
    mono_ms until;
    enum run_wait reason;
    struct retry_state retry;
};

/* Only a call that may ask another connection than its home has one. It lives in the call's arena. */
struct itinerary {
    struct call_request home; /* as the owner made it; it holds a pin of its own */
    size_t tried;             /* of the list */
    bool is_away;
    struct slice doubted; /* the last connection that may have acted, or empty */
    struct slice story;   /* what the connections that it has left met, in sentences */

    /* Runs only. */
    bool counted_at_home;
    bool is_stranded; /* it would have gone on, but nothing was left */
    struct home_park park;
};

/* NULL if the call can only ever ask its home. */
struct itinerary *itinerary_new(const struct call_request *request, struct arena *arena);
void itinerary_release(struct itinerary *itinerary);

/* Whether the connection that is asked has to be on record first. */
bool itinerary_binds(const struct itinerary *itinerary);
/* `connection` met `outcome`. */
void itinerary_note(struct itinerary *itinerary, struct slice connection, const struct outcome *outcome);
/* Adds to its story. One of `status` and `fault` is set. */
void itinerary_tell(struct itinerary *itinerary, struct slice connection, int status, enum fault_code fault,
                    struct arena *arena);

/* The next of the list that would not refuse the call at once, or NULL. It lasts for this turn of the loop.
 */
const struct connection *itinerary_next(struct itinerary *itinerary, struct arena *arena);
/* Whether there is one. Unlike itinerary_next(), this uses up none of the list. */
bool itinerary_has_next(const struct itinerary *itinerary, struct arena *arena);
/* Makes `request`, which holds a pin of its own, the same request at `to`. Returns the policy to go by. */
const struct policy *itinerary_move(struct itinerary *itinerary, const struct connection *to,
                                    struct call_request *request, struct arena *arena);

/* ---- For those who schedule runs. What these return lasts for this turn of the loop. ---- */

/* What it means for a run that a connection may have acted on it. */
struct binding {
    bool holds;                          /* it may ask no other */
    bool safe;                           /* to repeat there */
    const struct connection *connection; /* NULL if that has left the configuration */
};

/* `doubted` names that connection. */
struct binding binding_of(const struct route *home, struct slice doubted, span_ms key_age_ms);

/* Where a run could start soonest. That is `home` unless its circuit or a pause holds it. */
const struct connection *soonest_for_route(const struct connection *home, const struct route *route);
/* The same for any of the runs of `function`, or with an empty one for any that was handed over by path. */
const struct connection *soonest_for_lane(const struct connection *home, struct slice function);
