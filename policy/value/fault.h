/* A fault: Postern's own response, when there is no answer to give. */
#pragma once

#include "policy/value/arena.h"

/* One row a fault: name, code, status, RFC 9209 error type, title. */
#define FAULTS(ROW)                                                                                          \
    ROW(BAD_REQUEST, "bad_request", 400, "http_request_error", "The request is not valid")                   \
    ROW(FORBIDDEN, "forbidden", 403, "http_request_denied", "This caller may not use Postern")               \
    ROW(UNKNOWN_RUN, "unknown_run", 404, "proxy_internal_response", "There is no such run")                  \
    ROW(RUN_CONFLICT, "run_conflict", 409, "proxy_internal_response", "The run's state does not allow this") \
    ROW(TOO_LARGE, "too_large", 413, "http_request_error", "The request is too large")                       \
    ROW(UNKNOWN_CONNECTION, "unknown_connection", 421, "destination_not_found",                              \
        "There is no such connection")                                                                       \
    ROW(UNKNOWN_FUNCTION, "unknown_function", 421, "destination_not_found", "There is no such function")     \
    ROW(UNKNOWN_TENANT, "unknown_tenant", 421, "destination_not_found", "There is no such tenant")           \
    ROW(KEY_REUSED, "key_reused", 422, "http_request_error", "The key belongs to another request")           \
    ROW(TENANT_SUSPENDED, "tenant_suspended", 424, "destination_unavailable", "The tenant is suspended")     \
    ROW(WINDOW_FULL, "window_full", 429, "http_request_denied", "The outbound window is full")               \
    ROW(WAIT_TOO_LONG, "wait_too_long", 429, "http_request_denied", "The call would wait too long")          \
    ROW(DNS_FAILED, "dns_failed", 502, "dns_error", "The API's name was not found")                          \
    ROW(FORBIDDEN_ADDRESS, "forbidden_address", 502, "destination_ip_prohibited",                            \
        "A tenant's URL may not reach that address")                                                         \
    ROW(CONNECT_FAILED, "connect_failed", 502, "connection_refused", "The API could not be reached")         \
    ROW(TLS_FAILED, "tls_failed", 502, "tls_protocol_error", "TLS with the API failed")                      \
    ROW(UPSTREAM_CLOSED, "upstream_closed", 502, "connection_terminated", "The API closed the connection")   \
    ROW(BAD_RESPONSE, "bad_response", 502, "http_protocol_error", "The API's answer is malformed")           \
    ROW(TOKEN_FAILED, "token_failed", 502, "proxy_internal_response", "No token could be had")               \
    ROW(UNEXPECTED_STATUS, "unexpected_status", 502, "proxy_internal_response",                              \
        "The status is not expected")                                                                        \
    ROW(PAGING_FAILED, "paging_failed", 502, "proxy_internal_response", "The walk cannot go on")             \
    ROW(CIRCUIT_OPEN, "circuit_open", 503, "destination_unavailable", "The circuit is open")                 \
    ROW(OVERLOADED, "overloaded", 503, "proxy_internal_error", "Postern is overloaded")                      \
    ROW(STORE_UNAVAILABLE, "store_unavailable", 503, "proxy_internal_error", "The store is unavailable")     \
    ROW(CONNECT_TIMEOUT, "connect_timeout", 504, "connection_timeout", "Connecting took too long")           \
    ROW(READ_TIMEOUT, "read_timeout", 504, "connection_read_timeout", "The API was silent for too long")     \
    ROW(CALL_TIMEOUT, "call_timeout", 504, "http_response_timeout", "The call took too long")                \
    ROW(OUTCOME_UNKNOWN, "outcome_unknown", 502, "proxy_internal_error", "The run was cut while being sent") \
    ROW(RUN_EXPIRED, "run_expired", 504, "proxy_internal_response", "The run is too old")

enum fault_code {
    FAULT_NONE,
#define AS_CONSTANT(name, ...) FAULT_##name,
    FAULTS(AS_CONSTANT)
#undef AS_CONSTANT
};
enum {
    FAULT_CODES = FAULT_RUN_EXPIRED + 1
};

struct fault_kind {
    const char *code;
    int status;
    const char *proxy_error;
    const char *title;
};

const struct fault_kind *fault_kind(enum fault_code code);
/* FAULT_NONE if there is no such code. */
enum fault_code fault_named(struct slice code);

enum {
    FAULT_UPSTREAM_BODY_BYTES = 4096
};

/* Fields that are zero do not apply. The slices are borrowed. */
struct fault {
    enum fault_code code;
    int status;          /* in place of the code's usual one */
    struct slice detail; /* one sentence that names the cause, and never a credential */
    struct slice connection;
    struct slice tenant;
    int attempts;
    span_ms retry_in_ms;
    int upstream_status;
    struct slice upstream_body;
    bool outcome_unknown; /* an ask was sent and not answered */
    bool unsafe;          /* the call is not safe to repeat */
};

/* A fault whose detail is formatted into `arena`. */
PRINTF_LIKE(3, 4) struct fault fault_make(struct arena *arena, enum fault_code code, const char *format, ...);
