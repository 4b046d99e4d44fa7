#include "policy/runs/slot_group.h"

static int64_t three_quarters(int64_t whole)
{
    return whole - whole / 4;
}

void slot_group_want(struct slot_group *group, struct slot_holder *member, int64_t most, enum repute repute)
{
    slots_want(&group->members, member, member->is_beyond ? 0 : most, repute);
}

void slot_group_line_up(struct slots *slots, struct slot_group *group, bool waits)
{
    bool is_troubled = 2 * group->overdue > group->holder.portion.held;
    slots_want(slots, &group->holder, waits ? INT64_MAX : 0, is_troubled ? REPUTE_TROUBLED : REPUTE_SOUND);
}

/* What the group could hold now. With no slot free, that is the one that it may have beyond them. */
static int64_t part_of(const struct slots *slots, const struct slot_group *group)
{
    const struct portion *portion = &group->holder.portion;
    int64_t part = portion->held + portion_room(&slots->commons, portion);
    return GREATER(part, 1);
}

struct slot_holder *slot_group_next(const struct slots *slots, struct slot_group *group)
{
    int64_t part = part_of(slots, group);
    group->members.commons.size = part;
    group->members.kept_from_troubled = part - three_quarters(part);
    return slots_next(&group->members, 0);
}

int64_t slot_group_due(const struct slots *slots, const struct slot_group *group,
                       const struct slot_holder *member)
{
    int64_t to_group = slots_due(slots, &group->holder);
    int64_t to_member = slots_due(&group->members, member);
    return LESSER(to_group, to_member);
}

void slot_group_take(struct slots *slots, struct slot_group *group, struct slot_holder *member, int64_t count)
{
    slots_take(slots, &group->holder, count);
    slots_take(&group->members, member, count);
}

struct slot_holder *slot_group_next_beyond(const struct slots *slots, struct slot_group *group,
                                           int64_t overdue, int64_t most)
{
    if (overdue < slots->commons.size && group->overdue < three_quarters(part_of(slots, group)))
        return NULL;
    static const enum repute in_order[] = {REPUTE_SOUND, REPUTE_UNTRIED, REPUTE_TROUBLED};
    for (size_t i = 0; i < COUNT_OF(in_order); i++) {
        struct slot_holder *first = slots_first_with_none(&group->members, in_order[i]);
        if (first && slots->beyond < (in_order[i] == REPUTE_TROUBLED ? three_quarters(most) : most))
            return first;
    }
    return NULL;
}

void slot_group_take_beyond(struct slots *slots, struct slot_group *group, struct slot_holder *member)
{
    assert(member->portion.held == 0 && !member->is_beyond);
    member->is_beyond = true;
    slots->beyond++;
    slot_group_want(group, member, 0, member->portion.repute);
}

void slot_group_give_back(struct slots *slots, struct slot_group *group, struct slot_holder *member,
                          int64_t count)
{
    if (member->is_beyond) {
        assert(count == 1);
        member->is_beyond = false;
        slots->beyond--;
        return;
    }
    slots_give_back(slots, &group->holder, count);
    slots_give_back(&group->members, member, count);
}
