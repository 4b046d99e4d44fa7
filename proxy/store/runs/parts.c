#include "proxy/store/runs/parts.h"

#include "proxy/store/ledger.h"
#include "proxy/store/store.h"

#define PIECE_BYTES (4 * PART_BYTES)

static struct spot spot_of_part(struct slice id, int64_t series, int64_t stop)
{
    return (struct spot){"content", id, {series, stop}};
}

static void add_part(struct database *database, const struct stored_run *run, int64_t series, int64_t start,
                     int64_t count, struct slice content)
{
    bool is_to_come = series == SERIES_REQUEST && run->number;
    SQL(database,
        is_to_come ? "INSERT INTO parts VALUES ($1, $2, $3, $4, $5)"
                   : "INSERT INTO parts SELECT number, $2, $3, $4, $5 FROM runs WHERE id = $1",
        is_to_come ? sql_integer(run->number) : sql_text(run->id), sql_integer(series), sql_integer(start),
        sql_integer(start + count),
        sql_sealed(database, spot_of_part(run->id, series, start + count), content));
}

struct slice parts_read_body(const struct body *body, int64_t offset)
{
    static char piece[PART_BYTES];
    struct slice whole = {0};
    if (body_in_memory(body, &whole))
        return slice_take(slice_skip(whole, (size_t)offset), PART_BYTES);
    ssize_t count = body_read_blocking(body, offset, piece, sizeof piece);
    return (struct slice){piece, (size_t)GREATER(count, 0)};
}

int64_t content_length(struct content content)
{
    return content.body ? body_length(content.body) : (int64_t)content.bytes.length;
}

static struct slice piece_at(struct database *database, struct content content, int64_t offset)
{
    if (!content.body)
        return slice_take(slice_skip(content.bytes, (size_t)offset), PART_BYTES);
    struct slice piece = parts_read_body(content.body, offset);
    if (!piece.length && offset < body_length(content.body))
        sql_fail(database, "a temporary file could not be read");
    return piece;
}

void parts_cut(struct database *database, const struct stored_run *run, int64_t series, int64_t end)
{
    SQL(database, "DELETE FROM parts WHERE run = $1 AND series = $2 AND stop > $3", sql_integer(run->number),
        sql_integer(series), sql_integer(end));
}

void parts_add_some_bytes(struct database *database, const struct stored_run *run, int64_t series,
                          struct content content, int64_t *offset, int64_t enough)
{
    int64_t from = *offset;
    for (struct slice piece; *offset - from < enough && (piece = piece_at(database, content, *offset)).length;
         *offset += (int64_t)piece.length)
        add_part(database, run, series, *offset, (int64_t)piece.length, piece);
}

void parts_add_bytes(struct database *database, const struct stored_run *run, int64_t series,
                     struct content content)
{
    parts_add_some_bytes(database, run, series, content, &(int64_t){0}, INT64_MAX);
}

/* Takes whole rows off `rest`, until it has `most_rows` or at least `enough_bytes`. */
static struct slice cut_rows(struct slice *rest, int64_t most_rows, size_t enough_bytes, int64_t *count)
{
    struct slice all = *rest;
    for (*count = 0; rest->length && *count < most_rows && all.length - rest->length < enough_bytes; ++*count)
        slice_cut(rest, '\n');
    return slice_take(all, all.length - rest->length);
}

static void add_rows(struct database *database, const struct stored_run *run, struct slice rows,
                     struct rows_place *place, int64_t enough)
{
    for (int64_t count = 0, from = place->offset; rows.length && place->offset - from < enough;) {
        struct slice part = cut_rows(&rows, INT64_MAX, PART_BYTES, &count);
        add_part(database, run, SERIES_DATASET, run->items + place->count, count, part);
        place->offset += (int64_t)part.length;
        place->count += count;
    }
}

void parts_add_some_rows(struct database *database, const struct stored_run *run, struct content content,
                         struct rows_place *place, int64_t enough)
{
    if (!content.body) {
        add_rows(database, run, slice_skip(content.bytes, (size_t)place->offset), place, enough);
        return;
    }
    SCOPED(buffer_release) struct buffer rows = {0}; /* of which the last may be unfinished */
    for (int64_t from = place->offset; place->offset - from < enough;) {
        struct slice piece = piece_at(database, content, place->offset + (int64_t)rows.length);
        if (!piece.length) {
            place->offset = content_length(content);
            return;
        }
        const char *line_end = memrchr(piece.data, '\n', piece.length);
        size_t whole = line_end ? rows.length + (size_t)(line_end + 1 - piece.data) : 0;
        buffer_append(&rows, piece);
        add_rows(database, run, slice_take(buffer_slice(&rows), whole), place, INT64_MAX);
        buffer_drop(&rows, whole);
    }
}

/* The rows from `first` up to `end`, counted from the part's start. */
static struct slice rows_between(struct slice part, int64_t first, int64_t end)
{
    int64_t count = 0;
    cut_rows(&part, first, SIZE_MAX, &count);
    return cut_rows(&part, end - first, SIZE_MAX, &count);
}

/* A part is as long as its longest row, and is fetched whole however little of it is taken. So a long one is
 * taken in a few pieces, and not in many. */
static size_t piece_bytes(struct slice part)
{
    return GREATER(PIECE_BYTES, part.length / 8);
}

static void take_parts(struct database *database, struct store_job *job)
{
    struct store_reading *reading = OWNER_OF(job, struct store_reading, job);
    while (reading->next < reading->end && reading->bytes.length < PIECE_BYTES && sql_next(database)) {
        int64_t start = sql_take_integer(database);
        int64_t stop = sql_take_integer(database);
        if (start > reading->next)
            return; /* a part is gone, and the rest must not pass for the whole */
        struct slice content = sql_try_sealed(
            database, spot_of_part(uuid_slice(&reading->id), reading->series, stop), &reading->unopened);
        if (reading->unopened) {
            sql_fail_unopened(database);
            return;
        }
        if (reading->series == SERIES_DATASET && (start < reading->next || stop > reading->end))
            content = rows_between(content, reading->next - start, reading->end - start);
        struct slice piece = slice_take(slice_skip(content, reading->skipped), piece_bytes(content));
        buffer_append(&reading->bytes, piece);
        reading->skipped += piece.length;
        if (reading->skipped < content.length)
            break;
        reading->skipped -= content.length;
        reading->next = LESSER(stop, reading->end);
    }
}

static void read_parts(struct database *database, struct store_job *job)
{
    struct store_reading *reading = OWNER_OF(job, struct store_reading, job);
    SQL(database,
        "SELECT start, stop, content FROM parts WHERE run = $1 AND series = $2 AND stop > $3"
        " ORDER BY stop LIMIT 8",
        sql_integer(reading->run), sql_integer(reading->series), sql_integer(reading->next));
    sql_take_later(database, take_parts, job);
}

struct store_reading reading_of(const struct stored_run *run, int64_t series, int64_t end)
{
    struct store_reading reading = {.run = run->number, .series = series, .end = end};
    reading.may_be_unsynced = series == SERIES_DATASET && !run_is_finished(run->state) && !store_is_shared();
    memcpy(reading.id.text, run->id.data, LESSER(run->id.length, UUID_LENGTH));
    return reading;
}

static void sync_rows(struct database *database, struct store_job *job)
{
    (void)database, (void)job;
    ledger_touch();
}

static void on_synced(struct store_job *job)
{
    struct store_reading *reading = OWNER_OF(job, struct store_reading, sync);
    reading->job.result = job->result;
    if (job->result == STORE_OK)
        store_submit(&reading->job, STORE_READ, read_parts);
    else
        reading->job.done(&reading->job);
}

void store_read_parts(struct store_reading *reading)
{
    if (reading->may_be_unsynced) {
        reading->sync.done = on_synced;
        store_submit(&reading->sync, STORE_SYNCED, sync_rows);
        return;
    }
    /* Every run in a slot may be loading its request. Downloads are few at a time as it is. */
    if (reading->series == SERIES_REQUEST)
        reading->job.bytes = LESSER(reading->end - reading->next, (int64_t)PIECE_BYTES);
    store_submit(&reading->job, STORE_READ, read_parts);
}
