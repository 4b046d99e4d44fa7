/* Counts the runs that are unfinished or failed, and the tenants that are suspended. A job reads only a few
 * thousand rows, so a large store takes many. The ledger has the totals; keeping them for each connection and
 * cause there would make every run dearer. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/runs/run.h"

/* Runs that are alike. */
struct run_group {
    /* Stands for them all, with what says why they wait or have failed. Its `due_at`, `began_at` and
     * `finished_at` are the earliest, and its `number` the highest. */
    struct stored_run like;
    int64_t count;
    wall_ms last_finished_at;
};

struct suspended_count {
    struct slice connection;
    int64_t count;
};

struct suspended_tenant {
    struct slice name; /* "shop@acme" */
    struct slice why;
    wall_ms since;
};

struct store_count {
    struct store_job job;
    int64_t after[RUN_STATES]; /* a run's number; all 0 at first */
    bool with_tenants;

    struct buffer groups;           /* of struct run_group */
    struct buffer suspended_counts; /* of struct suspended_count */
    struct buffer suspended;        /* of struct suspended_tenant: the first few hundred */
    struct arena arena;
};

void store_count(struct store_count *count);
/* Releases the results, and moves `after` past them. False if no run is left to count. */
bool store_count_advance(struct store_count *count);
void store_count_release(struct store_count *count);
