/* The start of the answer to a failed ask, fit to be kept and shown. */
#pragma once

#include "policy/routing/route.h"
#include "proxy/ask/ask.h"

/* Up to `most` bytes of what has come so far, decompressed and with the ask's credentials masked. Empty if it
 * is in an encoding in which they could not be found. */
struct slice excerpt_of(const struct ask *ask, const struct route *route, size_t most, struct arena *arena);
