/* What became of calls: the last two minutes in small steps, by which health is judged, and the last hour by
 * the minute, which is plotted. A zeroed timeline is empty. Only minutes in which something happened take
 * memory, and of one that is over only three percentiles are kept. */
#pragma once

#include "policy/status/latency.h"

#define RECENT_MS (2 * MINUTE_MS)

enum {
    TIMELINE_STEP_MS = 10000,
    TIMELINE_STEPS = 13, /* the one in progress, and two minutes before it */
    TIMELINE_MINUTES = 60,
};

struct happenings {
    uint32_t calls;     /* that ended, among which: */
    uint32_t failures;  /* the API's */
    uint32_t refused;   /* by Postern itself */
    uint32_t abandoned; /* by their callers */
    uint32_t throttled; /* asks */
    uint32_t hangs;     /* callers who waited in vain; of those between two answers, only the first */
};

struct timeline_step {
    struct happenings counts;
    span_ms total_ms;
};

struct timeline_minute {
    int64_t number; /* since the clock's start */
    struct happenings counts;
    struct percentiles latency;
};

struct timeline {
    int64_t newest;                             /* the number of the last step in which anything happened */
    struct timeline_step steps[TIMELINE_STEPS]; /* a ring */
    struct happenings this_minute;              /* that step's */
    struct latencies latencies;                 /* of that minute */
    struct latencies latencies_before;          /* of the minute before it */
    struct timeline_minute *past;               /* oldest first */
    size_t past_count;
};

/* Something that keeps happening, with no gap of RECENT_MS. Zeroed, it never has. */
struct spell {
    mono_ms since;
    mono_ms at;
    int64_t count;
};

void spell_add(struct spell *spell, mono_ms now);
bool spell_lasts(const struct spell *spell, mono_ms now);

/* In place of a duration that says nothing of the API. */
#define UNTIMED ((span_ms)-1)

void timeline_add(struct timeline *timeline, mono_ms now, struct happenings counts, span_ms duration_ms);
/* A call that was just added as a good one turned out to have failed. */
void timeline_blame(struct timeline *timeline, mono_ms now);
void timeline_release(struct timeline *timeline);

/* The newest `steps` added up. */
struct timeline_step timeline_total(const struct timeline *timeline, mono_ms now, int steps);
/* Of the minute in progress and the one before it. */
struct percentiles timeline_recent_latency(const struct timeline *timeline, mono_ms now);
/* Gives the minutes of the last hour in which anything happened, oldest first, and returns how many. */
size_t timeline_hour(const struct timeline *timeline, mono_ms now,
                     struct timeline_minute minutes[TIMELINE_MINUTES]);
