/* The Prefer header (RFC 7240). */
#pragma once

#include "policy/value/headers.h"

/* Whether `headers` state the preference `name`. Its value, unquoted, goes to `value` unless that is NULL. */
bool prefer_find(const struct headers *headers, struct slice name, struct slice *value);
/* The value of one Prefer field without the preference `name`. Empty if nothing else was in it. */
struct slice prefer_without(struct slice field, struct slice name, struct arena *arena);
/* How long `wait` asks for, and a day at most. 0 if it is not there or cannot be read (RFC 7240, 2). */
span_ms prefer_wait(const struct headers *headers);
