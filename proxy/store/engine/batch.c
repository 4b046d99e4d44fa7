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

/* The jobs from `first` up to `end`, which are all reads or all writes. */
struct span {
    struct store_job *first;
    struct store_job *end;
};

#define FOREACH_IN(job, span) \
    for (struct store_job *job = (span).first; (job) != (span).end; (job) = STAILQ_NEXT(job, link))

static enum store_result conclude(struct batch *batch)
{
    struct database *database = batch->database;
    database->engine->settle(database);
    batch->may_pass = database->may_pass;
    if (!sql_failed(database))
        return STORE_OK;
    enum store_result result = database->in_doubt ? STORE_IN_DOUBT : STORE_FAILED;
    batch->status->damaged = database->trouble == STORE_DAMAGED;
    if (batch->status->damaged || !database->is_of_one_value)
        batch->status->healthy = false;
    (void)snprintf(batch->status->error, sizeof batch->status->error, "%s", database->error.data);
    if (!batch->first_failed_at)
        batch->first_failed_at = since_boot();
    database_recover(database);
    return result;
}

/* ---- Taking steps ---- */

/* What is over stands, whatever becomes of what was sent after it. */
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

static void take_first_steps(struct database *database, struct span span)
{
    FOREACH_IN (job, span) {
        job->again = false;
        take_step(database, job, job->work, job->follow);
    }
}

static bool has_steps_left(struct span span)
{
    FOREACH_IN (job, span)
        if (job->then)
            return true;
    return false;
}

/* Taking rows can fail, so it must be over before a commit is sent. */
static void finish_taking(struct database *database, uint64_t takings_before)
{
    if (database->takings != takings_before)
        database->engine->settle(database);
}

static void take_further_steps(struct database *database, struct span span)
{
    do {
        database->engine->settle(database);
        uint64_t takings = database->takings;
        FOREACH_IN (job, span)
            if (job->then)
                take_step(database, job, job->then, NULL);
        finish_taking(database, takings);
    } while (has_steps_left(span));
}

static void look(struct database *database, struct span reads)
{
    take_first_steps(database, reads);
    take_further_steps(database, reads);
}

/* Returns whether it was committed. Over a network the reads leave right behind the commit. */
static bool commit(struct database *database, struct span reads)
{
    if (sql_failed(database))
        return false;
    if (!database->engine->shared) {
        database->engine->commit(database);
        return !sql_failed(database);
    }
    struct store_job committing = {.result = STORE_FAILED};
    database->engine->send_commit(database);
    sql_take_later(database, note_if_over, &committing);
    look(database, reads);
    return committing.result == STORE_OK;
}

static enum store_result transact(struct batch *batch, struct span writes, struct span reads)
{
    struct database *database = batch->database;
    bool synced = false;
    FOREACH_IN (job, writes)
        synced = synced || job->access == STORE_SYNCED;

    database->engine->begin(database, synced);
    take_first_steps(database, writes);
    ledger_read(database);
    take_further_steps(database, writes);
    ends_follow_up(database);
    bool wrote = ledger_write(database);
    order_release(database); /* what takes its rows cannot fail */
    bool committed = commit(database, reads);

    batch->status->healthy = batch->status->healthy || (wrote && committed);
    enum store_result result = conclude(batch);
    ledger_settle(committed);
    order_forget();
    return committed ? STORE_OK : result;
}

/* ---- Trying again, so that one job cannot take the rest with it ---- */

static bool is_too_late(const struct batch *batch)
{
    return batch->may_pass && since_boot() > batch->first_failed_at + CONTENDING_MS;
}

static enum store_result try_span(struct batch *batch, struct span span)
{
    if (is_too_late(batch))
        return STORE_FAILED;
    if (span.first->access != STORE_READ)
        return transact(batch, span, (struct span){0});
    look(batch->database, span);
    return conclude(batch);
}

static enum store_result try_alone(struct batch *batch, struct store_job *job)
{
    struct span alone = {job, STAILQ_NEXT(job, link)};
    enum store_result result = try_span(batch, alone);
    for (int tries = 1; tries < MOST_TRIES && result == STORE_FAILED && batch->may_pass; tries++)
        result = try_span(batch, alone);
    return result;
}

/* Only a job's last turn has an effect to be in doubt about. */
static void set_results(struct span writes, enum store_result result)
{
    FOREACH_IN (job, writes)
        job->result = result == STORE_IN_DOUBT && job->again ? STORE_FAILED : result;
}

/* Takes up to `most` jobs from the front of `rest`. */
static struct span cut_span(struct span *rest, size_t most)
{
    struct store_job *first = rest->first;
    for (; most && rest->first != rest->end; most--)
        rest->first = STAILQ_NEXT(rest->first, link);
    return (struct span){first, rest->first};
}

/* Each transaction is half as large as one that failed, and twice as large as one that did not. So a few that
 * fail among many cost few round trips. */
static void write_in_pieces(struct batch *batch, struct span rest, size_t count)
{
    for (size_t size = count / 2; rest.first != rest.end;) {
        struct span piece = cut_span(&rest, GREATER(size, 1));
        enum store_result result = size > 1 ? try_span(batch, piece) : try_alone(batch, piece.first);
        set_results(piece, result);
        if (result == STORE_FAILED && size > 1)
            rest.first = piece.first;
        size = result == STORE_FAILED ? size / 2 : LESSER(2 * GREATER(size, 1), count);
    }
}

/* The first read that is not over is the one that failed, or was never tried. */
static void finish_reading(struct batch *batch, struct span reads)
{
    FOREACH_IN (job, reads) {
        if (job->result != STORE_OK && batch->database->engine->shared)
            try_span(batch, (struct span){job, reads.end});
        if (job->result != STORE_OK)
            job->result = try_alone(batch, job);
    }
}

/* Returns how many writes there are. */
static size_t put_reads_last(struct store_jobs *jobs, struct span *writes, struct span *reads)
{
    struct store_jobs all = STAILQ_HEAD_INITIALIZER(all);
    struct store_jobs last = STAILQ_HEAD_INITIALIZER(last);
    size_t count = 0;
    STAILQ_CONCAT(&all, jobs);
    for (struct store_job *job; (job = STAILQ_FIRST(&all));) {
        STAILQ_REMOVE_HEAD(&all, link);
        struct store_jobs *place = job->access == STORE_READ ? &last : jobs;
        STAILQ_INSERT_TAIL(place, job, link);
        count += place == jobs;
        job->result = STORE_FAILED;
    }
    *reads = (struct span){STAILQ_FIRST(&last)};
    STAILQ_CONCAT(jobs, &last);
    *writes = (struct span){STAILQ_FIRST(jobs), reads->first};
    return count;
}

void batch_work(struct database *database, struct store_jobs *jobs, struct store_status *status)
{
    struct batch batch = {database, status};
    struct span writes;
    struct span reads;
    size_t write_count = put_reads_last(jobs, &writes, &reads);
    enum store_result together = write_count ? transact(&batch, writes, reads) : STORE_OK;
    set_results(writes, together);
    if (together == STORE_FAILED)
        write_in_pieces(&batch, writes, write_count);
    finish_reading(&batch, reads);
    if (database->trouble == STORE_DAMAGED)
        conclude(&batch);
    status->has_room = database->engine->has_room(database);
    status->tallies = ledger_tallies();
}

void batch_work_each(struct database *database, struct store_jobs *jobs, struct store_status *status)
{
    struct batch batch = {database, status};
    struct store_job *job = NULL;
    STAILQ_FOREACH (job, jobs, link) {
        struct span alone = {job, STAILQ_NEXT(job, link)};
        bool writes = job->access != STORE_READ;
        if (writes)
            database->engine->begin(database, job->access == STORE_SYNCED);
        take_first_steps(database, alone);
        if (job->then)
            take_further_steps(database, alone);
        if (writes && !sql_failed(database))
            database->engine->commit(database);
        job->result = conclude(&batch) == STORE_OK ? STORE_OK : STORE_FAILED;
    }
}
