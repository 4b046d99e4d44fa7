/* Finds out from an issuer's reply when its token ends. */
#pragma once

#include "policy/token/life.h"
#include "policy/value/json.h"
#include "policy/value/secret.h"

/* Each of these fields may be NULL. */
struct expiry_fields {
    const cJSON *expires_in;
    const cJSON *expires_at;
    const cJSON *expires_on;
};

/* The first of the fields that can be read counts, and after them the token's own `exp`. False if
 * `expires_in`, the only one that OAuth defines, is there and is not a number. */
MUST_USE bool token_expiry_read(struct expiry_fields fields, struct secret token,
                                struct token_expiry *expiry);
/* For a field that may hold a life in seconds or an instant. False if it holds neither, or is NULL. */
MUST_USE bool token_expiry_read_any(const cJSON *field, struct token_expiry *expiry);
