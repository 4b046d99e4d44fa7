/* The tenants of one connection. Together they stand in line for slots as one holder, so however many they
 * are, they get what one connection would. They share that part by the same rule, with two additions:
 *
 * - The troubled may have three quarters of it. Since whoever holds none gets one if any is free, thousands
 * of them would otherwise have it all.
 * - While overdue runs hold that much, a member that has none may take one beyond the slots. No other holder
 *   has less for that. */
#pragma once

#include "policy/runs/slots.h"

/* Zeroed, with `holder.is_group` set. Release its `members`. */
struct slot_group {
    struct slot_holder holder;
    struct slots members;
    int64_t overdue; /* its owner counts them, with those that are beyond the slots */
};

/* In place of slots_want() for a member. */
void slot_group_want(struct slot_group *group, struct slot_holder *member, int64_t most, enum repute repute);
/* Has the group stand in line, or leave it. */
void slot_group_line_up(struct slots *slots, struct slot_group *group, bool waits);

/* When slots_next() has chosen the group: the member that is to have the slot, or NULL if none may. */
struct slot_holder *slot_group_next(const struct slots *slots, struct slot_group *group);
int64_t slot_group_due(const struct slots *slots, const struct slot_group *group,
                       const struct slot_holder *member);
void slot_group_take(struct slots *slots, struct slot_group *group, struct slot_holder *member,
                     int64_t count);

/* When slots_next() has nobody: the member that is to have one beyond the slots, or NULL. `overdue` is as
 * there. All groups together have at most `most` of these. */
struct slot_holder *slot_group_next_beyond(const struct slots *slots, struct slot_group *group,
                                           int64_t overdue, int64_t most);
/* It wants no other until it has given this one back. */
void slot_group_take_beyond(struct slots *slots, struct slot_group *group, struct slot_holder *member);

/* For either kind. */
void slot_group_give_back(struct slots *slots, struct slot_group *group, struct slot_holder *member,
                          int64_t count);
