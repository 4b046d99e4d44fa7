/* What is sent to an issuer (RFC 6749; assertions are RFC 7523's). Everything is made in the caller's arena.
 */
#pragma once

#include "policy/settings/settings.h"

enum assertion_use {
    ASSERTION_FOR_GRANT,
    ASSERTION_FOR_CLIENT,
    ASSERTION_FOR_LOGIN
};

/* The text of the JSON object to sign. `id` is used once only. */
struct slice assertion_claims(const struct auth_settings *auth, enum assertion_use use, wall_ms now,
                              struct slice id, struct arena *arena);

/* What differs from one request to the next. Each is empty unless the settings call for it. */
struct token_proofs {
    struct secret refresh_token;
    struct secret grant_assertion;
    struct secret client_assertion;
};

struct token_form {
    struct secret authorization; /* empty for none */
    struct slice content_type;
    struct secret body;
};

struct token_form token_form(const struct auth_settings *auth, const struct token_proofs *proofs,
                             struct arena *arena);
