/* Keeps credentials out of what is shown of a request or an answer. */
#pragma once

#include "policy/routing/route.h"

#define MASK "***"

/* The first `most` bytes or fewer of `text`, which an API said in answer to an ask with `sent` headers. Any
 * credential of that ask is masked, be it whole or a long start of it, and plain or with the escapes of JSON
 * or a URL. So give all of the text that there is: one that crosses the cut is then known too. */
struct slice mask_answer(struct slice text, size_t most, const struct route *route,
                         const struct headers *sent, struct arena *arena);

/* Finds `secret` in the same way, and overwrites it with as many asterisks. Returns whether it did. */
bool mask_in_place(char *text, size_t length, struct secret secret);

/* Whether a header or a parameter of this name may hold a credential. */
bool mask_applies_to(struct slice name, struct arena *arena);
/* `target` with the values of such parameters masked. */
struct slice mask_target(struct slice target, struct arena *arena);
