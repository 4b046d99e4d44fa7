/* A piece of work for the store's thread. Each kind of job embeds one of these beside its input and results.
 *
 * From when it is submitted until `done` is called on the loop, a job belongs to the store, and can be
 * neither touched nor withdrawn. Writes are done in the order that they were submitted, except that
 * light ones pass heavy ones, and one that `goes_first` may pass any. The reads of a batch see all its
 * writes, and are done after them. */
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
    bool goes_first; /* it gets a batch of its own, ahead of a crowd, so as not to wait for their sync */
    int64_t bytes;   /* of bodies that it moves */
    /* A job is worked in steps, on the store's thread. All the jobs of a batch take their first step, then
     * all their second, and so on, with one round trip after each: see sql_take_later(). So another job may
     * change a row between two steps. A job may be undone and worked again, so it sets its results afresh. */
    store_step *work;
    store_step *follow; /* optional: the second step */
    /* A step, or what takes its rows, may set this to the step that comes next. It begins as `follow`. The
     * commit travels with the last steps, unless one of those takes rows. */
    store_step *then;
    /* A step of a write may set this. Once that is committed, the job goes to the back of the queue with one
     * more of `turns`, and is not yet done. */
    bool again;
    int64_t turns;
    struct upload *upload; /* see runs/upload.h */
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
/* For the one job that is best made at the last moment. Whether it would only wait, in which case `when_free`
 * is called in time for the next batch. */
bool store_is_busy(void (*when_free)(void));
/* Submits a job that failed again, in a moment. False if the store is closing, and so will not. */
MUST_USE bool store_retry(struct store_job *job);
