/* Upkeep: takes over runs whose owner is gone, fails those that are too old, and forgets what has been kept
 * long enough. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/runs/erase.h"
#include "proxy/store/runs/run.h"

/* One step, short enough to hold up no other job. */
struct store_sweep {
    struct store_job job;
    struct runs_settings settings;
    bool recover; /* looks for runs whose owner is gone */
    bool tells;   /* looks for ends that a repair has left without a notice */

    struct run_list cancelled; /* the histories of runs whose tether is gone */
    struct run_list failed;    /* the histories of runs that it failed */
    struct run_list held;      /* the numbers of runs to let go of before the next sweep or try */
    bool more_to_tell;
    bool more;        /* it did not get through everything */
    int64_t requeued; /* runs whose owner was gone */
    struct oldest oldest;

    /* The store's own. */
    struct erasure forgotten;
};

void store_sweep(struct store_sweep *sweep);
void store_sweep_release(struct store_sweep *sweep);

#define CUT_DETAIL                                                                                        \
    "Postern stopped or lost its store while this run was being sent, and it is not safe to repeat. The " \
    "API may have acted."
#define EXPIRED_DETAIL "The run was not finished within runs.maxAgeMs."
