/* A run's headers, and those of its answer, as the store keeps them: lines of text, which any version can
 * read. */
#pragma once

#include "proxy/call/call.h"

struct slice pack_headers(const struct headers *headers, struct arena *arena);
struct headers unpack_headers(struct slice packed, struct arena *arena);

/* An answer's links lose `baseUrl` and the configured `query`, either of which may hold a credential. When
 * they are unpacked, `base` takes the place of `baseUrl`. */
struct slice pack_answer_headers(const struct call_result *result, const struct route *route,
                                 struct arena *arena);
struct headers unpack_answer_headers(struct slice packed, struct slice base, struct arena *arena);
