/* Finds the runs that are waiting, and makes some of them this process's own. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/runs/run.h"

struct lane_head {
    struct slice lane; /* its name */
    store_ms due_at;   /* of its first run, or NEVER */
};

enum {
    SURVEYED_LANES = 512
};

/* The lanes that have a run in them, in order: the first SURVEYED_LANES after a name. */
struct store_survey {
    struct store_job job;
    struct slice after;

    struct lane_head *heads;
    size_t count;
    struct arena arena;
};

void store_survey(struct store_survey *survey);
void store_survey_release(struct store_survey *survey);

/* Up to `count` runs from these lanes, those that have been due longest first. No lane is in two orders. */
struct claim_order {
    int64_t count;
    const struct lane_head *lanes;
    size_t lane_count;

    store_ms *due_after; /* room for each lane's `due_at` once the runs are taken */
};

/* A claim raises each run's fence. Every later write names the fence and the owner, and is refused once the
 * run has been cancelled, has expired or was taken over.
 *
 * A claim that is in doubt may have left runs marked as this owner's. Give them back. */
struct store_claim {
    struct store_job job;
    const struct claim_order *orders;
    size_t order_count;
    store_ms now;
    bool starts_keys; /* some of these runs may be safe only for a time, which their first claim starts */

    struct run_list runs; /* whole */

    /* The store's own. */
    struct draw *draws;
    size_t draw_count;
};

/* A claim brings small requests with it, so its orders may not come to more runs than this. */
enum {
    MOST_CLAIMED = 256
};

void store_claim(struct store_claim *claim);
/* A claim sees only the runs that are due after this, given the `due_at` that it was told for their lane. */
store_ms claim_looks_after(store_ms head_due_at);
