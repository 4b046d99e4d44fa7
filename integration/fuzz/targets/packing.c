/* Headers, an empty line, and a run's history as the store keeps it. */
#include "proxy/runs/packing.h"

#include "integration/fuzz/example.h"
#include "integration/fuzz/input.h"
#include "proxy/runs/history.h"

static void check_answer(const struct headers *headers, bool knows_key, struct arena *arena)
{
    struct route route = example_route(SLICE("/crm/contacts?page=2"), arena);
    struct call_result result = {.answer = &(struct answer_head){.headers = *headers},
                                 .api_target = route_api_target(&route, arena)};
    struct slice packed = pack_answer_headers(&result, &route, arena);
    assert(knows_key || !holds(packed, SLICE(EXAMPLE_KEY)));

    /* It comes back as a direct caller would have got it. */
    struct headers stored = unpack_answer_headers(packed, SLICE("http://localhost/crm"), arena);
    struct headers direct = *headers;
    headers_remove(&direct, SLICE("Content-Length"));
    route_rewrite_links(&route, result.api_target, SLICE("localhost"), &direct, arena);
    assert(headers_are_sound(&stored) && headers_equal(&stored, &direct));
}

/* Whatever is in the store, reading and saving it once gives a form that then stays as it is. */
static void check_history(struct slice stored, struct arena *arena)
{
    struct stored_run run = {.progress = stored};
    struct run_history history = history_unpack(&run, arena);
    assert(history.call.progress.attempts >= 0 && history.call.progress.retry.repeats >= 0);
    run.progress = history_pack(&history, &run, 0, arena);
    struct run_history again = history_unpack(&run, arena);
    assert(again.call.ask_count == LESSER(history.call.ask_count, 100));
    assert(slice_equals(history_pack(&again, &run, 0, arena), run.progress));
}

void fuzz(struct slice input, struct arena *arena)
{
    bool knows_key = holds(input, SLICE("k3y"));
    struct headers headers = input_sound_headers(&input, arena);
    struct headers again = unpack_headers(pack_headers(&headers, arena), arena);
    assert(headers_equal(&headers, &again));
    check_answer(&headers, knows_key, arena);
    check_history(input, arena);
}
