#include "proxy/routes/walk.h"

#include "policy/paging/seen.h"
#include "proxy/routes/request.h"
#include "proxy/walk/page.h"

/* Lives in the caller's arena. It holds one page that the caller is taking and, if memory can spare that, the
 * next. */
struct walk {
    struct caller *caller;
    struct page *page;
    const struct page_result *waiting; /* the page's, until the caller has room for it */
    const struct page_result *passed;  /* the page's, once its rows are on their way */
    struct body_reader *rows;          /* of the last that was passed, while some are still in its file */
    struct seen seen;
    size_t page_bytes;
    bool streaming;
    bool caller_is_full;
    LIST_ENTRY(walk) link;
};

static LIST_HEAD(, walk) all = LIST_HEAD_INITIALIZER(all);

static void on_page(void *owner, const struct page_result *result);

static void finish(void *owner)
{
    struct walk *walk = owner;
    LIST_REMOVE(walk, link);
    body_reader_free(walk->rows);
    page_free(walk->page);
    seen_release(&walk->seen);
}

/* Once rows have gone out there is no place for a fault, and a walk that just stopped would look complete. */
static void fail(struct walk *walk, const struct fault *fault)
{
    if (walk->streaming)
        caller_stream_abort(walk->caller);
    else
        caller_refuse(walk->caller, fault);
    finish(walk);
}

/* `position` may lie in the page that this one replaces. */
static void fetch(struct walk *walk, const struct walk_position *position)
{
    static const struct page_events events = {.ended = on_page};
    struct call_request request = request_of_caller(walk->caller, CALL_PAGE);
    struct page *previous = walk->page;
    walk->page = page_start(&request, position, &events, walk);
    page_free(previous);
}

static void begin_stream(struct walk *walk, const struct page_result *first)
{
    struct header type = {SLICE("Content-Type"), SLICE("application/x-ndjson")};
    walk->caller->attempts = first->call.progress.attempts;
    walk->streaming = true;
    caller_stream_begin(walk->caller, 200, &(struct headers){.items = &type, .count = 1}, -1);
}

/* False if the walk is over. */
static bool send_rows(struct walk *walk)
{
    while (walk->rows && !walk->caller_is_full) {
        struct slice piece;
        ssize_t count = body_borrow(walk->rows, SIZE_MAX, &piece);
        if (count == BODY_READ_LATER)
            break;
        if (count == BODY_READ_FAILED) {
            caller_stream_abort(walk->caller);
            finish(walk);
            return false;
        }
        if (count == 0) {
            body_reader_free(walk->rows);
            walk->rows = NULL;
        } else {
            walk->caller_is_full = !caller_stream_write(walk->caller, piece);
        }
    }
    if (walk->rows)
        body_reader_rest(walk->rows);
    return true;
}

static bool is_sending(const struct walk *walk)
{
    return walk->rows || walk->caller_is_full;
}

static void go_on(void *owner);

static void pass_on(struct walk *walk)
{
    const struct page_result *result = walk->passed = walk->waiting;
    walk->waiting = NULL;
    if (!walk->streaming)
        begin_stream(walk, result);
    walk->page_bytes = result->rows->length + (size_t)body_length(result->rows_file);
    if (!result->rows_file)
        walk->caller_is_full = !caller_stream_give(walk->caller, result->rows);
    else if (!slice_equals(walk->caller->method, SLICE("HEAD")))
        walk->rows = body_reader_new(result->rows_file, go_on, walk);
}

static void follow_page(struct walk *walk)
{
    struct caller *caller = walk->caller;
    const struct walk_step *step = &walk->passed->step;
    if (step->last || slice_equals(caller->method, SLICE("HEAD"))) {
        if (walk->rows)
            return;
        caller_stream_end(caller);
        finish(walk);
    } else if (!is_sending(walk) || budget_spares(caller->account, walk->page_bytes)) {
        walk->passed = NULL;
        fetch(walk, &step->next);
    }
}

static void go_on(void *owner)
{
    struct walk *walk = owner;
    if (!send_rows(walk))
        return;
    if (walk->waiting && !is_sending(walk))
        pass_on(walk);
    if (send_rows(walk) && walk->passed)
        follow_page(walk);
}

static void on_page(void *owner, const struct page_result *result)
{
    struct walk *walk = owner;
    if (result->call.ending == CALL_ANSWERED && seen_has(&walk->seen, result->step.next_digest))
        result = page_refuse_repeat(walk->page);
    if (result->call.ending != CALL_ANSWERED) {
        fail(walk, &result->call.fault);
        return;
    }
    seen_add(&walk->seen, result->step.digest);
    walk->waiting = result;
    go_on(walk);
}

static void on_drained(void *owner)
{
    struct walk *walk = owner;
    walk->caller_is_full = false;
    go_on(walk);
}

void walk_route_handle(struct caller *caller)
{
    static const struct caller_events events = {.gone = finish, .drained = on_drained};
    struct walk *walk = ARENA_NEW(&caller->arena, struct walk, 1);
    walk->caller = caller;
    LIST_INSERT_HEAD(&all, walk, link);
    fetch(walk, &(struct walk_position){0});
    caller_wait(caller, &events, walk);
}

void walk_route_stop_all(struct slice detail)
{
    while (!LIST_EMPTY(&all)) {
        struct walk *walk = LIST_FIRST(&all);
        if (!page_interrupt(walk->page, detail))
            fail(walk, &(struct fault){.code = FAULT_OVERLOADED, .detail = detail});
    }
}
