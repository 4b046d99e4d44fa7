/* Writes what is large in slices, each in a transaction of its own, so that no other job waits for all of it
 * and no log has to hold all of it. Nobody reads those parts until the job's last turn has made them the
 * run's own. Until then a row of `uploads` stands for them, by which a sweep finds what a crash has left.
 *
 * For the store's thread, unless it says otherwise. */
#pragma once

#include "proxy/store/runs/parts.h"

#define SLICE_BYTES MIB

struct upload_progress {
    int64_t number; /* the run's, once there is a row in `uploads`. A new run must take this one */
    int64_t offset; /* in `bytes` */
    struct rows_place rows;
    bool claim_is_lost;
};

/* A zeroed one is no upload. */
struct upload {
    const struct stored_run *run; /* one that is claimed, or a new one, which has no `fence` */
    struct content bytes;         /* its request, or its answer */
    struct content rows;

    struct upload_progress committed;
    struct upload_progress written; /* by the turn under way */
    int64_t turn;
    int64_t row_is_ours;
    int64_t claim_is_ours;
};

/* For the loop's thread, before the job is submitted. Does nothing unless the job's `bytes` are many. */
void upload_plan(struct store_job *job, struct upload *upload, const struct stored_run *run,
                 struct content bytes, struct content rows);
/* For the job's first step. True if it has taken over this turn; false once the job is to do its own work. */
bool upload_goes_on(struct database *database, struct store_job *job);
/* For the job's next step, which says whether the run has taken the parts. */
void upload_end(struct database *database, struct store_job *job, bool taken);
/* For the loop's thread, once the job is done, in case that was never committed. */
void upload_abandon(const struct upload *upload);

/* Deletes what owners that are gone have left. */
void uploads_sweep(struct database *database);
