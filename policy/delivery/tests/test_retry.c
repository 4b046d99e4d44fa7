#include "policy/delivery/retry.h"
#include "policy/value/tests/testing.h"

enum {
    SEEDS = 20000,
    MOST_ASKS = 60
};

static const int statuses[] = {200, 202, 302, 400, 403, 404, 408, 409, 425, 429, 500, 501, 502, 503, 505};
static const span_ms redeliveries[] = {5 * SECOND_MS, 5 * MINUTE_MS, 10 * HOUR_MS};

static struct policy usual_policy(enum profile profile)
{
    return (struct policy){.profile = profile,
                           .retry = {.times = 3, .base_ms = 250, .max_ms = 30000, .deadline_ms = HOUR_MS}};
}

static int any_status(struct dice *dice)
{
    return statuses[roll(dice, COUNT_OF(statuses))];
}

static struct policy any_policy(struct dice *dice)
{
    struct policy policy = usual_policy(one_in(dice, 2) ? PROFILE_EVENT : PROFILE_CALL);
    policy.idempotent = one_in(dice, 2);
    policy.retry.times = roll(dice, 11);
    policy.retry.base_ms = roll(dice, 2000);
    policy.retry.max_ms = 1 + roll(dice, 30000);
    policy.retry.deadline_ms = roll(dice, 60000);
    policy.redeliver_ms = (struct spans){redeliveries, (size_t)roll(dice, COUNT_OF(redeliveries) + 1)};
    for (int i = 0; i < 4; i++) {
        statuses_add(&policy.retry.status, any_status(dice));
        statuses_add(&policy.pause_on, any_status(dice));
    }
    statuses_add(&policy.retry.never.statuses, any_status(dice));
    policy.retry.never.faults = 1U << roll(dice, FAULT_CODES);
    return policy;
}

static struct outcome any_outcome(struct dice *dice)
{
    static const struct outcome faults[] = {
        {.fault = FAULT_DNS_FAILED},
        {.fault = FAULT_CONNECT_TIMEOUT},
        {.fault = FAULT_TLS_FAILED},
        {.fault = FAULT_TLS_FAILED, .sent = true},
        {.fault = FAULT_UPSTREAM_CLOSED},
        {.fault = FAULT_UPSTREAM_CLOSED, .sent = true},
        {.fault = FAULT_READ_TIMEOUT, .sent = true},
        {.fault = FAULT_BAD_RESPONSE, .sent = true},
        {.fault = FAULT_TOKEN_FAILED},
        {.fault = FAULT_TOKEN_FAILED, .lasting = true},
    };
    if (one_in(dice, 3))
        return faults[roll(dice, COUNT_OF(faults))];
    struct outcome outcome = {.status = any_status(dice), .sent = true, .names_wait = one_in(dice, 2)};
    outcome.asked_wait_ms = outcome.names_wait ? roll(dice, one_in(dice, 4) ? 3 * DAY_MS : 5000) : 0;
    outcome.told_to_repeat = one_in(dice, 4);
    outcome.own_status = one_in(dice, 4) ? any_status(dice) : 0;
    outcome.did_not_act = outcome.own_status && one_in(dice, 2);
    return outcome;
}

struct moment {
    struct retry_context context;
    struct retry_state before;
    struct retry_state after;
    struct outcome outcome;
    struct verdict verdict;
};

/* Plays random calls to their ends on a simulated clock, and shows every decision to `check`. */
static void play(void (*check)(const struct moment *moment))
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct dice dice = {seed};
        struct policy policy = any_policy(&dice);
        struct moment moment = {.context = {&policy}};
        moment.context.safe = one_in(&dice, 2);
        moment.context.run = one_in(&dice, 2);
        moment.context.probe = one_in(&dice, 8);
        for (int ask = 0; ask < MOST_ASKS; ask++) {
            moment.context.jitter = (double)roll(&dice, 1000) / 1000;
            moment.context.follows_doubt = ask && moment.context.safe && one_in(&dice, 2);
            moment.before = moment.after;
            moment.outcome = any_outcome(&dice);
            moment.verdict = retry_decide(&moment.context, &moment.after, &moment.outcome);
            check(&moment);
            if (moment.verdict.action == VERDICT_REPEAT)
                moment.context.elapsed_ms += moment.verdict.wait_ms;
            else if (moment.verdict.action == VERDICT_PARK)
                moment.context.elapsed_ms = 0;
            else
                break;
        }
    }
}

static bool asks_again(const struct moment *moment)
{
    return moment->verdict.action == VERDICT_REPEAT || moment->verdict.action == VERDICT_PARK;
}

static void check_unsafe(const struct moment *moment)
{
    const struct outcome *outcome = &moment->outcome;
    bool unanswered = outcome->sent && outcome->status == 0;
    bool doubtful = outcome->status >= 500 || outcome->own_status >= 500 || outcome->own_status / 100 == 2;
    if (!moment->context.safe && (unanswered || (doubtful && !outcome->did_not_act)))
        assert_false(asks_again(moment));
}

static void test_unsafe_call_is_never_asked_again_once_the_api_may_have_acted(void **state)
{
    (void)state;
    play(check_unsafe);
}

static void check_never(const struct moment *moment)
{
    const struct outcomes *never = &moment->context.policy->retry.never;
    if (statuses_has(&never->statuses, moment->outcome.status) ||
        (moment->outcome.fault && never->faults == 1U << moment->outcome.fault))
        assert_false(asks_again(moment));
}

static void test_never_wins_over_everything(void **state)
{
    (void)state;
    play(check_never);
}

static void check_repeat(const struct moment *moment)
{
    const struct retry_policy *retry = &moment->context.policy->retry;
    if (moment->verdict.action != VERDICT_REPEAT)
        return;
    assert_false(moment->context.probe);
    assert_int_equal(moment->after.repeats, moment->before.repeats + 1);
    assert_true(moment->after.repeats <= retry->times);
    assert_in_range(moment->verdict.wait_ms, LESSER(moment->outcome.asked_wait_ms, retry->max_ms),
                    retry->max_ms);
    assert_true(moment->context.elapsed_ms + moment->verdict.wait_ms <= retry->deadline_ms);
}

static void test_repeats_keep_to_their_count_ceiling_and_deadline(void **state)
{
    (void)state;
    play(check_repeat);
}

static void check_park(const struct moment *moment)
{
    assert_false(moment->verdict.action == (moment->context.run ? VERDICT_TOO_LONG : VERDICT_PARK));
    if (moment->verdict.action != VERDICT_PARK || !moment->verdict.pause_ms)
        return;
    assert_in_range(moment->verdict.wait_ms, LESSER(moment->outcome.asked_wait_ms, DAY_MS), DAY_MS);
    assert_int_equal(moment->after.repeats, moment->before.repeats);
    assert_int_equal(moment->after.rounds, moment->before.rounds);
}

static void test_only_runs_park_and_a_pause_spends_nothing(void **state)
{
    (void)state;
    play(check_park);
}

static void check_wait(const struct moment *moment)
{
    if (moment->verdict.action == VERDICT_PARK && moment->after.rounds > moment->before.rounds)
        assert_true(moment->verdict.wait_ms >= LESSER(moment->outcome.asked_wait_ms, DAY_MS));
}

static void test_the_next_round_waits_for_all_that_the_api_asked(void **state)
{
    (void)state;
    play(check_wait);
}

static void check_conflict(const struct moment *moment)
{
    const struct policy *policy = moment->context.policy;
    bool in_use = moment->outcome.status == 409 && moment->context.follows_doubt && policy->idempotent &&
                  policy->profile == PROFILE_CALL && !statuses_has(&policy->retry.never.statuses, 409);
    assert_int_equal(moment->verdict.key_in_use, in_use);
    assert_false(in_use && moment->verdict.action == VERDICT_ACCEPT);
}

static void test_a_409_after_doubt_is_never_taken_for_the_answer(void **state)
{
    (void)state;
    play(check_conflict);
}

static void test_backoff_doubles_within_its_jitter(void **state)
{
    (void)state;
    struct policy policy = usual_policy(PROFILE_CALL);
    for (int64_t earlier = 0; earlier < 3; earlier++) {
        struct retry_context low = {&policy, .jitter = 0};
        struct retry_context high = {&policy, .jitter = 1};
        struct outcome throttled = {.status = 429, .names_wait = true};
        assert_in_range(retry_decide(&low, &(struct retry_state){earlier}, &throttled).wait_ms,
                        187 << earlier, 188 << earlier);
        assert_in_range(retry_decide(&high, &(struct retry_state){earlier}, &throttled).wait_ms,
                        312 << earlier, 313 << earlier);
    }
}

static void test_parks_in_a_row_grow(void **state)
{
    (void)state;
    struct policy policy = usual_policy(PROFILE_CALL);
    statuses_add(&policy.pause_on, 429);
    struct retry_context context = {&policy, .run = true, .jitter = 0.5};
    struct retry_state spent = {0};
    for (int park = 0; park < 100; park++)
        assert_int_equal(retry_decide(&context, &spent, &(struct outcome){.status = 429}).wait_ms,
                         park < 7 ? 250 << park : 30000);
}

static void test_rounds_follow_the_redelivery_waits_and_then_end(void **state)
{
    (void)state;
    struct policy policy = usual_policy(PROFILE_EVENT);
    policy.redeliver_ms = (struct spans){redeliveries, COUNT_OF(redeliveries)};
    struct retry_context context = {&policy, .safe = true, .run = true};
    struct retry_state spent = {0};
    struct outcome failing = {.status = 503, .sent = true};
    for (size_t round = 0; round <= COUNT_OF(redeliveries); round++) {
        for (int repeat = 0; repeat < 3; repeat++)
            assert_int_equal(retry_decide(&context, &spent, &failing).action, VERDICT_REPEAT);
        struct verdict verdict = retry_decide(&context, &spent, &failing);
        assert_int_equal(verdict.action, round < COUNT_OF(redeliveries) ? VERDICT_PARK : VERDICT_GIVE_UP);
        assert_int_equal(verdict.wait_ms, round < COUNT_OF(redeliveries) ? redeliveries[round] : 0);
    }
}

static void test_a_write_that_may_have_been_acted_on_falls_back_only_by_consent(void **state)
{
    (void)state;
    static const char *const methods[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", "POST", "PATCH"};
    int fell_back_in_doubt = 0;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        struct dice dice = {seed};
        struct policy home = any_policy(&dice);
        struct policy policy = any_policy(&dice);
        home.fallback_after_send = one_in(&dice, 2);
        home.idempotent_ms = roll(&dice, 100);
        size_t method = (size_t)roll(&dice, COUNT_OF(methods));
        struct impasse impasse = {&home,
                                  &policy,
                                  slice_of(methods[method]),
                                  .key_age_ms = 50,
                                  .is_doubted = one_in(&dice, 2),
                                  .is_overdue = one_in(&dice, 10),
                                  .refusal = one_in(&dice, 4) ? FAULT_CIRCUIT_OPEN : FAULT_NONE,
                                  .last = any_outcome(&dice)};
        impasse.safe = retry_is_safe(&policy, impasse.method);
        struct retry_context context = {&policy, .safe = impasse.safe, .run = one_in(&dice, 2)};
        impasse.verdict = retry_decide(&context, &(struct retry_state){roll(&dice, 11)}, &impasse.last);
        if (!retry_falls_back(&impasse))
            continue;
        assert_false(impasse.is_overdue);
        assert_true(impasse.refusal || !retry_is_forbidden(&policy, &impasse.last));
        assert_true(impasse.refusal || impasse.verdict.action != VERDICT_REPEAT);
        if (!impasse.is_doubted || method < 2)
            continue;
        fell_back_in_doubt++;
        assert_true(home.fallback_after_send && impasse.safe);
        assert_true(method < 5 || (home.idempotent && home.idempotent_ms > 50));
    }
    assert_true(fell_back_in_doubt > 100);
}

static void test_only_the_connections_own_trouble_makes_a_call_fall_back(void **state)
{
    (void)state;
    static const struct {
        bool falls_back;
        struct impasse impasse;
    } cases[] = {
        {true, {.refusal = FAULT_CIRCUIT_OPEN}},
        {true, {.refusal = FAULT_WAIT_TOO_LONG}},
        {true, {.refusal = FAULT_WINDOW_FULL, .is_away = true}},
        {true, {.last.status = 429, .verdict.action = VERDICT_GIVE_UP}},
        {true, {.last.status = 429, .verdict.action = VERDICT_TOO_LONG}},
        {true, {.last.status = 429, .verdict.action = VERDICT_PARK}},
        {true, {.last.fault = FAULT_READ_TIMEOUT, .verdict.action = VERDICT_ACCEPT}},
        {false, {.refusal = FAULT_WINDOW_FULL}},
        {false, {.refusal = FAULT_OVERLOADED}},
        {false, {.last.status = 404, .verdict.action = VERDICT_ACCEPT}},
        {false, {.last = {.status = 503, .told_not_to_repeat = true}, .verdict.action = VERDICT_GIVE_UP}},
        {false, {.last.status = 409, .verdict = {.action = VERDICT_GIVE_UP, .key_in_use = true}}},
    };
    struct policy policy = usual_policy(PROFILE_CALL);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct impasse impasse = cases[i].impasse;
        impasse.home = impasse.policy = &policy;
        impasse.method = SLICE("GET");
        assert_int_equal(retry_falls_back(&impasse), cases[i].falls_back);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_unsafe_call_is_never_asked_again_once_the_api_may_have_acted),
        cmocka_unit_test(test_never_wins_over_everything),
        cmocka_unit_test(test_repeats_keep_to_their_count_ceiling_and_deadline),
        cmocka_unit_test(test_only_runs_park_and_a_pause_spends_nothing),
        cmocka_unit_test(test_the_next_round_waits_for_all_that_the_api_asked),
        cmocka_unit_test(test_a_409_after_doubt_is_never_taken_for_the_answer),
        cmocka_unit_test(test_backoff_doubles_within_its_jitter),
        cmocka_unit_test(test_parks_in_a_row_grow),
        cmocka_unit_test(test_rounds_follow_the_redelivery_waits_and_then_end),
        cmocka_unit_test(test_a_write_that_may_have_been_acted_on_falls_back_only_by_consent),
        cmocka_unit_test(test_only_the_connections_own_trouble_makes_a_call_fall_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
