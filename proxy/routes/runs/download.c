#include "proxy/routes/runs/download.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/seats.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/growth.h"

/* The store reads one piece after another, so more at once would only hold more memory. */
static struct seats seats = SEATS(seats, 8);

static struct account audit_account = {.references = 1};

struct download {
    struct caller *caller;
    int status;
    struct headers headers;
    int64_t length; /* or -1 */
    bool begun;
    bool reading;
    struct seat seat; /* from before a piece is read until it has been offered */

    bool of_audit; /* or else of parts */
    struct store_reading parts;
    int64_t piece_next; /* where the piece of those began */
    size_t piece_skipped;
    struct store_audit_reading audit;
    struct arena names; /* of the connection and the tenant */

    struct slice followed; /* the id of a walk that may yet have rows past `parts.end` */
    struct growth *growth;
};

static void download_free(struct download *download)
{
    seat_leave(&download->seat);
    growth_cancel(download->growth);
    buffer_release(&download->parts.bytes);
    buffer_release(&download->audit.lines);
    arena_release(&download->names);
    free(download);
}

static void on_grown(void *owner, const struct store_lookup *lookup);

static void on_seated(struct seat *seat)
{
    struct download *download = OWNER_OF(seat, struct download, seat);
    download->reading = true;
    download->piece_next = download->parts.next;
    download->piece_skipped = download->parts.skipped;
    if (download->of_audit)
        store_read_audit(&download->audit);
    else
        store_read_parts(&download->parts);
}

static void read_piece(void *owner)
{
    struct download *download = owner;
    if (download->seat.seats || download->growth)
        return;
    if (download->followed.length && download->parts.next >= download->parts.end) {
        download->growth = growth_await(download->followed, download->parts.end, on_grown, download);
        return;
    }
    seat_ask(&download->seat, &seats, download->caller->account, on_seated);
}

/* Returns whether the caller has room for more. What memory cannot spare is dropped, and read again. */
static bool offer(struct download *download, struct buffer *piece, bool *last)
{
    struct caller *caller = download->caller;
    if (download->of_audit || budget_spares(caller->account, piece->capacity))
        return caller_stream_give(caller, piece);
    struct slice rest = buffer_slice(piece);
    bool has_room = true;
    while (has_room && rest.length) {
        has_room = caller_stream_write(caller, slice_take(rest, LEAST_PIECE_BYTES));
        rest = slice_skip(rest, LEAST_PIECE_BYTES);
    }
    if (rest.length) {
        download->parts.next = download->piece_next;
        download->parts.skipped = download->piece_skipped + piece->length - rest.length;
        *last = false;
    }
    buffer_release(piece);
    return has_room;
}

/* Each of these returns whether the download goes on. */

static bool send_first(struct download *download, struct buffer *piece, bool last)
{
    if (last && body_may_stay(download->caller->account, piece->length, 0)) {
        caller_reply(download->caller, download->status, &download->headers, piece);
    } else if (!may_hold_memory(download->caller)) {
        return false;
    } else if (piece->length == 0) {
        refuse_with(download->caller, FAULT_RUN_CONFLICT,
                    "The run changed or was deleted while it was being read.");
    } else {
        caller_stream_begin(download->caller, download->status, &download->headers, download->length);
        download->begun = true;
    }
    return download->begun;
}

static bool send_piece(struct download *download, const struct store_job *job, struct buffer *piece,
                       bool last)
{
    struct caller *caller = download->caller;
    if (!caller || (!download->begun && !(may_respond(caller, job) && send_first(download, piece, last))))
        return false;
    if (job->result != STORE_OK || (piece->length == 0 && !last)) {
        caller_stream_abort(caller);
        return false;
    }
    bool has_room = offer(download, piece, &last);
    if (last)
        caller_stream_end(caller);
    else if (has_room)
        read_piece(download);
    return !last;
}

static void take_piece(struct download *download, const struct store_job *job, struct buffer *piece,
                       bool last)
{
    download->reading = false;
    seat_leave(&download->seat);
    if (!send_piece(download, job, piece, last))
        download_free(download);
}

static void on_parts(struct store_job *job)
{
    struct download *download = OWNER_OF(job, struct download, parts.job);
    bool last = download->parts.next >= download->parts.end && !download->followed.length;
    take_piece(download, job, &download->parts.bytes, last);
}

static bool has_ended_short(const struct stored_run *run)
{
    return run_is_finished(run->state) && (run->state != RUN_DONE || run->pages == 0);
}

static void refuse_dataset(struct caller *caller, const struct stored_run *run)
{
    if (run->state == RUN_DONE)
        refuse_with(caller, FAULT_RUN_CONFLICT, "This run is no walk, so it has no rows: get its /response.");
    else
        refuse_with(caller, FAULT_RUN_CONFLICT,
                    "The run is %s, so its dataset is not whole. Add partial=true to get the %" PRId64
                    " rows that it has.",
                    run_state_name(run->state), run->items);
}

static void on_grown(void *owner, const struct store_lookup *lookup)
{
    struct download *download = owner;
    struct caller *caller = download->caller;
    download->growth = NULL;
    if (lookup->job.result == STORE_OK && lookup->found && !has_ended_short(&lookup->run)) {
        download->parts.end = lookup->run.items;
        download->parts.may_be_unsynced &= lookup->run.state != RUN_DONE;
        if (lookup->run.state == RUN_DONE)
            download->followed = (struct slice){0};
        read_piece(download);
        return;
    }
    if (download->begun)
        caller_stream_abort(caller);
    else if (may_respond(caller, &lookup->job))
        lookup->found ? refuse_dataset(caller, &lookup->run) : refuse_unknown_run(caller);
    download_free(download);
}

static void on_records(struct store_job *job)
{
    struct download *download = OWNER_OF(job, struct download, audit.job);
    take_piece(download, job, &download->audit.lines, download->audit.left == 0);
}

static void on_gone(void *owner)
{
    struct download *download = owner;
    download->caller = NULL;
    if (!download->reading)
        download_free(download);
}

static void start(struct download *download)
{
    static const struct caller_events events = {.gone = on_gone, .drained = read_piece};
    caller_wait(download->caller, &events, download);
    read_piece(download);
}

void download_parts(struct caller *caller, int status, struct headers headers, struct store_reading reading)
{
    struct download *download = NEW(struct download);
    int64_t length = reading.series == SERIES_DATASET ? -1 : reading.end;
    *download = (struct download){caller, status, headers, length, .parts = reading};
    download->parts.job.done = on_parts;
    start(download);
}

void download_body(struct caller *caller, int status, struct headers headers, struct slice in_row,
                   struct store_reading reading)
{
    if (reading.end > (int64_t)in_row.length) {
        download_parts(caller, status, headers, reading);
        return;
    }
    struct buffer body = {0};
    buffer_append(&body, in_row);
    caller_reply(caller, status, &headers, &body);
}

void download_dataset(struct caller *caller, struct headers headers, const struct stored_run *run)
{
    if (has_ended_short(run)) {
        refuse_dataset(caller, run);
        return;
    }
    if (run->state != RUN_DONE && !may_hold_memory(caller))
        return;
    struct download *download = NEW(struct download);
    *download =
        (struct download){caller, 200, headers, -1, .parts = reading_of(run, SERIES_DATASET, run->items)};
    download->parts.job.done = on_parts;
    if (run->state != RUN_DONE)
        download->followed = arena_copy(&caller->arena, run->id);
    start(download);
}

void download_audit(struct caller *caller, struct store_audit_reading reading)
{
    struct download *download = NEW(struct download);
    *download = (struct download){caller,          200, ndjson_headers(&caller->arena), -1, .of_audit = true,
                                  .audit = reading};
    caller_charge_to(caller, &audit_account);
    download->audit.connection = arena_copy(&download->names, reading.connection);
    download->audit.tenant = arena_copy(&download->names, reading.tenant);
    download->audit.job.done = on_records;
    start(download);
}

struct headers ndjson_headers(struct arena *arena)
{
    struct headers headers = {0};
    headers_add(&headers, arena, SLICE("Content-Type"), SLICE("application/x-ndjson"));
    return headers;
}
