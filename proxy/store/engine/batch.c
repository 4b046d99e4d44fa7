#include "proxy/store/engine/batch.h"

#include <stdio.h>

#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/order.h"

/* After this long, the jobs of a batch that keeps meeting locks fail without a try of their own. */
enum {
    MOST_TRIES = 3,
    CONTENDING_MS = 2500
};

struct batch {
    struct database *database;
    struct store_status *status;
    bool may_pass; /* the last failure */
    mono_ms first_failed_at;
};

static enum store_result conclude(struct batch *batch)
{
    struct database *database = batch->database;
    database->engine->settle(database);
    batch->may_pass = database->may_pass;
    if (!sql_failed(database))
        return STORE_OK;
    enum store_result result = database->in_doubt ? STORE_IN_DOUBT : STORE_FAILED;
    batch->status->healthy = false;
    (void)snprintf(batch->status->error, sizeof batch->status->error, "%s", database->error.data);
    if (!batch->first_failed_at)
        batch->first_failed_at = since_boot();
    database_recover(database);
    return result;
}

/* Some jobs that stand together in the batch: its reads, or its writes. */
struct span {
    struct store_job *first;
    struct store_job *end;
    bool reads;
};

static struct store_job *next_in(struct span span, struct store_job *job)
{
    while (job != span.end && (job->access == STORE_READ) != span.reads)
        job = STAILQ_NEXT(job, link);
    return job == span.end ? NULL : job;
}

#define FOREACH_IN(job, span)                                      \
    for (struct store_job *job = next_in(span, (span).first); job; \
         (job) = next_in(span, STAILQ_NEXT(job, link)))

/* A read that is over stands, whatever becomes of those after it. */
static void note_if_over(struct database *database, struct store_job *job)
{
    (void)database;
    job->result = job->then ? STORE_FAILED : STORE_OK;
}

static void take_step(struct database *database, struct store_job *job, store_step *step, store_step *then)
{
    job->then = then;
    if (!sql_failed(database))
        step(database, job);
    if (job->access == STORE_READ)
        sql_take_later(database, note_if_over, job);
}

static bool has_steps_left(struct span span)
{
    FOREACH_IN (job, span)
        if (job->then)
            return true;
    return false;
}

static void take_first_steps(struct database *database, struct span span)
{
    FOREACH_IN (job, span) {
        job->result = STORE_FAILED;
        take_step(database, job, job->work, job->follow);
    }
}

static void take_further_steps(struct database *database, struct span span)
{
    do {
        database->engine->settle(database);
        FOREACH_IN (job, span)
            if (job->then)
                take_step(database, job, job->then, NULL);
        if (span.reads)
            database->engine->settle(database);
    } while (has_steps_left(span));
}

static enum store_result look(struct batch *batch, struct span reads)
{
    take_first_steps(batch->database, reads);
    take_further_steps(batch->database, reads);
    return conclude(batch);
}

static enum store_result transact(struct batch *batch, struct span writes)
{
    struct database *database = batch->database;
    enum store_access strongest = STORE_READ;
    FOREACH_IN (job, writes)
        strongest = GREATER(strongest, job->access);
    if (strongest == STORE_READ)
        return STORE_OK;

    database->engine->begin(database, strongest == STORE_SYNCED);
    take_first_steps(database, writes);
    ledger_read(database);
    take_further_steps(database, writes);
    ends_follow_up(database);
    bool wrote = ledger_write(database);
    order_release(database);
    if (!sql_failed(database))
        database->engine->commit(database);

    batch->status->healthy = batch->status->healthy || wrote;
    enum store_result result = conclude(batch);
    ledger_settle(result == STORE_OK);
    order_forget();
    return result;
}

static enum store_result work_alone(struct batch *batch, struct store_job *job)
{
    struct span alone = {job, STAILQ_NEXT(job, link), job->access == STORE_READ};
    enum store_result result = STORE_FAILED;
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        if (batch->may_pass && since_boot() > batch->first_failed_at + CONTENDING_MS)
            break;
        result = alone.reads ? look(batch, alone) : transact(batch, alone);
        if (result != STORE_FAILED || !batch->may_pass)
            break;
    }
    return result;
}

void batch_work(struct database *database, struct store_jobs *jobs, struct store_status *status)
{
    struct batch batch = {database, status};
    struct span writes = {STAILQ_FIRST(jobs)};
    enum store_result together = transact(&batch, writes);
    /* After a failure each job is worked alone, so that one cannot take the rest with it. */
    FOREACH_IN (job, writes)
        job->result = together == STORE_FAILED ? work_alone(&batch, job) : together;
    struct span reads = {STAILQ_FIRST(jobs), .reads = true};
    if (database->engine->shared)
        look(&batch, reads);
    FOREACH_IN (job, reads)
        if (!database->engine->shared || job->result != STORE_OK)
            job->result = work_alone(&batch, job);
    if (database->trouble == STORE_DAMAGED)
        conclude(&batch);
    status->has_room = database->engine->has_room(database);
    status->tallies = ledger_tallies();
}
