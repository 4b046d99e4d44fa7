/* Encrypts so that only those who have the same key can read, and nobody can change unseen: AES-256-GCM. */
#pragma once

#include "policy/value/buffer.h"
#include "policy/value/secret.h"

enum {
    CIPHER_KEY_BYTES = 32,
    CIPHER_NONCE_BYTES = 12,
    CIPHER_TAG_BYTES = 16
};

/* Its owner wipes it. */
struct derived {
    char bytes[CIPHER_KEY_BYTES];
};

/* What is derived for one purpose tells nothing of `key`, or of what is derived for another: HMAC-SHA256. */
struct derived derive(struct secret key, struct slice purpose);

/* One key, set up for many messages on one thread. */
struct cipher;

struct cipher *cipher_new(const struct derived *key);
void cipher_free(struct cipher *cipher);

struct cipher_message {
    const char *nonce;    /* never the same twice under one key */
    struct slice context; /* is not stored, and must be the same to open it */
    struct slice text;
};

/* Writes the tag and then the encrypted text to `out`. */
void cipher_seal(struct cipher *cipher, struct cipher_message message, char *out);
/* Appends to `out`. False, having appended nothing, unless the text is what cipher_seal() wrote. */
MUST_USE bool cipher_open(struct cipher *cipher, struct cipher_message message, struct buffer *out);

/* For a key that seals seldom, and so can draw its nonces. `key` may have any length. Both append to `out`.
 */
void seal(struct secret key, struct secret secret, struct buffer *out);
/* False, having appended nothing, unless `sealed` was made with this key and is unchanged. */
MUST_USE bool unseal(struct secret key, struct slice sealed, struct buffer *out);
