/* AWS's errors quote the request, with its session token. */
#pragma once

#include "proxy/ask/ask.h"

/* Whether the answer is an error, and the ask carried such a token. */
bool echo_is_possible(const struct ask *ask);
/* Overwrites that token in what the ask holds of an error. One that echoes it under gzip is left decoded. */
void echo_mask(struct ask *ask);
