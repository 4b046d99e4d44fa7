/* When a delayed run may start, as its caller writes that. */
#pragma once

#include "policy/value/slice.h"

/* Seconds from now stay a span, so that setting the wall clock does not change them. */
struct delay {
    bool given;
    span_ms span_ms; /* one of these at most is not 0, and neither if the time has passed */
    wall_ms until;
};

/* `text` is an RFC 3339 time, or seconds from `now`. Returns NULL, or what the text must be. */
MUST_USE const char *delay_read(struct slice text, wall_ms now, struct delay *delay);
