/* How the asks of one connection or tenant have been going, from which its health follows. There may be one
 * for each of 100,000 tenants, so it is kept small. A zeroed one has had no ask. */
#pragma once

#include "policy/delivery/outcome.h"

struct vitals {
    int32_t asking;        /* asks that are out, and whose answers have not begun */
    int32_t unanswered;    /* those that timed out or were given up, since the last answer */
    mono_ms waiting_since; /* some ask has been out ever since, and none has been answered */
    mono_ms unanswered_since;
    mono_ms unanswered_at;
    span_ms slowest_ms; /* of the answers, fading with each that is quicker */

    int64_t streak; /* of good attempts; negative, of failed ones */
    mono_ms streak_since;
    mono_ms streak_at;
    mono_ms failing_since; /* the start of the streak with which it last began to be failing */
    int32_t failed_calls;  /* in a row, whatever their asks met: a 404 may be a good ask and a failed call */
    int status;            /* these two are of the last failure */
    enum fault_code fault;

    int last_status; /* these two are of the last answer */
    span_ms asked_wait_ms;
    mono_ms throttled_since;
    mono_ms throttled_until;
};

void vitals_ask_began(struct vitals *vitals, mono_ms now);
/* Its answer began, or it failed before one did. */
void vitals_ask_ended(struct vitals *vitals, const struct outcome *outcome, span_ms duration_ms, mono_ms now);
/* It was cancelled. */
void vitals_ask_left(struct vitals *vitals);
/* Besides: by a caller who had waited in vain. */
void vitals_given_up(struct vitals *vitals, mono_ms now);

void vitals_succeeded(struct vitals *vitals, mono_ms now);
void vitals_failed(struct vitals *vitals, int status, enum fault_code fault, mono_ms now);
/* `was_failing` says whether its failures had already begun. */
void vitals_call_failed(struct vitals *vitals, int status, enum fault_code fault, bool was_failing,
                        mono_ms now);
static inline void vitals_call_succeeded(struct vitals *vitals)
{
    vitals->failed_calls = 0;
}
/* A call waits as the last answer asked. */
void vitals_throttled(struct vitals *vitals, mono_ms now);
