/* All that differs between the types of `auth` that fetch a token: what to send, and how to read the reply.
 * The cache, the single request, the brakes, the timeouts and the 401 path are the same for all. */
#pragma once

#include <openssl/evp.h>

#include "policy/settings/settings.h"
#include "policy/token/reply.h"

/* What differs from one request to the next. Each is empty unless the settings call for it. */
struct token_inputs {
    EVP_PKEY *key;
    struct secret refresh_token;
    struct secret identity_token; /* the setting's, as its file has it now */
};

/* A request to the settings' `token_url`. */
struct token_message {
    struct slice method;
    struct headers headers; /* the settings' `token_headers` take the place of any of these */
    struct secret body;
    struct secrets known; /* to the issuer, which might echo them */
};

/* Both make their results in `arena`, which is wiped. */
struct token_source {
    struct token_message (*compose)(const struct auth_settings *auth, const struct token_inputs *inputs,
                                    struct arena *arena);
    /* The reply's `access_token`, after the settings' `prefix`, becomes the credentials' value. */
    struct token_reply (*read)(const struct auth_settings *auth, int status, struct slice body,
                               struct secrets known, struct arena *arena);
};

/* For settings of which auth_fetches_token() holds. */
const struct token_source *token_source_of(const struct auth_settings *auth);
