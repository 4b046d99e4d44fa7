/* The one rule by which holders share something scarce: slots, calls, descriptors or bytes.
 *
 * A holder may take more only while it holds less than three times what is free. So one alone gets three
 * quarters, and whoever holds much can take little more. That is not enough against many who never give back.
 * So once the holders that are not known to be sound have half of what the sound ones leave, each of them
 * counts as holding more, the more of them there are.
 *
 * Nothing here looks at another holder, so it costs the same however many there are. */
#pragma once

#include "policy/value/basics.h"

/* What is shared. Its owner sets `size`, at most 2^58, and may change it at any time. */
struct commons {
    int64_t size;
    int64_t used;
    int64_t in_doubt; /* the part of `used` whose holders are not sound */
    int64_t doubted;  /* how many of those hold something */
};

enum repute {
    REPUTE_UNTRIED,  /* however many are in doubt, it may start with a sixteenth of what is free */
    REPUTE_SOUND,    /* it gives back in good time */
    REPUTE_TROUBLED, /* failing or overdue */
    REPUTES
};

/* One holder's part. It starts as all zero, and may be forgotten whenever it holds nothing. */
struct portion {
    int64_t held;
    enum repute repute;
};

/* The most that the holder may take now. It is never more than is free, and if any is free, it is not 0
 * for a holder that has nothing. */
int64_t portion_room(const struct commons *commons, const struct portion *portion);
/* Whether it may take one more. A holder that is `alone` has nobody to leave room for. */
bool portion_has_room(const struct commons *commons, const struct portion *portion, bool alone);
/* These only keep count: a holder may be made to take more than it has room for. */
void portion_take(struct commons *commons, struct portion *portion, int64_t amount);
void portion_give_back(struct commons *commons, struct portion *portion, int64_t amount);
void portion_judge(struct commons *commons, struct portion *portion, enum repute repute);
