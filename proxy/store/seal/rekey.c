#include "proxy/store/seal/rekey.h"

#include "proxy/store/engine/engine.h"
#include "proxy/store/seal/sealed.h"
#include "proxy/store/seal/sealers.h"

static struct rekey *rekey_of(struct store_job *job)
{
    return OWNER_OF(job, struct rekey, job);
}

/* ---- Sealing the rows of one stretch ---- */

struct locked_row {
    struct row_key key;
    struct spot spot;
    struct slice stored[MOST_SEALED_COLUMNS];
};

static struct locked_row take_row(struct database *database, const struct sealed_table *table,
                                  struct arena *arena)
{
    struct locked_row row = {row_key_take(database, table, arena), {.always_sealed = table->always_sealed}};
    row.spot.row = arena_copy(arena, sql_take_bytes(database));
    for (size_t i = 0; i < COUNT_OF(row.spot.numbers); i++)
        row.spot.numbers[i] = sql_take_integer(database);
    for (size_t i = 0; table->columns[i]; i++)
        row.stored[i] = arena_copy(arena, sql_take_bytes(database));
    return row;
}

/* Rows that others have locked are left out, since waiting for them could end in a deadlock that costs a
 * replica its batch. Returns how many there are in `rows`. */
static int64_t lock_rows(struct database *database, const struct stretch *stretch, struct locked_row *rows,
                         struct arena *arena)
{
    const struct sealed_table *table = &sealed_tables[stretch->table];
    size_t key_count = names_count(table->key);
    struct envelope_label label = envelope_label(keys_first());
    struct sql_value values[1 + 2 * MOST_KEY_COLUMNS] = {
        sql_bytes(arena_copy(arena, (struct slice){label.bytes, sizeof label.bytes}))};
    memcpy(values + 1, stretch->first_sought.values, key_count * sizeof *values);
    memcpy(values + 1 + key_count, stretch->last.values, key_count * sizeof *values);
    sql_run(database, statements_of(table)->lock, values, 1 + 2 * key_count);
    int64_t count = 0;
    while (count < stretch->sought && sql_next(database))
        rows[count++] = take_row(database, table, arena);
    return count;
}

/* NULL if it stays as it is. */
static struct sql_value reseal(struct database *database, struct spot spot, struct slice stored,
                               struct rekey_counts *counts)
{
    if (!stored.length || envelope_key(stored) == keys_first())
        return (struct sql_value){SQL_NULL};
    enum opening opening = OPENED;
    struct slice plain = sql_open_sealed(database, spot, stored, &opening);
    counts->sealed += opening == OPENED;
    counts->unopened += opening != OPENED;
    return sql_if(opening == OPENED, sql_sealed(database, spot, plain));
}

static void update_row(struct database *database, const struct sealed_table *table, struct locked_row *row,
                       struct rekey_counts *counts)
{
    struct sql_value values[MOST_SEALED_COLUMNS + MOST_KEY_COLUMNS];
    size_t count = 0;
    for (; table->columns[count]; count++) {
        row->spot.column = table->columns[count];
        values[count] = reseal(database, row->spot, row->stored[count], counts);
        if (table->count_growth && values[count].type != SQL_NULL)
            table->count_growth((int64_t)values[count].bytes.length - (int64_t)row->stored[count].length);
    }
    memcpy(values + count, row->key.values, sizeof row->key.values);
    sql_run(database, statements_of(table)->update, values, count + names_count(table->key));
}

static void seal_stretch(struct database *database, struct store_job *job)
{
    struct rekey *rekey = rekey_of(job);
    struct stretch *stretch = &rekey->step.stretch;
    stretch_release(stretch);
    *stretch = stretch_after(database, &rekey->stretch, SEEK_NOT_UNDER_KEY, keys_first());
    rekey->step.counts = (struct rekey_counts){.rows = stretch->rows};
    rekey->held_up = false;
    if (!stretch->sought)
        return;
    SCOPED(arena_release) struct arena arena = {0};
    struct locked_row *rows = ARENA_NEW(&arena, struct locked_row, (size_t)stretch->sought);
    int64_t count = lock_rows(database, stretch, rows, &arena);
    rekey->held_up = count < stretch->sought;
    sealers_enter(database);
    for (int64_t i = 0; i < count; i++)
        update_row(database, &sealed_tables[stretch->table], &rows[i], &rekey->step.counts);
}

/* ---- The other steps ---- */

static void begin(struct database *database, struct store_job *job)
{
    buffer_release(&rekey_of(job)->obstacle);
    sealers_mark(database, &rekey_of(job)->obstacle);
}

static void forget_keys(struct database *database, struct store_job *job)
{
    struct rekey *rekey = rekey_of(job);
    buffer_release(&rekey->obstacle);
    sealers_check(database, &rekey->obstacle);
    if (!rekey->obstacle.length && rekey->counts.unopened)
        buffer_format(&rekey->obstacle,
                      "%" PRId64
                      " of the values did not open, and those were left as they are; the log says why",
                      rekey->counts.unopened);
    if (!rekey->obstacle.length)
        sealers_forget_marked(database);
}

static void scrub(struct database *database, struct store_job *job)
{
    (void)job;
    if (database->engine->scrub)
        database->engine->scrub(database);
}

/* ---- From step to step ---- */

/* All are synced: a database that lost a step in a crash would not stop us from going on after it. */
void rekey_prepare(struct rekey *rekey)
{
    static const struct {
        enum store_access access;
        store_step *work;
    } steps[] = {
        [REKEY_BEGIN] = {STORE_SYNCED, begin},
        [REKEY_SEAL] = {STORE_SYNCED, seal_stretch},
        [REKEY_FORGET_KEYS] = {STORE_SYNCED, forget_keys},
        [REKEY_SCRUB] = {STORE_READ, scrub},
    };
    assert(rekey->stage < REKEY_OVER);
    rekey->job.access = steps[rekey->stage].access;
    rekey->job.work = steps[rekey->stage].work;
}

/* A stretch that was held up is looked at again, and only then are its rows counted. */
static void take_stretch(struct rekey *rekey)
{
    rekey->counts.sealed += rekey->step.counts.sealed;
    if (rekey->held_up)
        return;
    rekey->counts.rows += rekey->step.counts.rows;
    rekey->counts.unopened += rekey->step.counts.unopened;
    stretch_release(&rekey->stretch);
    rekey->stretch = rekey->step.stretch;
    rekey->step.stretch = (struct stretch){0};
}

void rekey_advance(struct rekey *rekey)
{
    if (rekey->stage == REKEY_SEAL)
        take_stretch(rekey);
    if (rekey->obstacle.length)
        rekey->stage = REKEY_OVER;
    else if (rekey->stage != REKEY_SEAL || stretch_is_last(&rekey->stretch))
        rekey->stage++;
}

const char *rekey_what(const struct rekey *rekey)
{
    return stretch_is_last(&rekey->stretch) ? "what the old values left behind"
                                            : sealed_tables[rekey->stretch.table].what;
}

void rekey_release(struct rekey *rekey)
{
    stretch_release(&rekey->stretch);
    stretch_release(&rekey->step.stretch);
    buffer_release(&rekey->obstacle);
    *rekey = (struct rekey){0};
}
