/* Reads what a token request met (RFC 6749, 5). Nothing in a reply is trusted. */
#pragma once

#include "policy/delivery/outcome.h"
#include "policy/token/life.h"
#include "policy/value/secret.h"

enum {
    TOKEN_REPLY_BYTES = 256 * 1024,
    TOKEN_BYTES = 16 * 1024
};

struct token_reply {
    struct secret access_token; /* fit for a header; empty if there is a problem */
    struct token_expiry expiry;
    struct secret refresh_token; /* may be set beside a problem: the old one is retired all the same */
    struct slice problem;        /* a sentence that repeats none of the secrets */
    bool is_throttled;           /* the problem will pass, whatever the status says */
    bool grant_is_invalid;       /* the problem is `invalid_grant`: what was presented is revoked or spent */
};

/* Whether it can be sent as it is: printable ASCII, not too long, and with no space at either end. */
bool token_fits_header(struct secret token);

/* `secrets` are those that the issuer knows, and so might echo. The result lives in `arena`. */
struct token_reply token_reply_read(int status, struct slice body, const struct secret *secrets,
                                    size_t secret_count, struct arena *arena);

/* What a call meets when its token request met `met` and brought no token, and the next is `wait_ms` away. */
struct outcome token_failure(const struct outcome *met, span_ms wait_ms);
