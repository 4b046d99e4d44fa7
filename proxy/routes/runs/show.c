/* GET /_runs/ID, which may wait for the run's end, and GET /_runs. */
#include <inttypes.h>
#include <stdlib.h>

#include "policy/message/prefer.h"
#include "policy/value/memory.h"
#include "proxy/io/seats.h"
#include "proxy/routes/runs/common.h"
#include "proxy/runs/hindrance.h"
#include "proxy/runs/waiters.h"

enum {
    USUAL_LIMIT = 100,
    LARGEST_LIMIT = 1000
};

struct showing {
    struct store_lookup lookup;
    struct caller *caller;
    struct waiter waiter; /* from before the first look, so that no end is missed */
    struct timer patience;
    bool looking;
    bool look_again;
    bool is_charged; /* to the run's connection, since it has had to wait */
};

static void showing_free(struct showing *showing)
{
    waiter_stop(&showing->waiter);
    timer_stop(&showing->patience);
    arena_release(&showing->lookup.arena);
    free(showing);
}

static void look(struct showing *showing)
{
    showing->look_again = showing->looking;
    if (!showing->looking)
        store_lookup(&showing->lookup);
    showing->looking = true;
}

static void on_looked(struct store_job *job)
{
    struct showing *showing = OWNER_OF(job, struct showing, lookup.job);
    const struct store_lookup *lookup = &showing->lookup;
    showing->looking = false;
    if (!may_respond(showing->caller, job)) {
        showing_free(showing);
    } else if (!is_found_for(showing->caller, lookup)) {
        refuse_unknown_run(showing->caller);
        showing_free(showing);
    } else if (showing->look_again) {
        look(showing);
    } else if (run_is_finished(lookup->run.state) || !showing->waiter.waiting) {
        reply_with_run(showing->caller, 200, &lookup->run);
        showing_free(showing);
    } else if (!showing->is_charged) {
        showing->is_charged = true;
        charge_to_connection(showing->caller, &lookup->run);
        if (!may_hold_memory(showing->caller))
            showing_free(showing);
    }
}

static void on_finished(struct waiter *waiter)
{
    look(OWNER_OF(waiter, struct showing, waiter));
}

static void on_patience_over(struct timer *timer)
{
    struct showing *showing = OWNER_OF(timer, struct showing, patience);
    waiter_stop(&showing->waiter);
    look(showing);
}

static void on_gone(void *owner)
{
    struct showing *showing = owner;
    showing->caller = NULL;
    if (!showing->looking)
        showing_free(showing);
}

void runs_route_show(struct caller *caller, struct slice id)
{
    static const struct caller_events events = {.gone = on_gone};
    struct showing *showing = NEW(struct showing);
    showing->caller = caller;
    showing->lookup.job.done = on_looked;
    showing->lookup.id = arena_copy(&showing->lookup.arena, id);
    span_ms wait = prefer_wait(&caller->headers);
    if (wait) {
        showing->waiter = (struct waiter){.id = showing->lookup.id, .finished = on_finished};
        waiter_start(&showing->waiter);
        timer_start(&showing->patience, wait, on_patience_over);
    }
    caller_wait(caller, &events, showing);
    look(showing);
}

/* A list is whole in memory before anyone can be charged for it, so only a few are made at a time. */
static struct seats list_seats = SEATS(list_seats, 2);
static struct account lists_account = {.references = 1};

struct listing {
    struct store_listing stored;
    struct caller *caller;
    struct seat seat;
    struct arena arena; /* of the filter */
};

static cJSON *listing_to_json(const struct store_listing *stored, struct arena *arena)
{
    const struct run_list *list = &stored->runs;
    cJSON *json = cJSON_CreateObject();
    cJSON *runs = cJSON_AddArrayToObject(json, "runs");
    for (size_t i = 0; i < list->count; i++)
        cJSON_AddItemToArray(runs, run_to_json(&list->items[i], hindrance_of(&list->items[i]).wait));
    if (stored->has_more)
        json_add_text(json, "next", arena_format(arena, "%" PRId64, list->items[list->count - 1].number));
    else
        cJSON_AddNullToObject(json, "next");
    return json;
}

static void listing_free(struct listing *listing)
{
    seat_leave(&listing->seat);
    run_list_release(&listing->stored.runs);
    arena_release(&listing->arena);
    free(listing);
}

static void on_listed(struct store_job *job)
{
    struct listing *listing = OWNER_OF(job, struct listing, stored.job);
    struct caller *caller = listing->caller;
    if (may_respond(caller, job))
        caller_reply_json(caller, 200, NULL, listing_to_json(&listing->stored, &caller->arena));
    listing_free(listing);
}

static void on_seated(struct seat *seat)
{
    struct listing *listing = OWNER_OF(seat, struct listing, seat);
    if (listing->caller && may_hold_memory(listing->caller))
        store_list(&listing->stored);
    else
        listing_free(listing);
}

void runs_route_list(struct caller *caller)
{
    struct run_filter filter = {0};
    int64_t limit = USUAL_LIMIT;
    caller_charge_to(caller, &lists_account);
    if (!read_filter(caller, &filter) || !read_number(caller, "after", 0, &filter.after) ||
        !read_number(caller, "limit", 1, &limit) || !may_hold_memory(caller))
        return;
    struct listing *listing = NEW(struct listing);
    filter.connection = arena_copy(&listing->arena, filter.connection);
    filter.tenant = arena_copy(&listing->arena, filter.tenant);
    filter.key = arena_copy(&listing->arena, read_parameter(caller, "idempotencyKey"));
    filter.order = arena_copy(&listing->arena, read_parameter(caller, "order"));
    listing->stored.job.done = on_listed;
    listing->stored.filter = filter;
    listing->stored.limit = LESSER(limit, LARGEST_LIMIT);
    listing->caller = caller;
    caller_wait(caller, &forget_caller, &listing->caller);
    seat_ask(&listing->seat, &list_seats, &lists_account, on_seated);
}
