#include "policy/status/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "policy/value/memory.h"

bool spell_lasts(const struct spell *spell, mono_ms now)
{
    return spell->count && now - spell->at < RECENT_MS;
}

void spell_add(struct spell *spell, mono_ms now)
{
    if (!spell_lasts(spell, now))
        *spell = (struct spell){.since = now};
    spell->at = now;
    spell->count++;
}

static void add_counts(struct happenings *sum, struct happenings more)
{
    sum->calls += more.calls;
    sum->failures += more.failures;
    sum->refused += more.refused;
    sum->abandoned += more.abandoned;
    sum->throttled += more.throttled;
    sum->hangs += more.hangs;
}

static int64_t newest_minute(const struct timeline *timeline)
{
    return timeline->newest * TIMELINE_STEP_MS / MINUTE_MS;
}

size_t timeline_hour(const struct timeline *timeline, mono_ms now,
                     struct timeline_minute minutes[TIMELINE_MINUTES])
{
    int64_t forgotten = now / MINUTE_MS - TIMELINE_MINUTES;
    size_t count = 0;
    for (size_t i = 0; i < timeline->past_count; i++)
        if (timeline->past[i].number > forgotten)
            minutes[count++] = timeline->past[i];
    struct happenings last = timeline->this_minute;
    if ((last.calls || last.abandoned || last.throttled) && newest_minute(timeline) > forgotten)
        minutes[count++] = (struct timeline_minute){newest_minute(timeline), last,
                                                    latencies_percentiles(&timeline->latencies)};
    return count;
}

static void close_minute(struct timeline *timeline, mono_ms now)
{
    struct timeline_minute kept[TIMELINE_MINUTES];
    timeline->past_count = timeline_hour(timeline, now, kept);
    if (timeline->past_count) {
        size_t size = timeline->past_count * sizeof *kept;
        timeline->past = memcpy(memory_resize(timeline->past, size), kept, size);
    }
    bool is_next = now / MINUTE_MS == newest_minute(timeline) + 1;
    timeline->latencies_before = is_next ? timeline->latencies : (struct latencies){0};
    timeline->latencies = (struct latencies){0};
    timeline->this_minute = (struct happenings){0};
}

static void advance(struct timeline *timeline, mono_ms now)
{
    if (now / MINUTE_MS > newest_minute(timeline))
        close_minute(timeline, now);
    int64_t number = now / TIMELINE_STEP_MS;
    for (int64_t stale = number; stale > GREATER(timeline->newest, number - TIMELINE_STEPS); stale--)
        timeline->steps[stale % TIMELINE_STEPS] = (struct timeline_step){0};
    timeline->newest = number;
}

void timeline_add(struct timeline *timeline, mono_ms now, struct happenings counts, span_ms duration_ms)
{
    if (now >= (timeline->newest + 1) * TIMELINE_STEP_MS)
        advance(timeline, now);
    struct timeline_step *step = &timeline->steps[timeline->newest % TIMELINE_STEPS];
    add_counts(&step->counts, counts);
    add_counts(&timeline->this_minute, counts);
    if (duration_ms == UNTIMED)
        return;
    step->total_ms += duration_ms;
    latencies_add(&timeline->latencies, duration_ms);
}

void timeline_blame(struct timeline *timeline, mono_ms now)
{
    struct happenings step = timeline_total(timeline, now, 1).counts;
    bool is_in_step = step.failures + step.refused < step.calls;
    timeline_add(timeline, now, (struct happenings){.calls = !is_in_step, .failures = 1}, UNTIMED);
}

struct timeline_step timeline_total(const struct timeline *timeline, mono_ms now, int steps)
{
    struct timeline_step total = {0};
    int64_t too_old = GREATER(now / TIMELINE_STEP_MS - steps, -1);
    for (int64_t number = timeline->newest; number > too_old; number--) {
        const struct timeline_step *step = &timeline->steps[number % TIMELINE_STEPS];
        add_counts(&total.counts, step->counts);
        total.total_ms += step->total_ms;
    }
    return total;
}

struct percentiles timeline_recent_latency(const struct timeline *timeline, mono_ms now)
{
    int64_t age = now / MINUTE_MS - newest_minute(timeline);
    struct latencies sum = age <= 1 ? timeline->latencies : (struct latencies){0};
    if (age == 0)
        latencies_merge(&sum, &timeline->latencies_before);
    return latencies_percentiles(&sum);
}

void timeline_release(struct timeline *timeline)
{
    free(timeline->past);
    *timeline = (struct timeline){0};
}
