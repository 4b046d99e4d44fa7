/* AWS's Signature Version 4. The same keys, request and time always give the same signature. */
#pragma once

#include "policy/aws/canonical.h"
#include "policy/aws/keys.h"

/* SHA-256 in hexadecimal. */
struct sigv4_hash {
    char text[65];
};

/* Hashes one text after another. One thread at a time may use it. */
struct sigv4_hasher;

struct sigv4_hasher *sigv4_hasher_new(void);
void sigv4_hasher_free(struct sigv4_hasher *hasher);
void sigv4_hasher_add(struct sigv4_hasher *hasher, struct slice bytes);
struct sigv4_hash sigv4_hasher_finish(struct sigv4_hasher *hasher);

/* Signs for one service in one region, which it borrows. It keeps the key that it last derived, since that
 * changes only with the secret and the day. */
struct sigv4;

struct sigv4 *sigv4_new(struct slice region, struct slice service);
void sigv4_free(struct sigv4 *sigv4);
/* Adds Authorization and the headers that go with it to `headers`, which are those of `request`. */
void sigv4_sign(struct sigv4 *sigv4, struct aws_keys keys, const struct aws_request *request, wall_ms now,
                struct headers *headers, struct arena *arena);
