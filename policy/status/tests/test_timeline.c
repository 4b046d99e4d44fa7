#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "policy/status/timeline.h"

#include <cmocka.h>

enum {
    CALLS = 1000
};

struct ended_call {
    mono_ms at;
    bool failed;
    span_ms duration_ms;
};

static void assert_recent_matches(const struct timeline *timeline, const struct ended_call *calls,
                                  size_t count, mono_ms now)
{
    struct timeline_step expected = {0};
    for (size_t i = 0; i < count; i++) {
        if (now / TIMELINE_STEP_MS - calls[i].at / TIMELINE_STEP_MS >= TIMELINE_STEPS)
            continue;
        expected.counts.calls++;
        expected.counts.failures += calls[i].failed;
        expected.total_ms += calls[i].duration_ms;
    }
    struct timeline_step total = timeline_total(timeline, now, TIMELINE_STEPS);
    assert_memory_equal(&total.counts, &expected.counts, sizeof total.counts);
    assert_int_equal(total.total_ms, expected.total_ms);
}

static void assert_hour_matches(const struct timeline *timeline, const struct ended_call *calls, size_t count,
                                mono_ms now)
{
    uint32_t by_age[TIMELINE_MINUTES] = {0};
    for (size_t i = 0; i < count; i++)
        if (now / MINUTE_MS - calls[i].at / MINUTE_MS < TIMELINE_MINUTES)
            by_age[now / MINUTE_MS - calls[i].at / MINUTE_MS]++;
    struct timeline_minute minutes[TIMELINE_MINUTES];
    size_t left = timeline_hour(timeline, now, minutes);
    for (int age = 0; age < TIMELINE_MINUTES; age++) {
        if (!by_age[age])
            continue;
        assert_true(left-- > 0);
        assert_int_equal(minutes[left].number, now / MINUTE_MS - age);
        assert_int_equal(minutes[left].counts.calls, by_age[age]);
    }
    assert_int_equal(left, 0);
}

/* Gaps run from none to two hours, starting when the clock does. */
static void it_agrees_with_a_list_of_every_call(void **state)
{
    (void)state;
    static struct ended_call calls[CALLS];
    unsigned seed = 7;
    struct timeline timeline = {0};
    mono_ms now = 0;
    for (size_t i = 0; i < CALLS; i++) {
        calls[i] = (struct ended_call){now, rand_r(&seed) % 3 == 0, rand_r(&seed) % 1000};
        timeline_add(&timeline, now, (struct happenings){1, calls[i].failed}, calls[i].duration_ms);
        now += rand_r(&seed) % (rand_r(&seed) % 200 ? MINUTE_MS : 2 * HOUR_MS);
        assert_recent_matches(&timeline, calls, i + 1, now);
        assert_hour_matches(&timeline, calls, i + 1, now);
    }
    timeline_release(&timeline);
}

static void a_percentile_is_within_an_eighth(void **state)
{
    (void)state;
    for (span_ms ms = 0; ms < 17 * MINUTE_MS; ms += 1 + ms / 100) {
        struct latencies latencies = {0};
        latencies_add(&latencies, ms);
        assert_in_range(latencies_percentiles(&latencies).p50_ms, ms - ms / 8, ms + ms / 8);
    }
}

static void a_few_slow_calls_move_only_the_high_percentiles(void **state)
{
    (void)state;
    struct timeline timeline = {0};
    assert_int_equal(timeline_recent_latency(&timeline, HOUR_MS).p50_ms, -1);
    for (int i = 0; i < 100; i++) {
        timeline_add(&timeline, HOUR_MS + i * SECOND_MS, (struct happenings){1}, i < 2 ? DAY_MS : 3);
        timeline_add(&timeline, HOUR_MS + i * SECOND_MS, (struct happenings){1, .refused = 1}, UNTIMED);
    }
    struct percentiles latency = timeline_recent_latency(&timeline, HOUR_MS + 100 * SECOND_MS);
    assert_true(latency.p50_ms == 3 && latency.p95_ms == 3 && latency.p99_ms > 15 * MINUTE_MS);
    assert_int_equal(timeline_recent_latency(&timeline, HOUR_MS + 2 * MINUTE_MS).p99_ms, 3);
    assert_int_equal(timeline_recent_latency(&timeline, HOUR_MS + 3 * MINUTE_MS).p99_ms, -1);
    timeline_release(&timeline);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_list_of_every_call),
        cmocka_unit_test(a_percentile_is_within_an_eighth),
        cmocka_unit_test(a_few_slow_calls_move_only_the_high_percentiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
