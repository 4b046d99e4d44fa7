/* Copies an embedded store into an empty shared one. */
#pragma once

#include "policy/value/buffer.h"
#include "policy/value/secret.h"

struct copy_progress {
    const char *what; /* "runs" */
    int64_t copied;
    int64_t total;
};

/* Blocks, and needs no loop. It is one transaction, and marks the source as moved. Returns false, with a
 * sentence in `error`, if the target did not get it all; the source is then as it was, unless that is in
 * doubt. */
MUST_USE bool store_copy(const char *folder, struct secret url, void (*report)(struct copy_progress progress),
                         struct buffer *error);
