/* HMAC-SHA256, for one message after another under one key. */
#pragma once

#include <openssl/types.h>

#include "policy/value/secret.h"

struct hmac_digest {
    unsigned char bytes[32];
};

/* It is ready for its first message. EVP_MAC_CTX_free() frees and wipes it. */
EVP_MAC_CTX *hmac_new(struct secret key);
void hmac_begin(EVP_MAC_CTX *hmac);
void hmac_add(EVP_MAC_CTX *hmac, struct slice bytes);
struct hmac_digest hmac_finish(EVP_MAC_CTX *hmac);

/* For the result of a step of a hash or an HMAC, which fails only for want of memory. */
void hash_must(int succeeded);
