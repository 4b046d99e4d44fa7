/* GET /_runs/ID/response and GET /_runs/ID/items. */
#include <inttypes.h>

#include "proxy/routes/runs/answer.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/download.h"
#include "proxy/routes/runs/fetch.h"

/* The way to the run's connection, in the form that the caller used. */
static struct slice base_for(struct caller *caller, const struct stored_run *run)
{
    struct slice host = headers_get(&caller->headers, SLICE("Host"));
    if (!slice_starts_with(caller->target, SLICE("/")))
        return ARENA_JOIN(&caller->arena, SLICE("http://"), run->connection);
    struct slice origin = host.length ? ARENA_JOIN(&caller->arena, SLICE("http://"), host) : host;
    if (slice_equals(caller->own_connection, run->connection))
        return origin;
    return ARENA_JOIN(&caller->arena, origin, SLICE("/"), run->connection);
}

static void send_response(struct caller *caller, const struct stored_run *run,
                          const struct stored_answer *answer, bool partial)
{
    if (!answer->kept) {
        refuse_with(caller, FAULT_RUN_CONFLICT, "%s",
                    run->status
                        ? "The walk's last answer was a page before its end, which is kept only as rows."
                        : "The API has not answered this run.");
        return;
    }
    struct headers headers =
        answer_headers_for(caller, answer->headers, run->connection, base_for(caller, run));
    if (!partial && headers_find(&headers, SLICE("Postern-Truncated"))) {
        refuse_with(caller, FAULT_RUN_CONFLICT,
                    "The API answered %d, but only the first %" PRId64
                    " bytes of its body are kept. Add partial=true to get those.",
                    run->status, answer->length);
        return;
    }
    download_body(caller, run->status, headers, answer->body,
                  reading_of(run, answer->series, answer->length));
}

static struct headers items_headers(struct caller *caller, const struct stored_run *run)
{
    struct headers headers = ndjson_headers(&caller->arena);
    headers_add(&headers, &caller->arena, SLICE("Postern-Run-State"), slice_of(run_state_name(run->state)));
    return headers;
}

/* The rows are those that the run had when it was in this state, so `done` never comes with only some. */
static void send_items(struct caller *caller, const struct stored_run *run, int64_t after, int64_t limit)
{
    int64_t first = LESSER(after, run->items);
    struct store_reading rows = reading_of(run, SERIES_DATASET, first + LESSER(limit, run->items - first));
    rows.next = first;
    download_parts(caller, 200, items_headers(caller, run), rows);
}

static void respond(const struct fetch *fetch, const struct store_lookup *lookup)
{
    if (lookup->with_answer)
        send_response(fetch->caller, &lookup->run, &lookup->answer, fetch->partial);
    else if (fetch->partial)
        send_items(fetch->caller, &lookup->run, fetch->after, fetch->limit);
    else
        download_dataset(fetch->caller, items_headers(fetch->caller, &lookup->run), &lookup->run);
}

void runs_route_response(struct caller *caller, struct slice id)
{
    struct fetch fetch = {.caller = caller, .with_answer = true, .respond = respond};
    if (read_flag(caller, "partial", &fetch.partial))
        fetch_run(fetch, id);
}

void runs_route_items(struct caller *caller, struct slice id)
{
    struct fetch fetch = {.caller = caller, .respond = respond, .limit = INT64_MAX};
    if (!read_flag(caller, "partial", &fetch.partial) || !read_number(caller, "after", 0, &fetch.after) ||
        !read_number(caller, "limit", 0, &fetch.limit))
        return;
    fetch.partial |= read_parameter(caller, "after").length || read_parameter(caller, "limit").length;
    fetch_run(fetch, id);
}
