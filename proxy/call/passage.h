/* A call's dealings with its connection's circuit: it is let through, and then owes the circuit one result.
 */
#pragma once

#include "proxy/observe/observer.h"
#include "proxy/registry/registry.h"

/* Zeroed until the call is let through. */
struct passage {
    struct circuit_pass pass;
    bool owes_result;
};

/* How long new calls are refused; 0 if one may pass now. */
span_ms passage_wait(const struct connection *connection);
/* What a call that may not pass is told. */
struct slice passage_refusal(const struct connection *connection, struct arena *arena);
/* passage_wait() must be 0. */
struct passage passage_begin(const struct connection *connection);
/* Whether the call may still send. */
bool passage_is_open(const struct passage *passage, const struct connection *connection);
/* Only the first result counts. Returns whether it opened the circuit, with `last` and `detail` as the cause.
 */
bool passage_end(struct passage *passage, const struct connection *connection, enum circuit_result result,
                 const struct outcome *last, struct slice detail, const struct observed *call);
