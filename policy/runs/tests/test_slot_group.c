#include "policy/runs/slot_group.h"
#include "policy/value/tests/testing.h"

enum {
    MEMBERS = 1000,
    MOST_BEYOND = 400,
};

static struct slots slots;
static struct slot_group group;
static struct slot_holder members[MEMBERS];
static struct slot_holder plain;

static int begin(void **state)
{
    (void)state;
    slots = (struct slots){.commons.size = 256};
    group = (struct slot_group){.holder.is_group = true};
    plain = (struct slot_holder){0};
    for (size_t i = 0; i < MEMBERS; i++)
        members[i] = plain;
    return 0;
}

static int end(void **state)
{
    (void)state;
    slots_release(&group.members);
    slots_release(&slots);
    return 0;
}

static void grant_all(void)
{
    slot_group_line_up(&slots, &group, true);
    for (struct slot_holder *next; (next = slots_next(&slots, group.overdue));) {
        struct slot_holder *member = next->is_group ? slot_group_next(&slots, &group) : NULL;
        if (member)
            slot_group_take(&slots, &group, member, slot_group_due(&slots, &group, member));
        else if (next->is_group)
            slot_group_line_up(&slots, &group, false);
        else
            slots_take(&slots, next, slots_due(&slots, next));
    }
    for (struct slot_holder *member;
         (member = slot_group_next_beyond(&slots, &group, group.overdue, MOST_BEYOND));)
        slot_group_take_beyond(&slots, &group, member);
}

static void want_all_but_the_first(enum repute repute)
{
    for (size_t i = 1; i < MEMBERS; i++)
        slot_group_want(&group, &members[i], 48, repute);
}

static void a_thousand_tenants_get_what_one_connection_does(void **state)
{
    (void)state;
    want_all_but_the_first(REPUTE_SOUND);
    slots_want(&slots, &plain, 1000, REPUTE_SOUND);
    grant_all();
    assert_in_range(group.holder.portion.held, plain.portion.held - 1, plain.portion.held + 1);
    for (size_t i = 0; i < MEMBERS; i++)
        assert_in_range(members[i].portion.held, 0, 1);
    assert_int_equal(slots.beyond, 0);
}

static void troubled_tenants_leave_room_for_another(void **state)
{
    (void)state;
    want_all_but_the_first(REPUTE_TROUBLED);
    grant_all();
    assert_int_equal(slots.commons.used, 144);
    slot_group_want(&group, &members[0], 1, REPUTE_UNTRIED);
    grant_all();
    assert_int_equal(members[0].portion.held, 1);
}

static void those_beyond_the_slots_are_bounded_and_cost_no_other_holder(void **state)
{
    (void)state;
    want_all_but_the_first(REPUTE_TROUBLED);
    grant_all();
    group.overdue = 143;
    grant_all();
    assert_int_equal(slots.beyond, 0);
    group.overdue = 144;
    grant_all();
    assert_int_equal(slots.beyond, MOST_BEYOND * 3 / 4);
    slots_want(&slots, &plain, 1000, REPUTE_SOUND);
    grant_all();
    assert_int_equal(plain.portion.held, (256 - 144) * 3 / 4);
}

static void what_is_held_always_adds_up(void **state)
{
    (void)state;
    struct dice dice = {1};
    for (int step = 0; step < 20000; step++) {
        struct slot_holder *member = &members[roll(&dice, 40)];
        if (one_in(&dice, 200))
            slots.commons.size = 1 + roll(&dice, 40);
        else if (one_in(&dice, 3))
            slot_group_want(&group, member, roll(&dice, 5), (enum repute)roll(&dice, REPUTES));
        else if (member->portion.held + member->is_beyond)
            slot_group_give_back(&slots, &group, member, 1);
        int64_t before = slots.commons.used;
        group.overdue = one_in(&dice, 4) ? before : 0;
        grant_all();
        int64_t held = 0;
        int64_t beyond = 0;
        for (size_t i = 0; i < 40; i++) {
            assert_false(members[i].is_beyond && members[i].portion.held);
            held += members[i].portion.held;
            beyond += members[i].is_beyond;
        }
        assert_true(held == slots.commons.used && held == group.members.commons.used &&
                    beyond == slots.beyond);
        assert_true(held <= GREATER(before, slots.commons.size));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_thousand_tenants_get_what_one_connection_does, begin, end),
        cmocka_unit_test_setup_teardown(troubled_tenants_leave_room_for_another, begin, end),
        cmocka_unit_test_setup_teardown(those_beyond_the_slots_are_bounded_and_cost_no_other_holder, begin,
                                        end),
        cmocka_unit_test_setup_teardown(what_is_held_always_adds_up, begin, end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
