#include "policy/runs/slots.h"

#include <stdlib.h>
#include <utlist.h>

#include "policy/value/memory.h"

void slots_release(struct slots *slots)
{
    for (enum repute repute = 0; repute < REPUTES; repute++)
        free((void *)slots->lines[repute].by_held);
    *slots = (struct slots){0};
}

static void leave_line(struct slots *slots, struct slot_holder *holder)
{
    if (!holder->prev)
        return;
    struct slot_lines *lines = &slots->lines[holder->portion.repute];
    DL_DELETE(lines->by_held[holder->portion.held], holder);
    holder->prev = NULL;
    lines->waiting--;
}

static void add_lines(struct slot_lines *lines, int64_t capacity)
{
    lines->by_held = (struct slot_holder **)memory_resize((void *)lines->by_held,
                                                          (size_t)capacity * sizeof(struct slot_holder *));
    while (lines->capacity < capacity)
        lines->by_held[lines->capacity++] = NULL;
}

static void join_line(struct slots *slots, struct slot_holder *holder)
{
    int64_t held = holder->portion.held;
    if (holder->prev || held >= holder->most)
        return;
    struct slot_lines *lines = &slots->lines[holder->portion.repute];
    if (held >= lines->capacity)
        add_lines(lines, 2 * held + 1);
    DL_APPEND(lines->by_held[held], holder);
    lines->lowest = lines->waiting ? LESSER(lines->lowest, held) : held;
    lines->waiting++;
    holder->ticket = slots->tickets++;
}

static int64_t held_in_trouble(const struct slot_holder *holder)
{
    return holder->portion.repute == REPUTE_TROUBLED ? holder->portion.held : 0;
}

void slots_want(struct slots *slots, struct slot_holder *holder, int64_t most, enum repute repute)
{
    if (repute != holder->portion.repute || holder->portion.held >= most)
        leave_line(slots, holder);
    holder->most = most;
    slots->troubled -= held_in_trouble(holder);
    portion_judge(&slots->commons, &holder->portion, repute);
    slots->troubled += held_in_trouble(holder);
    join_line(slots, holder);
}

void slots_take(struct slots *slots, struct slot_holder *holder, int64_t count)
{
    leave_line(slots, holder);
    slots->troubled -= held_in_trouble(holder);
    portion_take(&slots->commons, &holder->portion, count);
    slots->troubled += held_in_trouble(holder);
    join_line(slots, holder);
}

void slots_give_back(struct slots *slots, struct slot_holder *holder, int64_t count)
{
    leave_line(slots, holder);
    slots->troubled -= held_in_trouble(holder);
    portion_give_back(&slots->commons, &holder->portion, count);
    slots->troubled += held_in_trouble(holder);
    join_line(slots, holder);
}

static struct slot_holder *first_of(struct slot_lines *lines)
{
    if (!lines->waiting)
        return NULL;
    while (!lines->by_held[lines->lowest])
        lines->lowest++;
    return lines->by_held[lines->lowest];
}

static bool goes_before(const struct slot_holder *a, const struct slot_holder *b)
{
    return a->portion.held != b->portion.held ? a->portion.held < b->portion.held : a->ticket < b->ticket;
}

static int64_t room_for(const struct slots *slots, const struct slot_holder *holder)
{
    int64_t room = portion_room(&slots->commons, &holder->portion);
    int64_t left_to_troubled = slots->commons.size - slots->kept_from_troubled - slots->troubled;
    return holder->portion.repute == REPUTE_TROUBLED ? LESSER(room, GREATER(left_to_troubled, 0)) : room;
}

/* If the first of a repute has no room, nor has any behind it. */
struct slot_holder *slots_next(struct slots *slots, int64_t overdue)
{
    struct slot_holder *next = NULL;
    for (enum repute repute = 0; repute < REPUTES; repute++) {
        struct slot_holder *first = first_of(&slots->lines[repute]);
        if (!first || (next && goes_before(next, first)))
            continue;
        bool goes_beyond = overdue >= slots->commons.size && first->portion.held == 0;
        if (goes_beyond || room_for(slots, first))
            next = first;
    }
    return next;
}

int64_t slots_waiting(const struct slots *slots)
{
    int64_t waiting = 0;
    for (enum repute repute = 0; repute < REPUTES; repute++)
        waiting += slots->lines[repute].waiting;
    return waiting;
}

int64_t slots_due(const struct slots *slots, const struct slot_holder *next)
{
    int64_t room = slots_waiting(slots) == 1 ? room_for(slots, next) : 1;
    return GREATER(LESSER(room, next->most - next->portion.held), 1);
}

bool slots_holder_waits(const struct slot_holder *holder)
{
    return holder->prev != NULL;
}

struct slot_holder *slots_first_with_none(const struct slots *slots, enum repute repute)
{
    return slots->lines[repute].waiting ? slots->lines[repute].by_held[0] : NULL;
}

bool slots_shut_somebody_out(const struct slots *slots)
{
    for (enum repute repute = 0; repute < REPUTES; repute++)
        if (slots_first_with_none(slots, repute))
            return true;
    return false;
}
