/* The record of a call's attempts. An attempt is an ask, or a wait for a token that fails in its place. */
#pragma once

#include "policy/delivery/retry.h"
#include "policy/value/arena.h"

/* What a call has spent. All zero for a new call, a new page or a replay. */
struct call_progress {
    struct retry_state retry;
    int attempts;
    bool counted;     /* in a window */
    bool lost_an_ask; /* as `outcome_unknown` below, but over all of a run's stints */
};

/* What a run keeps from one call_start() to the next: that, and the asks for its audit record. */
struct call_history {
    struct call_progress progress;
    const struct ask_record *asks;
    size_t ask_count;
    struct slice connection; /* for the record of the next ask */
};

/* Set `history`, whose asks are borrowed, and `follows_doubt`. Zero the rest. */
struct attempts {
    struct call_history history;
    struct outcome last;  /* zeroed until there is one */
    struct slice detail;  /* the cause, if that is a fault */
    bool outcome_unknown; /* an ask was sent and not answered */
    bool follows_doubt;   /* the API may have acted on an ask before the last */

    mono_ms first_started;
    mono_ms started;    /* the latest */
    wall_ms started_at; /* 0 while it is undated */
    struct ask_record *records;
    size_t capacity;
};

/* The first attempt of most calls is never shown to anyone. Unless it is to be `dated`, it reads no clock,
 * and its record has no start until attempts_date(). */
void attempts_begin(struct attempts *attempts, bool dated);
void attempts_date(struct attempts *attempts);
/* The attempt met `outcome`. */
void attempts_add(struct attempts *attempts, const struct outcome *outcome, struct slice detail,
                  struct arena *arena);
/* The answer that it had met was cut. */
void attempts_amend(struct attempts *attempts, const struct outcome *outcome, struct slice detail,
                    struct arena *arena);

/* The next attempt is the first at another connection. `retry` is what the call had spent when it started. */
void attempts_start_over(struct attempts *attempts, struct retry_state retry, bool follows_doubt);

/* Whether the API may have acted on any of them. */
bool attempts_leave_doubt(const struct attempts *attempts);

struct call_history call_history_copy(struct call_history history, struct arena *arena);
/* A copy with one more ask, whose outcome is unknown. */
struct call_history call_history_with_cut_ask(struct call_history history, wall_ms start,
                                              struct arena *arena);
