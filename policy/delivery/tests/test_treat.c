#include "policy/delivery/treat.h"
#include "policy/settings/tests/loading.h"

enum {
    SEEDS = 30000
};

static struct slice any_of(struct dice *dice, const char *const *choices, size_t count)
{
    return slice_of(choices[roll(dice, (int64_t)count)]);
}

/* Names and values that look alike, in each of their spellings. */
static void append_value(struct buffer *out, struct dice *dice, int depth)
{
    static const char *const names[] = {"\"a\"",     "\"b\"",      "\"\\u0061\"", "\"0\"",
                                        "\"a\\/b\"", "\"x\\\"a\"", "\"\""};
    static const char *const scalars[] = {
        "true",         "false", "null",  "7",         "70e-1",          "0", "\"\"", "\"no\"",
        "\"n\\u006f\"", "\"n\"", "\"a\"", "\"n\\/o\"", "\"\\\"a\\\":7\""};
    static const char *const spaces[] = {"", "", "", " ", "\r\n\t"};
    buffer_append(out, any_of(dice, spaces, COUNT_OF(spaces)));
    if (depth == 0 || one_in(dice, 4)) {
        buffer_append(out, any_of(dice, scalars, COUNT_OF(scalars)));
        return;
    }
    bool is_object = !one_in(dice, 4);
    buffer_append(out, is_object ? SLICE("{") : SLICE("["));
    for (int64_t left = roll(dice, 4); left; left--) {
        if (is_object) {
            buffer_append(out, any_of(dice, names, COUNT_OF(names)));
            buffer_append(out, one_in(dice, 4) ? SLICE(" :") : SLICE(":"));
        }
        append_value(out, dice, depth - 1);
        buffer_append(out, left > 1 ? SLICE(",") : SLICE(""));
    }
    buffer_append(out, is_object ? SLICE("}") : SLICE("]"));
}

static bool matches(struct treat_rule rule, struct slice body)
{
    return treat_match(&(struct treat_rules){&rule, 1}, 200, &(struct headers){0}, body, MIB, 0).rule != NULL;
}

static void test_a_clue_never_changes_what_matches(void **state)
{
    (void)state;
    LOADED *settings =
        load("{'connections': {'c': {'baseUrl': 'http://c', 'treat': ["
             "{'at': '/a', 'is': [false, null], 'as': 400}, {'at': '/a', 'is': 7, 'as': 400},"
             "{'at': '/a', 'is': ['no', 'n/o', ''], 'as': 400}, {'at': '/a', 'as': 400},"
             "{'at': '/b/a', 'is': true, 'as': 400}, {'at': '/a/0', 'is': 'no', 'as': 400},"
             "{'at': '/a/', 'as': 400}, {'at': '/b/a~1b', 'as': 400}, {'at': '/0/b', 'as': 400}]}}}");
    const struct treat_rules *rules = &settings->connections[0]->policy->treat;
    for (size_t i = 0; i < rules->count; i++) {
        struct treat_rule clueless = rules->items[i];
        clueless.clue = (struct clue){0};
        int matched = 0;
        for (uint64_t seed = i; seed < SEEDS; seed += 3) {
            SCOPED(buffer_release) struct buffer body = {0};
            append_value(&body, &(struct dice){seed}, 3);
            bool expected = matches(clueless, buffer_slice(&body));
            if (matches(rules->items[i], buffer_slice(&body)) != expected)
                fail_msg("rule %zu, %s", i, body.data);
            matched += expected;
        }
        assert_true(matched > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_clue_never_changes_what_matches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
