/* One request to an issuer, as one ask. Whether to try again is for the calls that wait on it. */
#pragma once

#include "certs/signing_key.h"
#include "policy/token/reply.h"
#include "policy/trace/traceparent.h"
#include "proxy/http/client/upstream.h"

/* Where tokens come from. It outlives its requests. */
struct issuer {
    const struct connection_settings *connection;
    const struct auth_settings *auth; /* that connection's */
    struct origin *origin;
    struct signing_key *key;  /* NULL if the settings have none */
    struct traceparent cause; /* of the call that set off the latest request; zeroed before the first */
};

struct token_timeouts {
    span_ms connect_ms;
    span_ms silence_ms;
};

/* It lives as long as its request. */
struct token_result {
    struct token_reply reply;
    struct token_arrival arrival;
    struct outcome met; /* by the ask */
};

struct token_request;

struct token_request_events {
    /* It is going onto the wire, unless it is freed now. */
    void (*sending)(void *owner);
    /* Fires once, on a later turn. */
    void (*done)(void *owner, const struct token_result *result);
};

/* `refresh_token` is for that grant only, and is copied. */
struct token_request *token_request_start(const struct issuer *issuer, struct token_timeouts timeouts,
                                          struct secret refresh_token,
                                          const struct token_request_events *events, void *owner);
/* Cancels it if it is not done, and wipes what it sent and received. */
void token_request_free(struct token_request *request);
