/* Calls that are stored, and carried out in the background. */
#pragma once

#include "policy/runs/state.h"
#include "policy/settings/settings.h"

/* Opens the store that the configuration in force names, if any, and takes up what it holds: see
 * store_open(). Returns false, with a sentence in `error`, if Postern must not start. */
MUST_USE bool runs_open(struct buffer *error);
/* From now on runs start only for connections on which a caller waits for one. Runs are still accepted. */
void runs_drain(void);
/* How many hold a slot, or have an outcome that is not saved yet. */
size_t runs_under_way(void);
/* Cancels what is under way, saves what can be saved, and closes the store. Blocks. */
void runs_close(void);

/* All zero when there is no store. */
struct runs_statistics {
    bool has_store;
    bool healthy;           /* the last write went through */
    const char *cause;      /* why not, as a phrase */
    bool accepting;         /* healthy, and there is room for new runs */
    mono_ms refusing_since; /* unless it is accepting */
    int64_t by_state[RUN_STATES];
    span_ms oldest_age_ms; /* of the unfinished runs; 0 if there are none */
    int64_t slots_used;
    int64_t slots;
    int64_t bytes; /* what counts against `runs.maxBytes` */
};

/* As of the last commit. It reads only memory. */
struct runs_statistics runs_statistics(void);
