/* A thread that works jobs on one database, and hands them back to the loop. These functions are for the
 * loop's thread. */
#pragma once

#include <pthread.h>

#include "proxy/io/loop.h"
#include "proxy/io/timer.h"
#include "proxy/store/engine/batch.h"

struct worker {
    /* Set by its owner, in a zeroed worker. */
    void (*work)(struct database *database, struct store_jobs *jobs, struct store_status *status);
    /* Optional: called before and after the `done` of the jobs that came back together. */
    void (*returning)(const struct store_status *before);
    void (*returned)(void);
    /* After those too. */
    void (*heard)(struct slice lines);
    /* A batch starts only when the loop has dealt with the one before, so that what follows from that one
     * does not miss it. For a database whose batches take long, however small they are. */
    bool in_step;
    struct store_status status; /* as of the jobs that have come back */

    /* The loop's own. */
    struct database *database;
    pthread_t thread;
    uv_async_t *wake;
    struct store_jobs submitted; /* in this turn; they are handed over together at its end */
    struct deferred hand_over;
    size_t under_way;
    bool busy;
    void (*when_free)(void);
    mono_ms left_at;     /* the last batch */
    span_ms quickest_ms; /* of all batches, and so about a round trip */
    struct timer lingering;
    mono_ms linger_until;
    bool has_news;

    struct {
        pthread_mutex_t mutex;
        int bell; /* an eventfd that wakes the thread, if it is `idle` */
        bool idle;
        bool may_go;
        pthread_cond_t changed; /* wakes worker_finish() */
        struct store_jobs waiting;
        struct store_jobs worked;
        struct buffer heard;
        struct store_status status;
        bool stop;
    } guarded;
};

/* Takes the database, unless it cannot start, which it says through sql_fail(). */
void worker_start(struct worker *worker, struct database *database);
void worker_submit(struct worker *worker, struct store_job *job);
/* Whether it is `in_step` and has a batch. If so, `when_free` is called in time for the next. */
bool worker_is_busy(struct worker *worker, void (*when_free)(void));
/* Blocks until every job is done, those that are submitted meanwhile too. */
void worker_finish(struct worker *worker);
/* Finishes, ends the thread and closes the database. */
void worker_stop(struct worker *worker);
