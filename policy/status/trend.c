#include "policy/status/trend.h"

#define BASELINE_GAP_MS (30 * SECOND_MS)
#define LEAST_SPAN_MS (5 * SECOND_MS)

enum {
    STEADY_PARTS = 50 /* growth by less than one part in so many is noise */
};

void trend_add(struct trend *trend, struct backlog_size size)
{
    if (!trend->latest.runs) {
        trend->baseline = trend->next_baseline = size;
    } else if (size.at - trend->next_baseline.at >= BASELINE_GAP_MS) {
        trend->baseline = trend->next_baseline;
        trend->next_baseline = size;
    }
    trend->latest = size;
}

struct drift trend_drift(const struct trend *trend)
{
    struct backlog_size then = trend->baseline;
    struct backlog_size now = trend->latest;
    span_ms span = now.at - then.at;
    if (!now.runs || span < LEAST_SPAN_MS)
        return (struct drift){COURSE_UNKNOWN};
    int64_t change = now.runs - then.runs;
    int64_t per_minute = change * MINUTE_MS / span;
    int64_t noise = GREATER(now.running, then.running);
    if (change < -noise)
        return (struct drift){COURSE_DRAINING, per_minute, now.runs * span / -change};
    if (change > noise && change * STEADY_PARTS > then.runs)
        return (struct drift){COURSE_GROWING, per_minute};
    return (struct drift){now.newest == then.newest && !change ? COURSE_STALLED : COURSE_STEADY, per_minute};
}

const char *course_name(enum course course)
{
    static const char *const names[] = {[COURSE_DRAINING] = "draining",
                                        [COURSE_GROWING] = "growing",
                                        [COURSE_STEADY] = "steady",
                                        [COURSE_STALLED] = "stalled"};
    return names[course];
}
