#include "proxy/store/runs/upload.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/ledger.h"

#define OUR_ROW " WHERE owner = $1 AND run = $2 AND fence = $3"
#define ROW_OF(number, fence) sql_integer(ledger_owner()), sql_integer(number), sql_integer(fence)

/* ---- Clearing up ---- */

/* A row is first marked with the owner 0, which locks it and tells its owner, if that is still there. A part
 * stays if its run has taken it, or if a later claim may be writing it. */
static void clear_marked(struct database *database)
{
    SQL(database,
        "DELETE FROM parts WHERE run {among} SELECT run FROM uploads WHERE owner = 0 {end} AND NOT EXISTS"
        " (SELECT 1 FROM runs WHERE number = parts.run AND (series IN ($1, answer_series)"
        " OR (series = $2 AND stop <= item_count) OR (series IN ($2, runs.fence) AND EXISTS (SELECT 1 FROM "
        "uploads"
        " WHERE uploads.run = number AND uploads.fence = runs.fence AND uploads.owner <> 0))))",
        sql_integer(SERIES_REQUEST), sql_integer(SERIES_DATASET));
    sql_run(database, "DELETE FROM uploads WHERE owner = 0", NULL, 0);
}

static void clear(struct database *database, int64_t number, int64_t fence)
{
    SQL(database, "UPDATE uploads SET owner = 0" OUR_ROW, ROW_OF(number, fence));
    clear_marked(database);
}

void uploads_sweep(struct database *database)
{
    SQL(database,
        "UPDATE uploads SET owner = 0 WHERE " OWNER_IS_GONE " AND run {among} SELECT run FROM uploads"
        " WHERE " OWNER_IS_GONE " {skip_locked} {end}",
        sql_integer(ledger_owner()));
    clear_marked(database);
}

struct abandoning {
    struct store_job job;
    int64_t number;
    int64_t fence;
};

static void clear_abandoned(struct database *database, struct store_job *job)
{
    const struct abandoning *abandoning = OWNER_OF(job, struct abandoning, job);
    clear(database, abandoning->number, abandoning->fence);
}

static void on_cleared(struct store_job *job)
{
    if (job->result == STORE_OK || !store_retry(job))
        free(OWNER_OF(job, struct abandoning, job));
}

void upload_abandon(const struct upload *upload)
{
    int64_t number = GREATER(upload->committed.number, upload->written.number);
    if (!number)
        return;
    struct abandoning *abandoning = NEW(struct abandoning);
    *abandoning = (struct abandoning){.job.done = on_cleared, .number = number, .fence = upload->run->fence};
    store_submit(&abandoning->job, STORE_WRITE, clear_abandoned);
}

/* ---- Writing ---- */

void upload_plan(struct store_job *job, struct upload *upload, const struct stored_run *run,
                 struct content bytes, struct content rows)
{
    if (job->bytes <= (int64_t)(2 * SLICE_BYTES))
        return;
    *upload = (struct upload){.run = run, .bytes = bytes, .rows = rows};
    job->upload = upload;
    job->bytes = SLICE_BYTES;
}

static void take_number(struct database *database, struct store_job *job)
{
    if (sql_next(database))
        job->upload->written.number = sql_take_integer(database);
}

static void reserve_number(struct database *database, struct store_job *job)
{
    if (database->engine->shared) {
        sql_run(database, "SELECT nextval(pg_get_serial_sequence('runs', 'number'))", NULL, 0);
    } else {
        sql_run(database,
                "INSERT INTO sqlite_sequence SELECT 'runs', 0"
                " WHERE NOT EXISTS (SELECT 1 FROM sqlite_sequence WHERE name = 'runs')",
                NULL, 0);
        sql_run(database, "UPDATE sqlite_sequence SET seq = seq + 1 WHERE name = 'runs' RETURNING seq", NULL,
                0);
    }
    sql_take_later(database, take_number, job);
}

/* Each slice first deletes what lies in its way: that of a turn which was in doubt, or of an earlier claim.
 */
static void write_parts(struct database *database, struct upload *upload)
{
    struct upload_progress *at = &upload->written;
    struct stored_run run = *upload->run;
    run.number = at->number;
    if (at->offset < content_length(upload->bytes)) {
        int64_t series = run.fence ? run.fence : SERIES_REQUEST;
        parts_cut(database, &run, series, at->offset);
        parts_add_some_bytes(database, &run, series, upload->bytes, &at->offset, SLICE_BYTES);
    } else {
        parts_cut(database, &run, SERIES_DATASET, run.items + at->rows.count);
        parts_add_some_rows(database, &run, upload->rows, &at->rows, SLICE_BYTES);
    }
}

static void write_slice(struct database *database, struct store_job *job)
{
    struct upload *upload = job->upload;
    const struct stored_run *run = upload->run;
    if (run->fence && !upload->claim_is_ours) {
        upload->written.claim_is_lost = true;
        return;
    }
    if (upload->committed.number && !upload->row_is_ours) {
        upload->written = (struct upload_progress){0}; /* it was swept while we had no lease */
        return;
    }
    if (run->fence)
        upload->written.number = run->number;
    if (!upload->committed.number)
        SQL(database, "INSERT INTO uploads (owner, run, fence) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            ROW_OF(upload->written.number, run->fence));
    write_parts(database, upload);
}

static bool is_over(const struct upload *upload)
{
    const struct upload_progress *at = &upload->committed;
    return at->claim_is_lost ||
           (at->offset == content_length(upload->bytes) && at->rows.offset == content_length(upload->rows));
}

/* The updates change nothing. They lock their rows, and say whether those are there. */
bool upload_goes_on(struct database *database, struct store_job *job)
{
    struct upload *upload = job->upload;
    if (!upload)
        return false;
    const struct stored_run *run = upload->run;
    if (upload->turn != job->turns)
        upload->committed = upload->written;
    upload->turn = job->turns;
    upload->written = upload->committed;

    SQL(database, "UPDATE uploads SET owner = owner" OUR_ROW, ROW_OF(upload->committed.number, run->fence));
    sql_count_changed(database, &upload->row_is_ours);
    if (is_over(upload))
        return false;
    if (run->fence) {
        SQL(database, "UPDATE runs SET fence = fence WHERE owner = $1 AND number = $2 AND fence = $3",
            ROW_OF(run->number, run->fence));
        sql_count_changed(database, &upload->claim_is_ours);
    } else if (!upload->committed.number) {
        reserve_number(database, job);
    }
    job->then = write_slice;
    job->again = true;
    return true;
}

void upload_end(struct database *database, struct store_job *job, bool taken)
{
    struct upload *upload = job->upload;
    if (!upload)
        return;
    if (!taken) {
        clear(database, upload->committed.number, upload->run->fence);
    } else if (upload->row_is_ours && !upload->committed.claim_is_lost) {
        SQL(database, "DELETE FROM uploads" OUR_ROW, ROW_OF(upload->committed.number, upload->run->fence));
    } else {
        upload->committed = upload->written = (struct upload_progress){0};
        database->may_pass = true;
        sql_fail(database, "a large body was swept away while this replica had no lease");
    }
}
