/* An environment's window, shared with other replicas, and the calls that wait for a grant of it. */
#pragma once

#include <sys/queue.h>

#include "policy/share/window_permit.h"

struct shared_window;

/* `reopened` is called when runs that found it full may get in after all. */
struct shared_window *shared_window_new(struct slice environment, void (*reopened)(void));
/* For a tenant's part of the window that `whole` has open, of which it has had `calls`. It takes no runs. */
struct shared_window *shared_window_new_within(const struct shared_window *whole, struct slice tenant,
                                               int64_t calls);
void shared_window_configure(struct shared_window *window, struct rate rate);
/* Calls that are waiting are told to try again. */
void shared_window_free(struct shared_window *window);

/* As window_wait(), or WINDOW_UNDECIDED. */
span_ms shared_window_wait(struct shared_window *window, bool run);
/* Returns the serial for shared_window_give_back(), which is as window_give_back(). */
uint64_t shared_window_admit(struct shared_window *window, bool run);
void shared_window_give_back(struct shared_window *window, uint64_t serial);
/* This replica's own count. */
const struct window *shared_window_own(const struct shared_window *window);
/* Whether that is all it goes by, because the database is away or slow. */
bool shared_window_is_alone(const struct shared_window *window);
/* By all replicas. The others' part is up to two seconds old. */
int64_t shared_window_used(const struct shared_window *window);
/* How much longer a direct call would be refused. */
span_ms shared_window_full_for(const struct shared_window *window);

/* Embed it, zeroed, in its owner. */
struct window_waiter {
    /* The wait is no longer undecided. If it is 0, the call must be admitted from inside this. */
    void (*decided)(struct window_waiter *waiter);
    struct window_line *line;
    mono_ms since;
    TAILQ_ENTRY(window_waiter) link;
};

void shared_window_await(struct shared_window *window, struct window_waiter *waiter, bool run);
/* Does nothing unless it is waiting. */
void window_waiter_cancel(struct window_waiter *waiter);
