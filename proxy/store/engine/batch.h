/* Works all the jobs that are waiting, with one commit for them all. For the store's thread. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/ledger.h"

/* How the store stood after a batch. */
struct store_status {
    bool healthy; /* the last job that failed, if any, has been followed by a write that did not */
    bool damaged; /* after it was opened, so that it will take no write again */
    bool has_room;
    struct tallies tallies;
    char error[400]; /* the cause of the last failure */
};

/* Puts the reads after the writes, sets each job's `result`, and brings `status` up to date. */
void batch_work(struct database *database, struct store_jobs *jobs, struct store_status *status);
/* For a further connection: each write has a transaction to itself, with no ledger, and is worked only once.
 */
void batch_work_each(struct database *database, struct store_jobs *jobs, struct store_status *status);
