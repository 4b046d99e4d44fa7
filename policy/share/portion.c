#include "policy/share/portion.h"

#include <assert.h>

/* How many can be taken, one by one, while `slack` is positive, if each lowers it by `cost`. */
static int64_t steps_within(int64_t slack, int64_t cost)
{
    return slack > 0 ? (slack + cost - 1) / cost : 0;
}

/* Each that it holds counts `weight` times against three times what is free. */
static int64_t room_at(int64_t weight, int64_t held, int64_t free)
{
    return held > 3 * free / weight ? 0 : steps_within(3 * free - weight * held, weight + 3);
}

int64_t portion_room(const struct commons *commons, const struct portion *portion)
{
    int64_t free = commons->size - commons->used;
    int64_t if_sound = steps_within(3 * free - portion->held, 4);
    if (portion->repute == REPUTE_SOUND)
        return if_sound;
    /* By the square, so that all that ever come, one after another, leave a twentieth or so. */
    int64_t doubted = commons->doubted + (portion->held == 0);
    int64_t weight = doubted * doubted;
    if (portion->repute == REPUTE_UNTRIED)
        weight = LESSER(weight, 3 * 16);
    int64_t within_half = LESSER(steps_within(free - commons->in_doubt, 2), if_sound);
    int64_t weighted = room_at(weight, portion->held, free);
    return GREATER(within_half, weighted);
}

bool portion_has_room(const struct commons *commons, const struct portion *portion, bool alone)
{
    return alone ? commons->used < commons->size : portion_room(commons, portion) > 0;
}

static void count(struct commons *commons, struct portion *portion, int64_t change)
{
    if (portion->repute != REPUTE_SOUND) {
        commons->in_doubt += change;
        commons->doubted += (portion->held + change > 0) - (portion->held > 0);
    }
    portion->held += change;
    commons->used += change;
}

void portion_take(struct commons *commons, struct portion *portion, int64_t amount)
{
    assert(amount >= 0);
    count(commons, portion, amount);
}

void portion_give_back(struct commons *commons, struct portion *portion, int64_t amount)
{
    assert(amount >= 0 && amount <= portion->held);
    count(commons, portion, -amount);
}

void portion_judge(struct commons *commons, struct portion *portion, enum repute repute)
{
    if (repute == portion->repute)
        return;
    int64_t held = portion->held;
    count(commons, portion, -held);
    portion->repute = repute;
    count(commons, portion, held);
}
