/* An environment's outbound window. A zeroed window has not been opened. */
#pragma once

#include "policy/settings/settings.h"

struct window {
    mono_ms opened;
    int64_t calls; /* of every kind */
    int64_t runs;
    uint64_t serial; /* tells it from those before it */
};

/* How many of a window's calls may be runs. */
int64_t window_run_share(const struct rate *rate);
/* How many may be one tenant's. */
int64_t window_tenant_share(const struct rate *rate);
/* How long until a call would be admitted; 0 if one would be now. */
span_ms window_wait(const struct window *window, const struct rate *rate, bool run, mono_ms now);
/* Counts a call. window_wait() must be 0. */
void window_admit(struct window *window, const struct rate *rate, bool run, mono_ms now);
/* Takes back a direct call that was counted when the window had this `serial`, unless it has since ended. */
void window_give_back(struct window *window, uint64_t serial);
/* Ends it, and begins the next with nothing counted. */
void window_open_next(struct window *window, mono_ms opened);
/* How many calls the window that is open now has admitted. */
int64_t window_used(const struct window *window, const struct rate *rate, mono_ms now);
