/* A piece of work for the store's thread. Each kind of job embeds one of these beside its input and results.
 *
 * From when it is submitted until `done` is called on the loop, a job belongs to the store, and can be
 * neither touched nor withdrawn. Jobs are done in the order that they were submitted, except that
 * light writes pass heavy jobs and reads that must wait. */
#pragma once

#include <sys/queue.h>

#include "proxy/store/engine/sql.h"

enum store_access {
    STORE_READ,   /* sees only what is committed, which includes every light write submitted before it */
    STORE_WRITE,  /* a power cut may undo it */
    STORE_SYNCED, /* is on disk when it is done */
};

enum store_result {
    STORE_OK,
    STORE_FAILED,
    STORE_IN_DOUBT, /* it failed, but the commit may have happened */
};

struct store_job {
    void (*done)(struct store_job *job); /* set by its owner */
    enum store_result result;

    enum store_access access;
    int64_t bytes; /* of bodies that it moves */
    /* A job is worked in steps, on the store's thread. All the jobs of a batch take their first step, then
     * all their second, and so on, with one round trip after each: see sql_take_later(). So another job may
     * change a row between two steps. A job may be undone and worked again, so it sets its results afresh. */
    store_step *work;
    store_step *follow; /* optional: the second step */
    /* A step may set this to the step that comes next. It begins as `follow`. The
     * results of a write's last step come with the commit, which is too late for the ledger. */
    store_step *then;
    STAILQ_ENTRY(store_job) link;
};

STAILQ_HEAD(store_jobs, store_job);

/* Heavy jobs are worked a few at a time, and light ones pass those that must wait. */
static inline bool store_job_is_heavy(const struct store_job *job)
{
    return job->bytes > (int64_t)(64 * KIB);
}

/* For the loop's thread. */
void store_submit(struct store_job *job, enum store_access access,
                  void (*work)(struct database *database, struct store_job *job));
/* Submits a job that failed again, in a moment. False if the store is closing, and so will not. */
MUST_USE bool store_retry(struct store_job *job);
