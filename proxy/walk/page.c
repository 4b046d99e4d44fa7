#include "proxy/walk/page.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/delivery/acted.h"
#include "policy/value/memory.h"
#include "policy/value/uuid.h"
#include "proxy/ask/perusal.h"

/* A page becomes rows in place, so what a run keeps of it as its answer is a copy. */
#define EXCERPT_BYTES (512 * KIB)

struct page {
    struct call_request request;
    const struct paging_settings *paging; /* kept alive by the page's pin */
    struct walk_position position;
    struct uuid key;
    const struct page_events *events;
    void *owner;
    struct arena arena;
    mono_ms started;
    struct deferred starting;
    struct call *call; /* the latest: each redirect leads to another */
    int redirects;

    /* Another thread may be at work for it, and outlast the owner. That touches nothing that is borrowed. */
    struct perusal perusal; /* of the request's body while that is made, and then of the answer's */
    bool freed;

    struct buffer excerpt; /* the start of the answer's body, before it became rows */
    struct buffer rows;
    struct charge charge; /* for those two, beyond what the call is charged */
    struct contents contents;
    struct slice refusal; /* of the request's body */
    bool writes_request;  /* to a file of its own */
    struct page_result result;
};

static void destroy(struct page *page)
{
    if (page->result.rows_file)
        body_on_ready(page->result.rows_file, NULL, NULL);
    body_free(page->result.rows_file);
    if (page->writes_request)
        body_on_ready(page->request.body, NULL, NULL);
    body_free(page->request.body);
    perusal_release(&page->perusal);
    buffer_release(&page->excerpt);
    buffer_release(&page->rows);
    charge_set(&page->charge, 0);
    pin_release(&page->request.pin);
    arena_release(&page->arena);
    free(page);
}

/* NULL, and the page is gone, if its owner has freed it meanwhile. */
static struct page *page_after(struct perusal *perusal)
{
    struct page *page = OWNER_OF(perusal, struct page, perusal);
    if (!page->freed)
        return page;
    destroy(page);
    return NULL;
}

/* ---- Ending ---- */

static void observe_fault(const struct page *page)
{
    const struct call_result *call = &page->result.call;
    const struct observed observed = call_observed(&page->request);
    observe_page_fault(&observed, &(struct report){
                                      .fault = call->fault.code,
                                      .detail = call->fault.detail,
                                      .asks = call->asks,
                                      .ask_count = call->ask_count,
                                      .duration_ms = loop_now() - page->started,
                                  });
}

static void fail(struct page *page, enum fault_code code, struct slice problem)
{
    const struct route *route = page->request.route;
    struct call_result *call = &page->result.call;
    call->ending = CALL_FAULTED;
    call->fault = fault_make(&page->arena, code, "Page %" PRId64 " of \"%s\" %.*s.", page->position.pages + 1,
                             route->function->name.data, SLICE_ARGS(problem));
    call->fault.connection = route->connection->name;
    call->fault.tenant = route->tenant;
    call->fault.attempts = call->progress.attempts;
    call->fault.unsafe = !retry_is_safe(route->policy, route->method);
    if (call->answer) {
        call->fault.upstream_status = call->answer->status;
        call->fault.upstream_body = buffer_slice(&page->excerpt);
        call->may_have_acted = may_have_acted(&(struct outcome){.status = call->answer->status}, ANSWER_LOST);
    }
    observe_fault(page);
}

/* Ends the page, well if `problem` is empty. The page may be gone afterwards. */
static void end(struct page *page, enum fault_code code, struct slice problem)
{
    perusal_release(&page->perusal);
    if (problem.length)
        fail(page, code, problem);
    page->events->ended(page->owner, &page->result);
}

/* ---- Reading the answer ---- */

static size_t stored_bytes(const struct page *page)
{
    return (size_t)page->request.pin.common->limits.stored_bytes;
}

static size_t excerpt_bytes(const struct page *page)
{
    return page->request.kind == CALL_RUN ? EXCERPT_BYTES : FAULT_UPSTREAM_BODY_BYTES;
}

/* Content-Encoding proves little: servers leave it out, and name character sets
 * in it. */
static bool is_gzipped(const struct buffer *body)
{
    return body && gzip_begins(buffer_slice(body));
}

/* Whoever is shown the answer gets it decompressed, for it was not they who asked for gzip. */
static void prepare_perusal(struct page *page, size_t most_bytes, void (*work)(struct perusal *),
                            void (*done)(struct perusal *))
{
    struct call_result *call = &page->result.call;
    page->perusal = (struct perusal){page->charge.account, is_gzipped(call->body), most_bytes, work, done};
    if (page->perusal.gzipped)
        headers_remove(&call->answer->headers, SLICE("Content-Encoding"));
}

static void keep_excerpt(struct perusal *perusal)
{
    struct page *page = OWNER_OF(perusal, struct page, perusal);
    struct call_result *call = &page->result.call;
    buffer_append(&page->excerpt, slice_take(buffer_slice(&perusal->bytes), excerpt_bytes(page)));
    call->body = &page->excerpt;
    call->file = NULL;
    call->truncated |= perusal->bytes.length > excerpt_bytes(page) || perusal->state != GZIP_WHOLE;
}

static struct slice why_unreadable(struct page *page)
{
    enum gzip_state state = page->perusal.state;
    if (page->result.call.truncated || state == GZIP_TOO_LARGE)
        return arena_format(&page->arena, "is larger than limits.storedBytes (%zu): ask for smaller pages",
                            stored_bytes(page));
    if (state != GZIP_WHOLE)
        return state == GZIP_CUT ? SLICE("is gzip that ends too soon") : SLICE("is damaged gzip");
    return (struct slice){0};
}

static void read_contents(struct perusal *perusal)
{
    struct page *page = OWNER_OF(perusal, struct page, perusal);
    page->contents.problem = why_unreadable(page);
    keep_excerpt(perusal);
    if (page->contents.problem.length == 0)
        page->contents = contents_read(page->paging, &perusal->bytes, &page->arena);
}

/* What is wrong with a page in an encoding that was not asked for is that, and not its first byte. */
static struct slice explain(struct page *page, struct slice problem)
{
    struct slice coding = headers_get(&page->result.call.answer->headers, SLICE("Content-Encoding"));
    if (!slice_starts_with(problem, SLICE("is not JSON")) || coding.length == 0 || gzip_is_named(coding))
        return problem;
    return ARENA_JOIN(&page->arena, problem,
                      SLICE("; its Content-Encoding is not the gzip that was asked for"));
}

static void end_overloaded(struct page *page, const char *sentence)
{
    struct slice cause = slice_of(sentence);
    end(page, FAULT_OVERLOADED,
        ARENA_JOIN(&page->arena, SLICE("could not be kept. "), slice_take(cause, cause.length - 1)));
}

static void end_once_written(void *owner)
{
    struct page *page = owner;
    enum body_state state = body_finish(page->result.rows_file);
    if (state == BODY_FAILED)
        end_overloaded(page, body_error(page->result.rows_file));
    else if (state == BODY_READY)
        end(page, FAULT_NONE, (struct slice){0});
}

/* Rows that were made in the answer's own memory are charged for already. */
static void keep_rows(struct page *page)
{
    struct perusal *perusal = &page->perusal;
    struct account *account = page->charge.account;
    page->result.rows = &page->rows;
    if (!perusal_is_in_place(perusal) && !body_may_stay(account, perusal->bytes.length, 0)) {
        page->result.rows_file = perusal_to_file(perusal);
        body_on_ready(page->result.rows_file, end_once_written, page);
        end_once_written(page);
        return;
    }
    page->rows = perusal_take(perusal);
    if (!perusal_is_in_place(perusal))
        charge_set(&page->charge, page->charge.bytes + page->rows.capacity);
    end(page, FAULT_NONE, (struct slice){0});
}

static void take_step(struct perusal *perusal)
{
    struct page *page = page_after(perusal);
    if (!page)
        return;
    charge_set(&page->charge, page->excerpt.capacity);
    if (perusal->unreadable) {
        end_overloaded(page, PERUSAL_UNREADABLE);
        return;
    }
    struct page_result *result = &page->result;
    const struct answer_head *answer = result->call.answer;
    const struct page_head head = {
        .api_target = page->request.api_target,
        .status = call_result_status(&result->call),
        .headers = answer->headers,
        .dropped = answer->dropped,
    };
    result->step = pager_step(page->request.route, &page->position, &head, &page->contents, &page->arena);
    if (result->step.count == 0)
        buffer_truncate(&perusal->bytes, 0);
    if (result->step.problem.length)
        end(page, FAULT_PAGING_FAILED, explain(page, result->step.problem));
    else
        keep_rows(page);
}

static void read_answer(struct page *page)
{
    struct call_result *call = &page->result.call;
    prepare_perusal(page, stored_bytes(page), read_contents, take_step);
    struct body *file = call->file ? call_take_file(page->call) : NULL;
    perusal_start_at_once(&page->perusal, call->body, file);
    body_free(file);
}

static void pass_on_excerpt(struct perusal *perusal)
{
    struct page *page = page_after(perusal);
    if (!page)
        return;
    charge_set(&page->charge, page->excerpt.capacity);
    struct call_result *call = &page->result.call;
    if (call->fault.upstream_body.length)
        call->fault.upstream_body = buffer_slice(&page->excerpt);
    end(page, FAULT_NONE, (struct slice){0});
}

/* The call has ended in a fault, or must wait. */
static void pass_on(struct page *page)
{
    struct call_result *call = &page->result.call;
    if (!is_gzipped(call->body)) {
        end(page, FAULT_NONE, (struct slice){0});
        return;
    }
    prepare_perusal(page, LESSER(excerpt_bytes(page), stored_bytes(page)), keep_excerpt, pass_on_excerpt);
    perusal_start_at_once(&page->perusal, call->body, call->file);
}

/* ---- Asking ---- */

static void call_api(struct page *page);

/* Until a call ends, the result has only what the page has spent. */
static void reset_result(struct page *page)
{
    const struct call_history *history = &page->request.history;
    page->result.call = (struct call_result){
        .progress = history->progress, .asks = history->asks, .ask_count = history->ask_count};
}

/* The next call goes on with this one's attempts, repeats and place in the window. */
static void follow_redirect(struct page *page)
{
    const struct call_result *call = &page->result.call;
    struct slice location = headers_get(&call->answer->headers, SLICE("Location"));
    struct slice problem = pager_redirect(page->request.route, location, page->redirects++,
                                          &page->request.api_target, &page->arena);
    if (problem.length) {
        end(page, FAULT_PAGING_FAILED, problem);
        return;
    }
    page->request.history = call_history(page->call, &page->arena);
    reset_result(page);
    call_free(page->call);
    call_api(page);
}

static void on_ended(void *owner, const struct call_result *result)
{
    struct page *page = owner;
    page->result.call = *result;
    if (result->ending != CALL_ANSWERED)
        pass_on(page);
    else if (page->request.takes_redirects && status_is_redirect(call_result_status(result)))
        follow_redirect(page);
    else
        read_answer(page);
}

static void on_about_to_send(void *owner)
{
    struct page *page = owner;
    if (page->events->about_to_send)
        page->events->about_to_send(page->owner);
    else
        call_proceed(page->call);
}

static void on_sending(void *owner)
{
    struct page *page = owner;
    if (page->events->sending)
        page->events->sending(page->owner);
}

static void on_repeating(void *owner)
{
    struct page *page = owner;
    if (page->events->repeating)
        page->events->repeating(page->owner);
}

static void call_api(struct page *page)
{
    static const struct call_events events = {.ended = on_ended,
                                              .about_to_send = on_about_to_send,
                                              .sending = on_sending,
                                              .repeating = on_repeating};
    page->call = call_start(&page->request, &events, page);
}

static void start_call(struct page *page)
{
    page->request.api_target = pager_api_target(page->request.route, &page->position, &page->arena);
    page->request.page = page->position.pages + 1;
    call_api(page);
}

static void fill_body(struct perusal *perusal)
{
    struct page *page = OWNER_OF(perusal, struct page, perusal);
    page->refusal = pager_fill_body(page->paging, &page->position, &perusal->bytes, &page->arena);
}

static void send_once_written(void *owner)
{
    struct page *page = owner;
    enum body_state state = body_finish(page->request.body);
    if (state == BODY_FAILED) {
        end_overloaded(page, body_error(page->request.body));
    } else if (state == BODY_READY) {
        perusal_release(&page->perusal);
        start_call(page);
    }
}

static void send_filled_body(struct perusal *perusal)
{
    struct page *page = page_after(perusal);
    if (!page)
        return;
    if (perusal->unreadable) {
        end_overloaded(page, PERUSAL_UNREADABLE);
        return;
    }
    if (page->refusal.length) {
        end(page, FAULT_BAD_REQUEST, page->refusal);
        return;
    }
    body_free(page->request.body);
    if (body_may_stay(perusal->account, perusal->bytes.length, 0)) {
        struct buffer bytes = perusal_take(perusal);
        page->request.body = body_from_buffer(perusal->account, &bytes);
    } else {
        page->request.body = perusal_to_file(perusal);
        page->writes_request = true;
        body_on_ready(page->request.body, send_once_written, page);
    }
    send_once_written(page);
}

static void make_body(struct page *page)
{
    struct body *given = page->request.body;
    if (body_length(given) > (int64_t)stored_bytes(page)) {
        end(page, FAULT_TOO_LARGE, SLICE("needs a request body within limits.storedBytes for \"bodyParam\""));
        return;
    }
    struct buffer functions = {0};
    if (body_length(given) == 0)
        buffer_append(&functions, page->request.route->function->body);
    page->perusal = (struct perusal){page->charge.account, .work = fill_body, .done = send_filled_body};
    perusal_start_at_once(&page->perusal, &functions, body_length(given) ? given : NULL);
}

static void begin(struct deferred *deferred)
{
    struct page *page = OWNER_OF(deferred, struct page, starting);
    struct slice problem = pager_check(page->request.route, &page->position, &page->arena);
    if (problem.length)
        end(page, FAULT_PAGING_FAILED, problem);
    else if (page->paging->body_param.data)
        make_body(page);
    else
        start_call(page);
}

struct page *page_start(const struct call_request *walk, const struct walk_position *position,
                        const struct page_events *events, void *owner)
{
    assert(walk->kind != CALL_DIRECT);
    struct page *page = NEW(struct page);
    page->paging = &walk->route->function->paginate;
    page->position = *position;
    page->position.cursor = arena_copy(&page->arena, position->cursor);
    page->position.kept = arena_copy(&page->arena, position->kept);
    page->key = uuid_derive(walk->key, position->pages + 1);
    page->events = events;
    page->owner = owner;
    page->started = loop_now();

    page->request = *walk;
    page->request.pin = pin_retain(walk->pin);
    page->charge.account = pin_account(&walk->pin);
    page->request.body = walk->body ? body_retain(walk->body) : NULL;
    page->request.key = uuid_slice(&page->key);
    page->request.headers = pager_headers(page->paging, &walk->headers, page->request.key,
                                          body_length(walk->body) > 0, &page->arena);
    page->request.takes_redirects = slice_equals(walk->route->method, SLICE("GET"));
    reset_result(page);
    defer(&page->starting, begin);
    return page;
}

void page_free(struct page *page)
{
    if (!page)
        return;
    defer_cancel(&page->starting);
    call_free(page->call);
    page->freed = true;
    if (!page->perusal.at_work)
        destroy(page);
}

struct call *page_call(const struct page *page)
{
    return page->call;
}

const struct page_result *page_refuse_repeat(struct page *page)
{
    fail(page, FAULT_PAGING_FAILED, pager_circle(page->paging));
    return &page->result;
}

bool page_interrupt(struct page *page, struct slice detail)
{
    if (!page->call || page->result.call.answer || page->result.call.ending != CALL_ANSWERED)
        return false;
    call_interrupt(page->call, detail);
    return true;
}
