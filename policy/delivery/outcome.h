/* What an ask met. The retry gate, the circuit and the audit all read this, and none of them each other. */
#pragma once

#include "policy/value/fault.h"

struct outcome {
    int status;            /* that policy goes by, or 0 if there is a fault instead */
    enum fault_code fault; /* or FAULT_NONE */
    bool sent;             /* the request may have reached the API */
    bool stale;            /* it met a pooled connection that was dead, which says nothing of the API */
    bool lasting;          /* a token_failed that asking again will not mend */
    bool is_callers_limit; /* a call_timeout that Postern-Timeout-Ms set, which says nothing of the API */
    int own_status;        /* the API's, if a rule of `treat` has put another in its place; else 0 */
    bool did_not_act;      /* by that rule */
    bool told_not_to_repeat;
    bool told_to_repeat;
    bool names_wait;
    span_ms asked_wait_ms;
};

/* The status on the wire. */
static inline int outcome_own_status(const struct outcome *outcome)
{
    return outcome->own_status ? outcome->own_status : outcome->status;
}

/* 0 unless a rule matched. */
static inline int outcome_treated_as(const struct outcome *outcome)
{
    return outcome->own_status ? outcome->status : 0;
}

/* One line of an audit record. */
struct ask_record {
    wall_ms start;
    span_ms duration_ms;
    int status; /* the API's own */
    enum fault_code fault;
    int treated_as;
    struct slice connection; /* empty unless the call has a `fallback` */
};
