/* Signed JSON Web Tokens (RFC 7519). The key chooses the algorithm: RS256, ES256, ES384 or ES512. */
#pragma once

#include <openssl/evp.h>

#include "policy/value/arena.h"
#include "policy/value/secret.h"

bool jwt_can_sign(const EVP_PKEY *key);

/* `key` may be NULL, `key_id` may be empty, and `claims` is the text of a JSON object. The token is made in
 * `arena`, and is empty if the key cannot sign. */
MUST_USE struct secret jwt_sign(EVP_PKEY *key, struct slice key_id, struct slice claims, struct arena *arena);
