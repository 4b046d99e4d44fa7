#include "proxy/store/runs/save.h"

#include "proxy/io/loop.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/runs/parts.h"
#include "proxy/store/store.h"

#define STILL_CLAIMED " WHERE number = $1 AND fence = $2 AND owner = $3"
#define CLAIM_OF(run) sql_integer((run)->number), sql_integer((run)->fence), sql_integer(ledger_owner())

/* About what a page's digest and the index entries of its rows take. */
enum {
    PAGE_OVERHEAD_BYTES = 96
};

static void write_note(struct database *database, struct store_job *job)
{
    struct store_note *note = OWNER_OF(job, struct store_note, job);
    SQL(database,
        "UPDATE runs SET attempts = $4, progress = $5, exposure = $6, asking = $7, noted_wait = "
        "$8, bound_to = $9" STILL_CLAIMED,
        CLAIM_OF(note->run), sql_integer(note->standing.attempts),
        run_sealed(database, note->run, "progress", note->standing.progress),
        sql_integer(note->standing.exposure), sql_integer(note->asking), sql_integer(note->standing.wait),
        sql_text(note->standing.bound_to));
    sql_count_changed(database, &note->written);
}

void store_note(struct store_note *note)
{
    store_submit(&note->job, note->is_awaited ? STORE_SYNCED : STORE_WRITE, write_note);
}

static void take_seen(struct database *database, struct store_job *job)
{
    if (sql_next(database))
        OWNER_OF(job, struct store_save, job)->saving = SAVE_REPEATED;
}

static void look_for_repeat(struct database *database, struct store_save *save)
{
    SQL(database, "SELECT 1 FROM seen WHERE run = $1 AND digest = $2", sql_integer(save->run->number),
        sql_integer(save->page.next_digest));
    sql_take_later(database, take_seen, &save->job);
}

static struct content body_of(const struct saved_answer *answer)
{
    return (struct content){answer->body, answer->file};
}

static struct content rows_of(const struct saved_page *page)
{
    return (struct content){page->rows, page->file};
}

int64_t store_save_bytes(const struct store_save *save)
{
    return content_length(body_of(&save->answer)) + content_length(rows_of(&save->page));
}

static bool fits_row(const struct saved_answer *answer)
{
    return !answer->file && answer->body.length <= INLINE_ANSWER_BYTES;
}

static int64_t answer_bytes(const struct store_save *save)
{
    const struct saved_answer *answer = &save->answer;
    return answer->status ? (int64_t)answer->headers.length + content_length(body_of(answer))
                          : save->run->answer_bytes;
}

static int64_t growth(const struct store_save *save)
{
    int64_t page_bytes = save->has_page ? PAGE_OVERHEAD_BYTES + content_length(rows_of(&save->page)) : 0;
    return answer_bytes(save) - save->run->answer_bytes + page_bytes;
}

#define END_CLAIM                                                                                         \
    "UPDATE runs SET owner = NULL, asking = " EXPOSED_NOT ", attempts = $4,"                              \
    " progress = coalesce($5, progress), exposure = $6,"                                                  \
    " state = $7, lane = $8, due_at = $9, began_at = $10, ended_at = $11, fault = $12, detail = $13,"     \
    " page_count = $14, item_count = $15, walk_cursor = coalesce($16, walk_cursor), bytes = bytes + $17," \
    " bound_to = $21,"                                                                                    \
    " noted_wait = $18, finished_at = $19, order_place = CASE WHEN $7 < " DONE " THEN order_place END"
#define WITH_ANSWER                                                                                       \
    ", answer_series = fence, status = $22, treated_as = $23, answer_headers = $24, answer_length = $25," \
    " answer_body = $26, answer_bytes = $27"
#define UNLESS_REPEATED " AND ($20 = 0 OR NOT EXISTS (SELECT 1 FROM seen WHERE run = $1 AND digest = $20))"

enum {
    ANSWER_VALUES = 6
};

static void end_claim(struct database *database, struct store_save *save)
{
    const struct stored_run *run = save->run;
    const struct saved_answer *answer = &save->answer;
    bool finished = run_is_finished(save->state);
    const struct sql_value values[] = {
        CLAIM_OF(run),
        sql_integer(save->standing.attempts),
        sql_if(!run->unopened, run_sealed(database, run, "progress", save->standing.progress)),
        sql_integer(save->standing.exposure),
        sql_integer(save->state),
        sql_text(save->lane),
        sql_if(!finished, sql_integer(save->at)),
        sql_if(!finished, sql_integer(run->began_at)),
        sql_if(save->state == RUN_DONE, sql_integer(save->at)),
        sql_if(save->fault, sql_text(slice_of(save->fault ? fault_kind(save->fault)->code : NULL))),
        run_sealed(database, run, "detail", save->detail),
        sql_integer(run->pages + save->has_page),
        sql_integer(run->items + save->page.count),
        sql_if(save->has_page, run_sealed(database, run, "walk_cursor", save->page.cursor)),
        sql_integer(growth(save)),
        sql_integer(save->standing.wait),
        sql_if(finished, sql_integer(wall_now())),
        sql_integer(save->page.next_digest),
        sql_text(save->standing.bound_to),

        sql_integer(answer->status),
        sql_integer(answer->treated_as),
        run_sealed(database, run, "answer_headers", answer->headers),
        sql_if(answer->kept, sql_integer(content_length(body_of(answer)))),
        run_sealed(database, run, "answer_body", fits_row(answer) ? answer->body : (struct slice){0}),
        sql_integer(answer_bytes(save)),
    };
    if (answer->status)
        sql_run(database, END_CLAIM WITH_ANSWER STILL_CLAIMED UNLESS_REPEATED, values, COUNT_OF(values));
    else
        sql_run(database, END_CLAIM STILL_CLAIMED UNLESS_REPEATED, values, COUNT_OF(values) - ANSWER_VALUES);
    sql_count_changed(database, &save->written);
}

static void replace_answer_parts(struct database *database, const struct store_save *save)
{
    const struct stored_run *run = save->run;
    if (run->answer_bytes > (int64_t)INLINE_ANSWER_BYTES)
        SQL(database, "DELETE FROM parts WHERE run = $1 AND series > $2 AND series <> $3",
            sql_integer(run->number), sql_integer(SERIES_DATASET), sql_integer(run->fence));
    if (!fits_row(&save->answer) && !save->job.upload)
        parts_add_bytes(database, run, run->fence, body_of(&save->answer));
}

static void add_page(struct database *database, const struct store_save *save)
{
    const struct stored_run *run = save->run;
    if (!save->job.upload || !content_length(rows_of(&save->page))) {
        if (run->fence > run->pages + 1) /* a claim that brought no page may have left some of one */
            parts_cut(database, run, SERIES_DATASET, run->items);
        parts_add_some_rows(database, run, rows_of(&save->page), &(struct rows_place){0}, INT64_MAX);
    }
    if (save->page.digest)
        SQL(database, "INSERT INTO seen VALUES ($1, $2) ON CONFLICT DO NOTHING",
            sql_integer(save->run->number), sql_integer(save->page.digest));
}

static void take_ended(struct database *database, struct store_job *job)
{
    if (OWNER_OF(job, struct store_save, job)->written)
        ends_take_saved(database);
}

static void report_end(struct database *database, struct store_save *save)
{
    if (!run_is_finished(save->state) || !ends_note_save(save->run, save->state))
        return;
    SQL(database, "SELECT " RUN_HISTORY " FROM runs WHERE number = $1", sql_integer(save->run->number));
    sql_take_later(database, take_ended, &save->job);
}

static void write_outcome(struct database *database, struct store_job *job)
{
    struct store_save *save = OWNER_OF(job, struct store_save, job);
    if (upload_goes_on(database, job))
        return;
    save->saving = SAVE_DONE;
    if (save->page.next_digest)
        look_for_repeat(database, save);
    end_claim(database, save);
    report_end(database, save);
}

static void write_contents(struct database *database, struct store_job *job)
{
    struct store_save *save = OWNER_OF(job, struct store_save, job);
    if (save->saving == SAVE_DONE && !save->written)
        save->saving = SAVE_REFUSED;
    upload_end(database, job, save->saving == SAVE_DONE);
    if (save->saving != SAVE_DONE)
        return;
    if (save->answer.status)
        replace_answer_parts(database, save);
    if (save->has_page)
        add_page(database, save);
    ledger_move(RUN_RUNNING, save->state);
    ledger_add_run_bytes(growth(save));
}

/* If a power cut takes a walk back by some pages, it asks for them again. Whoever reads its rows has them
 * synced first. A process can outlive a shared database's power cut, so there every save is synced. */
static bool may_be_undone(const struct store_save *save)
{
    return save->page.safe && !run_is_finished(save->state) && !store_is_shared();
}

void store_save(struct store_save *save)
{
    save->job.follow = write_contents;
    save->job.bytes = store_save_bytes(save);
    upload_plan(&save->job, &save->upload, save->run,
                fits_row(&save->answer) ? (struct content){0} : body_of(&save->answer), rows_of(&save->page));
    store_submit(&save->job, may_be_undone(save) ? STORE_WRITE : STORE_SYNCED, write_outcome);
}
