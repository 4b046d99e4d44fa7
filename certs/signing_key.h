/* Private keys that are in use, each parsed once however many tenants sign with it. For one thread only. */
#pragma once

#include <openssl/evp.h>

#include "policy/value/secret.h"

struct signing_key;

/* One more reference to the key of this text, which is copied. */
MUST_USE struct signing_key *signing_key_get(struct secret text);
/* NULL if `key` is, or if its text holds no private key. */
EVP_PKEY *signing_key_parsed(const struct signing_key *key);
/* The last reference wipes it. */
void signing_key_free(struct signing_key *key);
