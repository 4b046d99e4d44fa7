/* The canonical request of AWS's Signature Version 4: the text that a signature covers. */
#pragma once

#include "policy/value/headers.h"

/* As it goes onto the wire. */
struct aws_request {
    struct slice method;
    struct slice authority;
    struct slice target; /* from aws_target_to_send() */
    const struct headers *headers;
    struct slice payload_hash;
    bool is_s3;
};

/* Appends it to `out`, and returns the list of the headers that it covers, which lives in `arena`. */
struct slice aws_canonical_request(const struct aws_request *request, struct buffer *out,
                                   struct arena *arena);
