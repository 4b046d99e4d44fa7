/* `onEnd`: which run is queued, as a notice, when another ends.
 *
 * A run keeps a line of text about that from when it was accepted, since whoever ends it may have another
 * configuration. The line is empty if there was no `onEnd`. It holds only names, so it is not sealed. */
#pragma once

#include "policy/runs/state.h"
#include "policy/settings/settings.h"

/* The line of a run that is itself a notice, and so causes none. */
#define ON_END_OF_NOTICE SLICE("notice")

struct on_end {
    int64_t states; /* bit `1 << state`; 0 if no end has a notice */
    bool safe;      /* the rest is about the notice */
    struct slice method;
    struct slice connection;
    struct slice function;
    struct slice target; /* a line leaves it out, as it may be a secret */
};

/* Both borrow from their argument. */
struct on_end on_end_of(const struct settings *settings, const struct policy *policy);
struct on_end on_end_unpack(struct slice line);
struct slice on_end_pack(struct on_end on_end, struct arena *arena);

static inline bool on_end_covers(const struct on_end *on_end, enum run_state state)
{
    return on_end->states & (INT64_C(1) << state);
}
