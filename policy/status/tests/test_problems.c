#include <setjmp.h>
#include <stdarg.h>

#include "policy/status/problems.h"

#include <cmocka.h>

#define NOW DAY_MS
#define PROBLEMS(name) SCOPED(problems_release) struct problems name = {.now = NOW}

static void add_waiting(struct run_counts *runs, enum run_wait wait, int64_t count, span_ms age_ms,
                        span_ms next_try_in_ms)
{
    run_counts_add_waiting(runs, wait,
                           (struct waiting_runs){count, NOW - age_ms, NOW - age_ms, NOW + next_try_in_ms}, 1);
}

static void a_backlog_needs_a_person_when_it_is_long_and_does_not_drain(void **state)
{
    (void)state;
    const struct {
        enum run_wait wait;
        span_ms age_ms, next_try_in_ms;
        enum course course;
        enum severity severity;
    } cases[] = {
        {WAIT_FOR_SLOT, SECOND_MS, 0, COURSE_GROWING, SEVERITY_OK},
        {WAIT_FOR_SLOT, MINUTE_MS, 0, COURSE_GROWING, SEVERITY_NOTICE},
        {WAIT_FOR_SLOT, HOUR_MS, 0, COURSE_DRAINING, SEVERITY_NOTICE},
        {WAIT_FOR_SLOT, HOUR_MS, 0, COURSE_STEADY, SEVERITY_WARNING},
        {WAIT_FOR_PAUSE, 0, SECOND_MS, COURSE_UNKNOWN, SEVERITY_NOTICE},
        {WAIT_FOR_PAUSE, 0, HOUR_MS, COURSE_UNKNOWN, SEVERITY_WARNING},
        {WAIT_FOR_CONNECTION, 0, 0, COURSE_DRAINING, SEVERITY_WARNING},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        PROBLEMS(problems);
        struct run_counts runs = {.delayed = 1000, .drift.course = cases[i].course};
        add_waiting(&runs, cases[i].wait, 35, cases[i].age_ms, cases[i].next_try_in_ms);
        assert_int_equal(problems_of_runs(&problems, SLICE("crm"), &runs), cases[i].severity);
    }
}

static void a_few_stuck_runs_do_not_hide_behind_many_in_line(void **state)
{
    (void)state;
    PROBLEMS(problems);
    struct run_counts runs = {0};
    add_waiting(&runs, WAIT_FOR_SLOT, 1000, 0, 0);
    add_waiting(&runs, WAIT_FOR_TENANT, 2, 0, 0);
    assert_int_equal(problems_of_runs(&problems, SLICE("shop"), &runs), SEVERITY_WARNING);
    assert_true(slice_starts_with(problems.items[0].cause, SLICE("For 2 of them: Its tenant")));
}

static void the_commonest_causes_of_failure_are_kept(void **state)
{
    (void)state;
    struct run_counts runs = {0};
    for (int count = 1; count <= 20; count++)
        run_counts_add_failed(&runs, (struct failed_runs){400 + count, FAULT_NONE, count}, count, count);
    run_counts_add_failed(&runs, (struct failed_runs){415, FAULT_NONE, 6}, UNKNOWN_TIME, UNKNOWN_TIME);
    assert_true(runs.failed == 216 && runs.first_failed_at == 1 && runs.last_failed_at == 20);
    assert_true(runs.causes[0].status == 415 && runs.causes[0].count == 21);
    assert_int_equal(runs.causes[MOST_CAUSES - 1].status, 413);
}

static enum course course_after(struct backlog_size then, struct backlog_size now)
{
    struct trend trend = {0};
    then.at = NOW;
    now.at = NOW + 20 * SECOND_MS;
    trend_add(&trend, then);
    trend_add(&trend, now);
    return trend_drift(&trend).course;
}

static void runs_that_are_being_tried_have_not_left_the_backlog(void **state)
{
    (void)state;
    struct backlog_size then = {.runs = 35, .newest = 35};
    assert_int_equal(course_after(then, then), COURSE_STALLED);
    assert_int_equal(course_after(then, (struct backlog_size){.runs = 35, .newest = 99}), COURSE_STEADY);
    assert_int_equal(course_after(then, (struct backlog_size){.runs = 30, .running = 5}), COURSE_STEADY);
    assert_int_equal(course_after(then, (struct backlog_size){.runs = 29, .running = 5}), COURSE_DRAINING);
    assert_int_equal(course_after(then, (struct backlog_size){.runs = 36}), COURSE_GROWING);
    assert_int_equal(course_after((struct backlog_size){0}, then), COURSE_UNKNOWN);
}

static void a_circuit_that_nobody_calls_needs_nobody(void **state)
{
    (void)state;
    PROBLEMS(problems);
    struct circuit circuit = {CIRCUIT_OPEN, .until = NOW};
    struct connection_facts facts = {SLICE("crm"), {HEALTH_DOWN}, &circuit, &(struct vitals){0}};
    assert_int_equal(problems_of_connection(&problems, &facts), SEVERITY_CRITICAL);
    circuit.until -= HOUR_MS;
    assert_int_equal(problems_of_connection(&problems, &facts), SEVERITY_NOTICE);
}

static void each_trouble_of_the_process_is_a_problem(void **state)
{
    (void)state;
    const struct {
        struct process_facts facts;
        enum problem_kind kind;
    } cases[] = {
        {{true, .store = STORE_IS_OPENING}, PROBLEM_STORE},
        {{true, .store = STORE_DISK_IS_FULL}, PROBLEM_STORE},
        {{true, .store_bytes = 90, .store_max_bytes = 100}, PROBLEM_STORE},
        {{true, .uncounted_failed_runs = 17}, PROBLEM_FAILED_RUNS},
        {{true, .lease_lost_since = NOW}, PROBLEM_LEASE},
        {{true, .unshared_since = NOW}, PROBLEM_SHARING},
        {{true, .audit_dropped_at = NOW}, PROBLEM_AUDIT},
        {{true, .memory_bytes = 95, .memory_max_bytes = 100}, PROBLEM_MEMORY},
        {{false, .audit_dropped_at = NOW - HOUR_MS}, PROBLEM_STOPPING},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        PROBLEMS(problems);
        problems_of_process(&problems, &cases[i].facts);
        assert_int_equal(problems.count, 1);
        assert_int_equal(problems.items[0].kind, cases[i].kind);
        assert_non_null(problems.items[0].advice);
    }
}

static void dropped_audit_records_need_nobody_once_that_has_ended(void **state)
{
    (void)state;
    PROBLEMS(problems);
    problems_of_process(&problems, &(struct process_facts){true, .audit_dropped_at = NOW - RECENT_MS + 1});
    problems_of_process(&problems, &(struct process_facts){true, .audit_dropped_at = NOW - RECENT_MS});
    assert_int_equal(problems.count, 2);
    assert_int_equal(problems.items[0].severity, SEVERITY_WARNING);
    assert_int_equal(problems.items[1].severity, SEVERITY_NOTICE);
}

static void the_headline_names_the_worst_and_counts_what_else_needs_a_person(void **state)
{
    (void)state;
    PROBLEMS(problems);
    assert_string_equal(problems_rank(&problems).data, "Nothing needs attention");
    problems_of_runs(&problems, SLICE("crm"), &(struct run_counts){.failed = 1});
    problems_of_process(&problems, &(struct process_facts){false, STORE_IS_AWAY, .lease_lost_since = NOW,
                                                           .restart_needed_since = NOW});
    assert_string_equal(problems_rank(&problems).data, "The store is away; 2 more problems need a person");
    assert_int_equal(problems.items[problems.count - 1].kind, PROBLEM_STOPPING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_backlog_needs_a_person_when_it_is_long_and_does_not_drain),
        cmocka_unit_test(a_few_stuck_runs_do_not_hide_behind_many_in_line),
        cmocka_unit_test(the_commonest_causes_of_failure_are_kept),
        cmocka_unit_test(runs_that_are_being_tried_have_not_left_the_backlog),
        cmocka_unit_test(a_circuit_that_nobody_calls_needs_nobody),
        cmocka_unit_test(each_trouble_of_the_process_is_a_problem),
        cmocka_unit_test(dropped_audit_records_need_nobody_once_that_has_ended),
        cmocka_unit_test(the_headline_names_the_worst_and_counts_what_else_needs_a_person),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
