/* A connection's circuit breaker. A zeroed circuit is closed. */
#pragma once

#include "policy/delivery/outcome.h"
#include "policy/settings/settings.h"

enum circuit_state {
    CIRCUIT_CLOSED,
    CIRCUIT_OPEN,
    CIRCUIT_PROBING
};

struct circuit {
    enum circuit_state state;
    int64_t failures;  /* in a row */
    mono_ms until;     /* when the next call may probe */
    uint64_t epoch;    /* grows whenever the results of the calls under way stop mattering */
    mono_ms opened_at; /* when it last stopped being closed */
    mono_ms closed_at; /* when a probe last closed it, or 0 */
};

/* What a call holds once it is let through. */
struct circuit_pass {
    uint64_t epoch;
    bool probe;
};

enum circuit_result {
    CIRCUIT_SUCCESS,
    CIRCUIT_FAILURE,
    CIRCUIT_NEITHER
};
enum circuit_change {
    CIRCUIT_UNCHANGED,
    CIRCUIT_OPENED,
    CIRCUIT_RECOVERED
};

/* How long new calls are refused; 0 if one may pass now. */
span_ms circuit_wait(const struct circuit *circuit, mono_ms now);
/* Lets a call through. circuit_wait() must be 0. */
struct circuit_pass circuit_admit(struct circuit *circuit, const struct circuit_settings *settings,
                                  mono_ms now);
/* Whether the holder of `pass` may still send. */
bool circuit_allows(const struct circuit *circuit, struct circuit_pass pass);

enum circuit_result circuit_judge(const struct outcome *last);
enum circuit_change circuit_record(struct circuit *circuit, const struct circuit_settings *settings,
                                   struct circuit_pass pass, enum circuit_result result, mono_ms now);

/* After a reload: a circuit that was turned off closes, and none stays open past the new `openMs`. */
void circuit_configure(struct circuit *circuit, const struct circuit_settings *settings, mono_ms now);
