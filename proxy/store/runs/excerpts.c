#include "proxy/store/runs/excerpts.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/ledger.h"

struct writing {
    struct store_job job;
    struct uuid id;
    int64_t run;
    int64_t fence;
    int64_t ask;
    int64_t added;
    int64_t dropped;
    struct buffer text;
};

static struct spot spot_of_excerpt(struct slice id, int64_t ask)
{
    return (struct spot){"excerpt", id, {ask}};
}

#define CLAIMED " WHERE number = $1 AND fence = $2 AND owner = $3"
#define CLAIM_OF(writing) \
    sql_integer((writing)->run), sql_integer((writing)->fence), sql_integer(ledger_owner())
#define PUSHED_OUT " AND (ask >= $4 OR ask <= $5)"

/* The run's bytes change in this step, so that a delete in the same transaction finds them. A number may be
 * used again, if a power cut has undone the note of its ask. */
static void write_excerpt(struct database *database, struct store_job *job)
{
    struct writing *writing = OWNER_OF(job, struct writing, job);
    struct sql_value ask = sql_integer(writing->ask);
    struct sql_value too_old = sql_integer(writing->ask - KEPT_ASKS);
    SQL(database,
        "UPDATE runs SET bytes = bytes + $6 * (1 - (SELECT count(*) FROM excerpts WHERE run = $1" PUSHED_OUT
        "))" CLAIMED,
        CLAIM_OF(writing), ask, too_old, sql_integer(ASK_EXCERPT_BYTES));
    SQL(database, "DELETE FROM excerpts WHERE run = (SELECT number FROM runs" CLAIMED ")" PUSHED_OUT,
        CLAIM_OF(writing), ask, too_old);
    sql_count_changed(database, &writing->dropped);
    SQL(database, "INSERT INTO excerpts SELECT number, $4, $5 FROM runs" CLAIMED, CLAIM_OF(writing), ask,
        sql_sealed(database, spot_of_excerpt(uuid_slice(&writing->id), writing->ask),
                   buffer_slice(&writing->text)));
    sql_count_changed(database, &writing->added);
}

static void count_excerpt(struct database *database, struct store_job *job)
{
    (void)database;
    const struct writing *writing = OWNER_OF(job, struct writing, job);
    ledger_add_run_bytes((writing->added - writing->dropped) * ASK_EXCERPT_BYTES);
}

static void on_written(struct store_job *job)
{
    struct writing *writing = OWNER_OF(job, struct writing, job);
    buffer_release(&writing->text);
    free(writing);
}

void store_excerpt(const struct stored_run *run, struct excerpt excerpt)
{
    struct writing *writing = NEW(struct writing);
    *writing = (struct writing){.job = {.done = on_written, .follow = count_excerpt},
                                .run = run->number,
                                .fence = run->fence,
                                .ask = excerpt.ask};
    memcpy(writing->id.text, run->id.data, LESSER(run->id.length, UUID_LENGTH));
    buffer_append(&writing->text, excerpt.text);
    store_submit(&writing->job, STORE_WRITE, write_excerpt);
}

static void take_run(struct database *database, struct store_job *job)
{
    struct store_story *story = OWNER_OF(job, struct store_story, job);
    story->found = sql_next(database);
    if (story->found)
        run_take_history(database, &story->run, &story->arena);
    if (story->found && story->run.unopened)
        sql_fail_unopened(database);
}

static void take_excerpts(struct database *database, struct store_job *job)
{
    struct store_story *story = OWNER_OF(job, struct store_story, job);
    for (story->excerpt_count = 0; story->excerpt_count < KEPT_ASKS && sql_next(database);) {
        int64_t ask = sql_take_integer(database);
        struct slice text = sql_take_sealed(database, spot_of_excerpt(story->id, ask));
        story->excerpts[story->excerpt_count++] = (struct excerpt){ask, arena_copy(&story->arena, text)};
    }
}

static void read_story(struct database *database, struct store_job *job)
{
    struct store_story *story = OWNER_OF(job, struct store_story, job);
    SQL(database, "SELECT " RUN_HISTORY " FROM runs WHERE id = $1", sql_text(story->id));
    sql_take_later(database, take_run, job);
    SQL(database, "SELECT ask, excerpt FROM excerpts WHERE run = (SELECT number FROM runs WHERE id = $1)",
        sql_text(story->id));
    sql_take_later(database, take_excerpts, job);
}

void store_read_story(struct store_story *story)
{
    store_submit(&story->job, STORE_READ, read_story);
}
