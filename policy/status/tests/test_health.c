#include <setjmp.h>
#include <stdarg.h>

#include "policy/status/health.h"

#include <cmocka.h>

struct scene {
    mono_ms now;
    struct vitals vitals;
    struct circuit circuit;
    struct timeline timeline;
};

static void scene_release(struct scene *scene)
{
    timeline_release(&scene->timeline);
}

#define SCENE(name) SCOPED(scene_release) struct scene name = {.now = HOUR_MS}

static void call(struct scene *scene, int count, int status)
{
    for (int i = 0; i < count; i++) {
        vitals_ask_began(&scene->vitals, scene->now);
        vitals_ask_ended(&scene->vitals, &(struct outcome){status}, 1, scene->now);
        bool failed = status >= 500;
        if (failed) {
            vitals_failed(&scene->vitals, status, FAULT_NONE, scene->now);
            vitals_call_failed(&scene->vitals, status, FAULT_NONE,
                               health_has_many_failures(&scene->timeline, scene->now), scene->now);
        } else {
            vitals_succeeded(&scene->vitals, scene->now);
        }
        timeline_add(&scene->timeline, scene->now, (struct happenings){1, failed}, 1);
    }
}

static struct condition judge(const struct scene *scene)
{
    return health_judge(&(struct symptoms){&scene->vitals, &scene->circuit, &scene->timeline}, scene->now);
}

static void failing_takes_a_twentieth_of_two_minutes_or_a_fifth_of_the_last_seconds(void **state)
{
    (void)state;
    const struct {
        int earlier_good, good, failed;
        span_ms ago;
        enum health health;
    } cases[] = {
        {0, 0, 0, 0, HEALTH_IDLE},
        {0, 95, 5, MINUTE_MS, HEALTH_FAILING},
        {0, 96, 5, MINUTE_MS, HEALTH_HEALTHY},
        {1000, 8, 2, 0, HEALTH_FAILING},
        {1000, 9, 2, 0, HEALTH_HEALTHY},
        {1000, 0, 10, 19 * SECOND_MS, HEALTH_FAILING},
        {1000, 0, 10, 20 * SECOND_MS, HEALTH_HEALTHY},
        {0, 0, 10, 3 * MINUTE_MS, HEALTH_IDLE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        SCENE(scene);
        call(&scene, cases[i].earlier_good, 200);
        scene.now += MINUTE_MS;
        call(&scene, cases[i].good, 200);
        call(&scene, cases[i].failed, 503);
        scene.now += cases[i].ago;
        assert_int_equal(judge(&scene).health, cases[i].health);
    }
}

static void refusals_neither_fail_nor_thin_out_failures(void **state)
{
    (void)state;
    SCENE(scene);
    timeline_add(&scene.timeline, scene.now, (struct happenings){1000, .refused = 1000}, UNTIMED);
    assert_int_equal(judge(&scene).health, HEALTH_IDLE);
    call(&scene, 1, 503);
    assert_int_equal(judge(&scene).health, HEALTH_FAILING);
}

static void a_lucky_streak_is_no_recovery(void **state)
{
    (void)state;
    SCENE(scene);
    for (int i = 0; i < 50; i++, scene.now += SECOND_MS) {
        call(&scene, 1, 503);
        call(&scene, 9, 200);
        if (i > 1)
            assert_int_equal(judge(&scene).health, HEALTH_FAILING);
    }
    assert_int_equal(judge(&scene).since, HOUR_MS);
    call(&scene, 50, 200);
    assert_int_equal(judge(&scene).health, HEALTH_RECOVERING);
}

static void an_api_that_is_always_slow_is_not_silent(void **state)
{
    (void)state;
    SCENE(scene);
    vitals_ask_began(&scene.vitals, scene.now);
    vitals_ask_ended(&scene.vitals, &(struct outcome){200}, 30 * SECOND_MS, scene.now);
    vitals_ask_began(&scene.vitals, scene.now);
    scene.now += MINUTE_MS - 1;
    assert_int_not_equal(judge(&scene).health, HEALTH_SILENT);
    scene.now++;
    assert_int_equal(judge(&scene).health, HEALTH_SILENT);
    assert_int_equal(judge(&scene).since, HOUR_MS);
}

static void an_old_impatient_caller_does_not_make_a_new_ask_silent(void **state)
{
    (void)state;
    SCENE(scene);
    vitals_ask_began(&scene.vitals, scene.now);
    vitals_ask_left(&scene.vitals);
    vitals_given_up(&scene.vitals, scene.now);
    assert_int_equal(judge(&scene).health, HEALTH_SILENT);
    scene.now += HOUR_MS;
    vitals_ask_began(&scene.vitals, scene.now);
    assert_int_equal(judge(&scene).health, HEALTH_IDLE);
    scene.now += MINUTE_MS;
    assert_int_equal(judge(&scene).since, 2 * HOUR_MS);
}

static void runs_that_keep_parking_are_failing_though_none_ends(void **state)
{
    (void)state;
    SCENE(scene);
    for (int i = 0; i < 3; i++)
        vitals_failed(&scene.vitals, 503, FAULT_NONE, scene.now++);
    assert_int_equal(judge(&scene).health, HEALTH_FAILING);
    assert_int_equal(judge(&scene).since, HOUR_MS);
}

static void throttling_lasts_as_long_as_the_wait(void **state)
{
    (void)state;
    SCENE(scene);
    vitals_ask_ended(&scene.vitals, &(struct outcome){429, .asked_wait_ms = 20 * SECOND_MS}, 1, scene.now);
    vitals_throttled(&scene.vitals, scene.now);
    call(&scene, 1, 200);
    scene.now += 20 * SECOND_MS - 1;
    assert_int_equal(judge(&scene).health, HEALTH_THROTTLED);
    scene.now++;
    assert_int_equal(judge(&scene).health, HEALTH_HEALTHY);
}

static void a_connection_is_as_well_as_most_of_its_tenants(void **state)
{
    (void)state;
    struct tenants_health tenants = {0};
    const struct vitals vitals = {.streak_at = 9};
    tenants_health_count(&tenants, (struct condition){HEALTH_DOWN, 7}, &vitals, 10);
    tenants_health_count(&tenants, (struct condition){HEALTH_HEALTHY}, &vitals, 10);
    assert_int_equal(tenants_health_judge(&tenants).health, HEALTH_HEALTHY);
    tenants_health_count(&tenants, (struct condition){HEALTH_IDLE}, &vitals, 10);
    tenants_health_count(&tenants, (struct condition){HEALTH_SILENT, 5}, &vitals, 10);
    assert_int_equal(tenants_health_judge(&tenants).health, HEALTH_FAILING);
    assert_int_equal(tenants_health_judge(&tenants).since, 5);
}

static void only_the_worst_tenants_are_kept(void **state)
{
    (void)state;
    struct tenants_health tenants = {0};
    for (mono_ms since = 0; since < 100; since++)
        tenants_health_rank(&tenants, &(struct ailing_tenant){
                                          .condition = {since == 3 ? HEALTH_DOWN : HEALTH_FAILING, since}});
    assert_int_equal(tenants.worst_count, WORST_TENANTS);
    assert_int_equal(tenants.worst[0].condition.since, 3);
    assert_int_equal(tenants.worst[WORST_TENANTS - 1].condition.since, 91);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(failing_takes_a_twentieth_of_two_minutes_or_a_fifth_of_the_last_seconds),
        cmocka_unit_test(refusals_neither_fail_nor_thin_out_failures),
        cmocka_unit_test(a_lucky_streak_is_no_recovery),
        cmocka_unit_test(an_api_that_is_always_slow_is_not_silent),
        cmocka_unit_test(an_old_impatient_caller_does_not_make_a_new_ask_silent),
        cmocka_unit_test(runs_that_keep_parking_are_failing_though_none_ends),
        cmocka_unit_test(throttling_lasts_as_long_as_the_wait),
        cmocka_unit_test(a_connection_is_as_well_as_most_of_its_tenants),
        cmocka_unit_test(only_the_worst_tenants_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
