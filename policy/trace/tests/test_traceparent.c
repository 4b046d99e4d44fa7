#include "policy/trace/traceparent.h"

#include <regex.h>

#include "policy/value/tests/testing.h"
#include "policy/value/uuid.h"

#define VALID "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

/* Spoils a valid value here and there, in ways that leave it valid about as often as not. */
static void write_value(struct dice *dice, struct buffer *value)
{
    static const char bytes[] = "0000ffff19ace--FGg/:` \xff";
    buffer_append(value, SLICE(VALID "-later"));
    if (one_in(dice, 8))
        memset(value->data + TRACE_ID_AT, '0', TRACE_ID_LENGTH);
    if (one_in(dice, 8))
        memset(value->data + SPAN_ID_AT, '0', SPAN_ID_LENGTH);
    if (one_in(dice, 3))
        memset(value->data, one_in(dice, 2) ? 'f' : 'c', 2);
    for (int64_t changes = roll(dice, 3); changes; changes--)
        value->data[roll(dice, (int64_t)value->length)] = bytes[roll(dice, sizeof bytes - 1)];
    buffer_truncate(value, one_in(dice, 2) ? TRACEPARENT_LENGTH : (size_t)(50 + roll(dice, 12)));
}

static void test_what_is_read_is_what_the_grammar_allows(void **state)
{
    (void)state;
    regex_t shape;
    regex_t forbidden;
    assert_false(
        regcomp(&shape, "^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}(-|$)", REG_EXTENDED | REG_NOSUB));
    assert_false(regcomp(&forbidden, "^ff|^00.{54}|^...0{32}|^.{36}0{16}", REG_EXTENDED | REG_NOSUB));
    struct dice dice = {1};
    int valid = 0;
    for (int i = 0; i < 20000; i++) {
        SCOPED(buffer_release) struct buffer value = {0};
        write_value(&dice, &value);
        bool allowed =
            !regexec(&shape, value.data, 0, NULL, 0) && regexec(&forbidden, value.data, 0, NULL, 0);
        struct traceparent parent;
        if (traceparent_read(buffer_slice(&value), &parent) != allowed)
            fail_msg("%s", value.data);
        if (!allowed)
            continue;
        valid++;
        assert_memory_equal(parent.text, "00", 2);
        assert_memory_equal(parent.text + 2, value.data + 2, TRACEPARENT_LENGTH - 4);
        assert_int_equal(traceparent_is_sampled(&parent),
                         strchr("13579bdf", value.data[TRACEPARENT_LENGTH - 1]) != NULL);
    }
    assert_in_range(valid, 2000, 18000);
    regfree(&shape);
    regfree(&forbidden);
}

static void test_the_share_of_ids_that_is_drawn_is_the_one_asked_for(void **state)
{
    (void)state;
    struct dice dice = {2};
    int drawn = 0;
    for (int i = 0; i < 50000; i++) {
        uint8_t random[UUID_BYTES];
        for (size_t at = 0; at < sizeof random; at++)
            random[at] = (uint8_t)roll(&dice, 256);
        struct uuid id = uuid_from_time(i, random);
        drawn += trace_is_drawn(uuid_slice(&id), 0.01);
    }
    assert_in_range(drawn, 420, 580);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_what_is_read_is_what_the_grammar_allows),
        cmocka_unit_test(test_the_share_of_ids_that_is_drawn_is_the_one_asked_for),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
