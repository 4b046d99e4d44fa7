/* Why a call is asked again. The log and the metrics use these names. */
#pragma once

#define REPEAT_REASONS(ROW)                                                               \
    ROW(THROTTLED, "throttled")       /* 429, or a status in `pauseOn` */                 \
    ROW(STATUS, "status")             /* 408, 425, `retry.status`, or the API's advice */ \
    ROW(KEY_IN_USE, "key_in_use")     /* a 409 after an ask that may have acted */        \
    ROW(SERVER_ERROR, "server_error") /* 5xx */                                           \
    ROW(NOT_SENT, "not_sent")                                                             \
    ROW(CONNECTION_LOST, "connection_lost")                                               \
    ROW(SILENCE, "silence")                                                               \
    ROW(TOKEN, "token") /* the issuer failed in a way that may pass */                    \
    ROW(UNAUTHORIZED, "unauthorized")                                                     \
    ROW(FALLBACK, "fallback") /* it went on to another connection */

enum repeat_reason {
#define AS_CONSTANT(name, text) REPEAT_##name,
    REPEAT_REASONS(AS_CONSTANT)
#undef AS_CONSTANT
};
enum {
    REPEAT_REASON_COUNT = REPEAT_FALLBACK + 1
};

const char *repeat_reason_name(enum repeat_reason reason);
