/* Whether a backlog is draining, judged against its size of half a minute to a minute ago. */
#pragma once

#include "policy/value/basics.h"

struct backlog_size {
    mono_ms at; /* 0 if it was not taken */
    int64_t runs;
    int64_t running; /* besides: they may be back among those in a moment */
    int64_t newest;  /* the number of the newest that waits */
};

/* Zeroed, it has seen nothing. */
struct trend {
    struct backlog_size baseline;
    struct backlog_size next_baseline;
    struct backlog_size latest;
};

enum course {
    COURSE_UNKNOWN, /* it is too new to tell */
    COURSE_DRAINING,
    COURSE_GROWING,
    COURSE_STEADY,  /* as many come as go */
    COURSE_STALLED, /* none comes and none goes */
};

struct drift {
    enum course course;
    int64_t per_minute;
    span_ms empty_in_ms; /* if it is draining */
};

void trend_add(struct trend *trend, struct backlog_size size);
struct drift trend_drift(const struct trend *trend);
/* NULL if it is unknown. */
const char *course_name(enum course course);
