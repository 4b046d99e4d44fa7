/* When a delayed run may start, as its caller writes that. */
#pragma once

#include "policy/value/slice.h"

/* `text` is an RFC 3339 time, or seconds from `now`. The result is never before `now`. Returns NULL, or what
 * the text must be. */
MUST_USE const char *delay_read(struct slice text, wall_ms now, wall_ms *not_before);
