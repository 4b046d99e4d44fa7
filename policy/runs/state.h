/* Where a run stands. The numbers are stored, so they never change. */
#pragma once

#include "policy/value/slice.h"

enum run_state {
    RUN_QUEUED = 0,
    RUN_RUNNING = 1,
    RUN_PARKED = 2,
    RUN_DONE = 3,
    RUN_FAILED = 4,
    RUN_CANCELLED = 5,
};
enum {
    RUN_STATES = RUN_CANCELLED + 1
};

const char *run_state_name(enum run_state state);
/* False if there is no such state. */
MUST_USE bool run_state_named(struct slice name, enum run_state *state);

static inline bool run_is_finished(enum run_state state)
{
    return state >= RUN_DONE;
}

/* Whether the API may have acted on a run without answering it well. These numbers are stored too. */
enum exposure {
    EXPOSURE_NONE = 0,
    EXPOSURE_SAFE = 1,   /* it may have, and the run was then safe to repeat */
    EXPOSURE_UNSAFE = 2, /* it may have, and only an operator may send the run again */
};

/* Whether the caller that handed a run over waits for its answer. These are stored as well. */
enum awaiting {
    AWAITED_NOT = 0,
    AWAITED_A_WHILE = 1, /* Prefer: respond-async, wait=N */
    AWAITED_TO_END = 2,  /* "async": "wait" */
};
