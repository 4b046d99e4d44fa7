/* What an operator does to runs: replay, cancel and delete. */
#pragma once

#include "proxy/store/runs/lookup.h"

enum change {
    CHANGE_NOT_FOUND,
    CHANGE_NOT_ALLOWED, /* by the run's state */
    CHANGE_REPLAYED,
    CHANGE_CANCELLED,
    CHANGE_DELETED,
};

struct store_change {
    struct store_job job;
    struct slice id;
    struct slice connection;         /* unless it is empty, a run of another is not found */
    const struct settings *settings; /* for a replay; borrowed until it is done */
    bool takes_done;                 /* a replay may be of a run that is done, unless that is a walk */
    bool spares_unfinished;          /* these two narrow what a removal may do */
    bool spares_finished;

    enum change change;
    struct stored_run run; /* its summary, afterwards; once it is cancelled, its history */
    struct arena arena;    /* the owner releases it */
};

void store_replay(struct store_change *change);
/* Cancels an unfinished run, and deletes a finished one. */
void store_remove(struct store_change *change);

/* One step of a change to many runs, short enough to hold up no other job. Unless it was the `last`, set the
 * filter's `after` to `reached` and submit it again. */
struct store_bulk {
    struct store_job job;
    struct run_filter filter;
    const struct settings *settings; /* for a replay; borrowed until it is done */
    bool unsafe;                     /* replays even those that the API may have acted on */

    int64_t changed;
    int64_t skipped;
    int64_t reached;
    bool last;
};

void store_replay_many(struct store_bulk *bulk);
void store_delete_many(struct store_bulk *bulk);

/* How many runs one step of any long job takes. */
enum {
    STEP_RUNS = 256
};
