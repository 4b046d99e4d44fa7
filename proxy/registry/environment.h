/* An environment's window, which is this process's own unless the store is shared. */
#pragma once

#include "proxy/share/quarters.h"

/* It lasts as long as its name stays in the configuration. */
struct environment_state {
    size_t references;
    const struct environment_settings *settings; /* the latest */
    struct map_entry by_name;                    /* the registry's */
    struct window window;
    struct shared_window *shared; /* if there is one, it stands in for `window` */
    void (*reopened)(void);
    struct quarters quarters;
};

/* Takes a reference to `settings`. `reopened` is as in shared_window_new(). */
void environment_configure(struct environment_state *state, const struct environment_settings *settings,
                           void (*reopened)(void));
/* Gives up one reference. */
void environment_free(struct environment_state *state);

/* As window_wait(), or WINDOW_UNDECIDED if it is shared. */
span_ms environment_wait(const struct environment_state *state, const struct rate *rate, bool run);

/* Says in which window a call was counted. Zeroed, it is of none. */
struct window_receipt {
    uint64_t serial;
    bool shared;
};

struct window_receipt environment_admit(struct environment_state *state, const struct rate *rate, bool run);
/* For a direct call that will send nothing. */
void environment_give_back(struct environment_state *state, struct window_receipt receipt);

struct window_use {
    int64_t used;
    span_ms full_for_ms;
};

struct window_use environment_use(const struct environment_state *state, const struct rate *rate);
