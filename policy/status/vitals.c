#include "policy/status/vitals.h"

#include "policy/status/timeline.h"

enum {
    FADING_PARTS = 64
};

void vitals_ask_began(struct vitals *vitals, mono_ms now)
{
    if (vitals->asking++ == 0)
        vitals->waiting_since = now;
}

void vitals_ask_left(struct vitals *vitals)
{
    vitals->asking -= vitals->asking > 0;
}

void vitals_given_up(struct vitals *vitals, mono_ms now)
{
    if (!vitals->unanswered || vitals->waiting_since - vitals->unanswered_at > RECENT_MS) {
        vitals->unanswered = 0;
        vitals->unanswered_since = vitals->waiting_since ? vitals->waiting_since : now;
    }
    vitals->unanswered += vitals->unanswered < INT32_MAX;
    vitals->unanswered_at = now;
}

static bool is_timeout(enum fault_code fault)
{
    return fault == FAULT_CONNECT_TIMEOUT || fault == FAULT_READ_TIMEOUT || fault == FAULT_CALL_TIMEOUT;
}

void vitals_ask_ended(struct vitals *vitals, const struct outcome *outcome, span_ms duration_ms, mono_ms now)
{
    vitals_ask_left(vitals);
    if (is_timeout(outcome->fault)) {
        vitals_given_up(vitals, now);
        return;
    }
    vitals->unanswered = 0;
    vitals->waiting_since = now;
    vitals->last_status = outcome->status;
    vitals->asked_wait_ms = outcome->asked_wait_ms;
    if (outcome->status)
        vitals->slowest_ms = GREATER(duration_ms, vitals->slowest_ms - vitals->slowest_ms / FADING_PARTS);
}

static void extend_streak(struct vitals *vitals, int step, mono_ms now)
{
    if (vitals->streak * step <= 0) {
        vitals->streak = 0;
        vitals->streak_since = now;
    }
    vitals->streak += step;
    vitals->streak_at = now;
}

void vitals_succeeded(struct vitals *vitals, mono_ms now)
{
    extend_streak(vitals, 1, now);
}

void vitals_failed(struct vitals *vitals, int status, enum fault_code fault, mono_ms now)
{
    extend_streak(vitals, -1, now);
    vitals->status = status;
    vitals->fault = fault;
}

void vitals_call_failed(struct vitals *vitals, int status, enum fault_code fault, bool was_failing,
                        mono_ms now)
{
    bool was_counted_as_ask = vitals->streak < 0 && status != 401 && status != 429;
    if (!was_counted_as_ask)
        vitals_failed(vitals, status, fault, now);
    if (!was_failing)
        vitals->failing_since = vitals->streak_since;
    vitals->failed_calls += vitals->failed_calls < INT32_MAX;
}

/* A run that waits for longer may be cancelled meanwhile, so such a wait is left to the count of runs. */
void vitals_throttled(struct vitals *vitals, mono_ms now)
{
    if (!vitals->throttled_until || now - vitals->throttled_until > RECENT_MS)
        vitals->throttled_since = now;
    span_ms wait_ms = LESSER(GREATER(vitals->asked_wait_ms, SECOND_MS), RECENT_MS);
    vitals->throttled_until = GREATER(vitals->throttled_until, now + wait_ms);
}
