/* The queue in front of a connection's asks: `maxConnections`, `pace`, and pauses of the whole connection. */
#pragma once

#include "policy/pace/queue.h"
#include "proxy/io/timer.h"

struct limiter;

struct limiter *limiter_new(void);
/* At the start and on each reload. What is under way or queued carries over. */
void limiter_configure(struct limiter *limiter, const struct connection_settings *settings);
/* Every ticket must have left. */
void limiter_free(struct limiter *limiter);

/* One ask's place in the queue, and then among those under way. Embed it, zeroed, in its owner. */
struct limiter_ticket {
    /* Set by the owner before limiter_enter(). */
    bool direct;         /* goes ahead of runs */
    span_ms patience_ms; /* the longest that it may queue */
    /* Ends LIMITER_QUEUED, and never fires from inside a limiter function. `passed` is false if patience ran
     * out.
     */
    void (*decided)(struct limiter_ticket *ticket, bool passed);

    /* Set by the limiter when it refuses: its best guess of when to come back. */
    span_ms retry_in_ms;

    /* The limiter's own. */
    struct limiter *limiter;
    struct place place;
    struct timer patience;
    struct deferred notice;
};

enum limiter_entry {
    LIMITER_PASSED,
    LIMITER_QUEUED,
    LIMITER_REFUSED
};

/* Refuses at once when it can tell that the wait would outlast the ticket's patience. */
MUST_USE enum limiter_entry limiter_enter(struct limiter *limiter, struct limiter_ticket *ticket);
/* The ask is going onto the wire. A ticket that leaves before this spends none of the pace. */
void limiter_sending(struct limiter_ticket *ticket);
/* Its answer began. A `pause_ms` above 0 is a `pauseOn` wait, which may hold the whole connection. */
void limiter_answered(struct limiter_ticket *ticket, const struct headers *headers, span_ms pause_ms);
/* Gives up the place, whether queued or under way. Does nothing if the ticket has none. */
void limiter_leave(struct limiter_ticket *ticket);

/* How many more asks could come before one had to wait behind `maxConnections`. */
int64_t limiter_room(const struct limiter *limiter);
/* How much longer the whole connection is paused; 0 if it is not. */
span_ms limiter_paused_for(const struct limiter *limiter);
/* Whether it remembers no pause, spent pace or quota, so that a new one could take its place. */
bool limiter_is_at_rest(struct limiter *limiter);

struct limiter_statistics {
    int64_t under_way;
    int64_t queued;
};

struct limiter_statistics limiter_statistics(const struct limiter *limiter);
