/* Shares slots between the connections that have runs waiting. No step looks at more than three of them. */
#pragma once

#include "policy/share/portion.h"

/* Embed it, zeroed, in its owner. It may go once it holds none and wants none. */
struct slot_holder {
    struct portion portion;
    int64_t most; /* that it could use now, with those it holds; it waits while it holds fewer */
    uint64_t ticket;
    struct slot_holder *prev, *next; /* in its line; `prev` is NULL unless it waits */
    bool is_group;                   /* see slot_group.h */
    bool is_beyond;                  /* likewise */
};

/* Those of one repute who wait, in a line for each number of slots held. */
struct slot_lines {
    struct slot_holder **by_held;
    int64_t capacity;
    int64_t lowest; /* the lines before this are empty */
    int64_t waiting;
};

/* Zeroed, with `commons.size` set. */
struct slots {
    struct commons commons;
    struct slot_lines lines[REPUTES];
    uint64_t tickets;
    int64_t troubled;           /* what those of that repute hold */
    int64_t kept_from_troubled; /* how many of the slots they may never hold */
    int64_t beyond;             /* what the members of groups hold beyond the slots */
};

void slots_release(struct slots *slots);

/* It keeps its place in line unless this changes whether it waits, or its repute. */
void slots_want(struct slots *slots, struct slot_holder *holder, int64_t most, enum repute repute);
void slots_take(struct slots *slots, struct slot_holder *holder, int64_t count);
void slots_give_back(struct slots *slots, struct slot_holder *holder, int64_t count);

/* Who is to have the next slot, or NULL: of those who have room, the one that holds fewest, and among equals
 * the one that has been in line longest. If as many slots as there are have been held for too long, which
 * `overdue` counts, whoever holds none has room for one beyond them. */
struct slot_holder *slots_next(struct slots *slots, int64_t overdue);
/* How many that holder may take before the question is asked again. */
int64_t slots_due(const struct slots *slots, const struct slot_holder *next);
int64_t slots_waiting(const struct slots *slots);
bool slots_holder_waits(const struct slot_holder *holder);
/* Of those of one repute who wait and hold none; NULL if there is no such. */
struct slot_holder *slots_first_with_none(const struct slots *slots, enum repute repute);
/* Whether somebody waits who holds none. */
bool slots_shut_somebody_out(const struct slots *slots);
