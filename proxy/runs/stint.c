#include "proxy/runs/stint.h"

#include <stdlib.h>

#include "policy/delivery/acted.h"
#include "policy/runs/on_end.h"
#include "policy/settings/tenant.h"
#include "policy/value/memory.h"
#include "proxy/call/itinerary.h"
#include "proxy/registry/tenants.h"
#include "proxy/runs/announce.h"
#include "proxy/runs/bulk.h"
#include "proxy/runs/failure.h"
#include "proxy/runs/history.h"
#include "proxy/runs/packing.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/clock.h"
#include "proxy/store/lease.h"
#include "proxy/store/runs/excerpts.h"
#include "proxy/store/runs/parts.h"
#include "proxy/store/runs/sweep.h"
#include "proxy/walk/page.h"

struct stint {
    TAILQ_ENTRY(stint) link;
    struct arena arena;
    struct stored_run run; /* as it was claimed */
    struct slice owner;    /* "crm", or "shop@acme" */
    struct pin pin;
    struct route route;
    struct tenant_waiter tenant_waiter;

    struct call_history history; /* of the call, or of this page */
    struct run_past past;
    struct excerpt_keeper excerpts;
    int64_t earlier_attempts; /* those of earlier pages */
    span_ms key_age_ms;       /* when the stint began */
    enum exposure exposure;
    struct slice bound_to;
    bool safe;         /* to repeat, at the connection that it last asked or is bound to */
    bool ask_is_noted; /* a crash would count the ask that is under way, or the next */

    struct body *body;
    struct store_reading reading;
    struct call *call; /* either of these lasts until the stint ends, because the save borrows from it */
    struct page *page;
    struct store_save save;
    struct bulk bulk; /* while it `waits`, the stint has its outcome and keeps its slot */

    bool in_slot;
    bool owes_slot;     /* it has left its slot, which is not yet free for another */
    mono_ms overdue_at; /* 0 once it is */
    bool unaudited;     /* it fails with a fault that no call has audited */
    bool stuck;
    int jobs; /* that the store has, and that point to the stint */
    char storage[1024];
};

struct note {
    struct store_note stored;
    struct stint *stint;
    struct arena arena;
};

static const struct stint_events *events;
static TAILQ_HEAD(, stint) in_slots = TAILQ_HEAD_INITIALIZER(in_slots);
static TAILQ_HEAD(, stint) ending = TAILQ_HEAD_INITIALIZER(ending); /* the rest */
static int64_t slots_used;
static int64_t overdue_count;      /* they are the first in `in_slots` */
static struct stint *next_overdue; /* the one after them */
static size_t under_way;
static size_t stuck_count;

/* ---- Taking a slot, and leaving it ---- */

static void find_route(struct stint *stint)
{
    const struct stored_run *run = &stint->run;
    stint->route = route_restore(registry_current()->router, run->connection, run->function, run->method,
                                 run->target, &stint->arena);
    /* A notice has no target if it was queued by a replica that lacked its function. */
    if (!run->target.length && stint->route.function && slice_equals(run->on_end, ON_END_OF_NOTICE))
        stint->route.target = stint->route.function->path;
    stint->pin = pin_route(&stint->route);
}

static struct stint *stint_new(const struct stored_run *run)
{
    struct stint *stint = NEW(struct stint);
    arena_init(&stint->arena, stint->storage, sizeof stint->storage);
    stint->run = run_copy(run, &stint->arena);
    stint->owner = tenant_name(run->connection, run->tenant, &stint->arena);
    find_route(stint);
    struct run_history history = history_unpack(run, &stint->arena);
    stint->history = history.call;
    stint->past = history.past;
    stint->earlier_attempts = run->attempts - stint->history.progress.attempts;
    stint->key_age_ms = store_now() - run->first_claimed_at;
    stint->exposure = run->exposure;
    stint->bound_to = run->binding_is_lost ? SLICE(LOST_BINDING) : stint->run.bound_to;
    stint->ask_is_noted = run->asking != EXPOSURE_NONE;

    stint->in_slot = true;
    TAILQ_INSERT_TAIL(&in_slots, stint, link);
    stint->overdue_at = loop_now() + OVERDUE_MS;
    if (!next_overdue)
        next_overdue = stint;
    events->slot_taken(stint->owner);
    slots_used++;
    under_way++;
    return stint;
}

/* NULL while the request is being loaded. */
static struct call *call_of(const struct stint *stint)
{
    return stint->page ? page_call(stint->page) : stint->call;
}

static void cancel_call(struct stint *stint)
{
    tenant_cancel(&stint->tenant_waiter);
    call_free(stint->call);
    if (stint->page)
        page_free(stint->page);
    if (stint->body)
        body_on_ready(stint->body, NULL, NULL);
    body_free(stint->body);
    stint->call = NULL;
    stint->page = NULL;
    stint->body = NULL;
}

static void free_slot(struct stint *stint)
{
    if (!stint->owes_slot)
        return;
    stint->owes_slot = false;
    slots_used--;
    events->slot_freed(stint->owner, !stint->overdue_at);
}

static void leave_slot(struct stint *stint)
{
    if (!stint->in_slot)
        return;
    stint->in_slot = false;
    overdue_count -= !stint->overdue_at;
    if (next_overdue == stint)
        next_overdue = TAILQ_NEXT(stint, link);
    TAILQ_REMOVE(&in_slots, stint, link);
    TAILQ_INSERT_TAIL(&ending, stint, link);
    stint->owes_slot = true;
    if (!store_job_is_heavy(&stint->save.job))
        free_slot(stint);
}

static void set_stuck(struct stint *stint, bool stuck)
{
    stuck_count = stuck_count - stint->stuck + stuck;
    stint->stuck = stuck;
}

static void free_if_over(struct stint *stint)
{
    if (stint->in_slot || stint->jobs)
        return;
    TAILQ_REMOVE(&ending, stint, link);
    cancel_call(stint);
    buffer_release(&stint->reading.bytes);
    pin_release(&stint->pin);
    arena_release(&stint->arena);
    free(stint);
    under_way--;
}

/* One of its jobs is done. False, and the stint may be gone, if it no longer holds a slot. */
static bool job_done(struct stint *stint)
{
    stint->jobs--;
    bool goes_on = stint->in_slot;
    free_if_over(stint);
    return goes_on;
}

/* Ends the stint without saving anything. */
static void drop(struct stint *stint)
{
    bulk_end(&stint->bulk);
    cancel_call(stint);
    leave_slot(stint);
    free_if_over(stint);
}

/* ---- Saving the run's next state, and holding it until the store has it ---- */

static void save_page(struct stint *stint, const struct page_result *result);

static struct standing standing_of(const struct stint *stint, const struct call_history *call, bool ends_page,
                                   enum run_wait wait, struct arena *arena)
{
    int64_t attempts = stint->earlier_attempts + call->progress.attempts;
    struct run_history history = {stint->past, *call};
    if (ends_page)
        history = (struct run_history){.past = history_past(&history, arena)};
    return (struct standing){
        .attempts = attempts,
        .progress = history_pack(&history, &stint->run, attempts, arena),
        .exposure = stint->exposure,
        .bound_to = stint->bound_to,
        .wait = wait,
    };
}

static void tell_saved(struct stint *stint)
{
    const struct store_save *save = &stint->save;
    if (stint->unaudited) {
        struct stored_run failed = stint->run;
        failed.fault = save->fault;
        failed.detail = save->detail;
        failed.progress = save->standing.progress;
        failure_report(&failed);
    }
    events->saved(&stint->run, save);
}

static void on_saved(struct store_job *job)
{
    struct stint *stint = OWNER_OF(job, struct stint, save.job);
    bool was_stuck = stint->stuck;
    set_stuck(stint, job->result != STORE_OK && store_retry(job));
    if (stint->stuck)
        return;
    bulk_end(&stint->bulk);
    free_slot(stint);
    /* A save that seemed to fail may have been committed, in which case nobody has heard of it. */
    if (was_stuck)
        events->unstuck();
    if (job->result == STORE_OK && stint->save.saving == SAVE_REPEATED)
        save_page(stint, page_refuse_repeat(stint->page));
    else if (job->result == STORE_OK && stint->save.saving == SAVE_DONE)
        tell_saved(stint);
    job_done(stint);
}

/* The slot is free before the commit, so that one transaction saves this run and claims the next. But claims
 * pass a heavy save, so that keeps its slot, or answers would pile up faster than the store takes them. */
static void hand_to_store(struct stint *stint)
{
    stint->jobs++;
    store_save(&stint->save);
    leave_slot(stint);
}

static void on_bulk_turn(struct bulk *bulk)
{
    hand_to_store(OWNER_OF(bulk, struct stint, bulk));
}

static void submit(struct stint *stint, struct store_save save)
{
    const struct stored_run *run = &stint->run;
    save.job.done = on_saved;
    save.run = run;
    save.standing = standing_of(stint, &stint->history, save.has_page, save.standing.wait, &stint->arena);
    save.lane =
        lane_name((struct lane){run->connection, run->function, stint->history.progress.counted, run->tenant},
                  &stint->arena);
    stint->save = save;
    stint->bulk = (struct bulk){store_save_bytes(&save), stint->owner, on_bulk_turn};
    if (stint->in_slot && stint->bulk.bytes > (int64_t)BULK_BYTES) {
        bulk_await_turn(&stint->bulk);
        return;
    }
    bulk_note_small(stint->owner);
    hand_to_store(stint);
}

/* Sends nothing more, and puts the run back in the queue. */
static void requeue(struct stint *stint, store_ms due_at)
{
    cancel_call(stint);
    submit(stint, (struct store_save){.state = RUN_QUEUED, .at = due_at});
}

/* For trouble of Postern's own, which is no reason to fail the run or to hold up others. */
static void postpone(struct stint *stint)
{
    requeue(stint, store_now() + SECOND_MS);
}

static void leave_to_others(struct stint *stint)
{
    store_ms due_at = store_now() + SECOND_MS;
    events->left_to_others(due_at);
    requeue(stint, due_at);
}

/* Sends nothing more, and fails the run with a fault that no call has audited. */
static void fail(struct stint *stint, enum fault_code fault, struct slice detail)
{
    cancel_call(stint);
    stint->unaudited = true;
    if (fault == FAULT_OUTCOME_UNKNOWN)
        stint->exposure = EXPOSURE_UNSAFE;
    submit(stint, (struct store_save){.state = RUN_FAILED, .fault = fault, .detail = detail});
}

/* A replica that has the key may yet take the run, but no key mends a broken seal. */
static void leave_unopened(struct stint *stint, enum opening why)
{
    if (why == OPENING_LACKS_KEY)
        leave_to_others(stint);
    else
        fail(stint, FAULT_STORE_UNAVAILABLE,
             SLICE("The stored request does not open: it has been changed, or moved from another run."));
}

static struct saved_answer answer_to_keep(struct stint *stint, const struct call_result *result)
{
    if (!result->answer)
        return (struct saved_answer){0};
    return (struct saved_answer){
        .status = result->answer->status,
        .treated_as = result->treated_as,
        .kept = true,
        .headers =
            pack_answer_headers(result, result->is_away ? result->route : &stint->route, &stint->arena),
        .body = result->body ? buffer_slice(result->body) : (struct slice){0},
        .file = result->file,
    };
}

/* An earlier connection may have acted, though the last, where the call was unsafe, did not. */
static void keep_binding(struct stint *stint, const struct call_result *result)
{
    if (result->binds)
        stint->bound_to = arena_copy(&stint->arena, result->doubted);
    if (result->doubted.length && !slice_equals(result->doubted, result->route->connection->name))
        stint->exposure = GREATER(stint->exposure, EXPOSURE_SAFE);
}

/* Whether what held this run lets the rest of its lane go on, so that it has to get out of their way. */
static bool is_held_alone(const struct stint *stint, const struct call_result *result)
{
    const struct connection_settings *settings =
        settings_connection(registry_current()->settings, stint->owner);
    const struct connection *home = settings ? registry_connection(settings) : NULL;
    const struct connection *soonest = home ? soonest_for_lane(home, stint->run.function) : NULL;
    return result->is_away || (soonest != home && !connection_run_wait(soonest));
}

static void save_call(struct stint *stint, const struct call_result *result)
{
    stint->history = (struct call_history){result->progress, result->asks, result->ask_count};
    if (result->is_away)
        stint->safe = call_is_safe(stint->call);
    stint->exposure = exposure_after(&(struct evidence){
        .earlier = stint->run.exposure,
        .safe = stint->safe,
        .last_may_have_acted = result->may_have_acted,
        .any_may_have_acted = result->leaves_doubt,
    });
    keep_binding(stint, result);
    struct store_save save = {.at = store_now(), .answer = answer_to_keep(stint, result)};
    switch (result->ending) {
    case CALL_ANSWERED:
        save.state = RUN_DONE;
        break;
    case CALL_FAULTED:
        save.state = RUN_FAILED;
        break;
    case CALL_PARKED:
        /* No park may end early, though this clock is rounded down and another process's may be 1 ms on. */
        save.state = result->wait_ms ? RUN_PARKED : RUN_QUEUED;
        save.standing.wait = result->parked_for;
        save.at = time_after(save.at + (result->wait_ms ? 2 : 0), result->wait_ms);
        break;
    case CALL_HELD:
        save.state = RUN_QUEUED;
        if (result->wait_ms && is_held_alone(stint, result)) {
            save.at = time_after(save.at, result->wait_ms);
            break;
        }
        save.at = stint->run.former_due_at;
        events->held(stint->owner, result->wait_ms);
        break;
    }
    save.fault = result->fault.code;
    save.detail = save.fault ? result->fault.detail : (struct slice){0};
    submit(stint, save);
}

/* The next page is a new call, at the back of the queue. Only the last is kept as an answer as well as rows.
 */
static void save_page(struct stint *stint, const struct page_result *result)
{
    if (result->call.ending != CALL_ANSWERED) {
        save_call(stint, &result->call);
        return;
    }
    const struct walk_step *step = &result->step;
    struct saved_answer status_only = {.status = result->call.answer->status,
                                       .treated_as = result->call.treated_as};
    stint->history = (struct call_history){
        {.attempts = result->call.progress.attempts}, result->call.asks, result->call.ask_count};
    stint->exposure = EXPOSURE_NONE;
    submit(stint,
           (struct store_save){
               .state = step->last ? RUN_DONE : RUN_QUEUED,
               .at = store_now(),
               .answer = step->last ? answer_to_keep(stint, &result->call) : status_only,
               .has_page = true,
               .page = {buffer_slice(result->rows), step->count, position_pack(&step->next, &stint->arena),
                        step->digest, step->next_digest, stint->safe, result->rows_file},
           });
}

/* ---- Noting what a crash must know ---- */

/* Any safe ask exposes the run, even one that was refused: the note of the next may not reach the disk. */
static void catch_up(struct stint *stint)
{
    struct call_history history = call_history(call_of(stint), &stint->arena);
    if (stint->safe && history.progress.attempts > stint->history.progress.attempts)
        stint->exposure = EXPOSURE_SAFE;
    stint->history = history;
    /* An ask that was declined must not bind the run, should the process end before the next. */
    struct slice doubted = {0};
    if (!call_knows_doubted(call_of(stint), &doubted))
        return;
    stint->bound_to = arena_copy(&stint->arena, doubted);
    if (!doubted.length)
        stint->exposure = stint->run.exposure;
}

static void on_noted(struct store_job *job)
{
    struct note *note = OWNER_OF(job, struct note, stored.job);
    struct stint *stint = note->stint;
    bool written = job->result == STORE_OK;
    bool refused = written && !note->stored.written;
    bool awaited = note->stored.is_awaited;
    arena_release(&note->arena);
    free(note);
    if (!job_done(stint) || stint->bulk.waits)
        return;
    if (refused)
        drop(stint);
    else if (awaited && !written)
        postpone(stint);
    else if (awaited)
        call_proceed(call_of(stint));
}

static void write_note(struct stint *stint, const struct call_history *history, enum exposure asking,
                       bool is_awaited)
{
    struct note *note = NEW(struct note);
    note->stint = stint;
    note->stored = (struct store_note){
        .job.done = on_noted,
        .run = &stint->run,
        .standing = standing_of(stint, history, false, asking ? WAIT_NONE : WAIT_FOR_REPEAT, &note->arena),
        .asking = asking,
        .is_awaited = is_awaited,
    };
    stint->ask_is_noted = asking != EXPOSURE_NONE;
    stint->jobs++;
    store_note(&note->stored);
}

/* The note binds the run to the connection, if it has several. It counts an unsafe ask and gives it an
 * unknown outcome, which is how a crash would leave it. */
static void on_about_to_send(void *owner)
{
    struct stint *stint = owner;
    catch_up(stint);
    stint->safe = call_is_safe(call_of(stint));
    if (stint->history.connection.length)
        stint->bound_to = stint->history.connection;
    struct call_history history =
        stint->safe ? stint->history : call_history_with_cut_ask(stint->history, wall_now(), &stint->arena);
    write_note(stint, &history, stint->safe ? EXPOSURE_SAFE : EXPOSURE_UNSAFE, true);
}

/* The process may have been frozen since the ask was noted, and another replica have taken the run over. The
 * timer that would say so has not fired yet. And a tethered run's caller may have gone, while its cancel has
 * yet to reach the store. */
static void on_sending(void *owner)
{
    struct stint *stint = owner;
    if (!lease_term())
        requeue(stint, stint->run.former_due_at);
    else if (stint->run.tethered && !waiters_include_caller(stint->run.id))
        postpone(stint);
    else if (!stint->ask_is_noted)
        write_note(stint, &stint->history, EXPOSURE_SAFE, false);
}

static void on_repeating(void *owner)
{
    struct stint *stint = owner;
    catch_up(stint);
    write_note(stint, &stint->history, EXPOSURE_NONE, false);
}

/* ---- Loading the request, and making the call or fetching the page ---- */

static void on_call_ended(void *owner, const struct call_result *result)
{
    save_call(owner, result);
}

static void on_page_ended(void *owner, const struct page_result *result)
{
    save_page(owner, result);
}

static void keep_excerpt(void *owner, int attempt, struct slice text)
{
    const struct stint *stint = owner;
    store_excerpt(&stint->run, (struct excerpt){stint->past.total + attempt, text});
}

/* False if the connection that the run is bound to has left the configuration. */
static bool judge_safety(struct stint *stint)
{
    const struct stored_run *run = &stint->run;
    stint->safe = retry_is_still_safe(stint->route.policy, stint->route.method, stint->key_age_ms);
    if (!run->bound_to.length || slice_equals(run->bound_to, run->connection))
        return true;
    struct binding binding = binding_of(&stint->route, run->bound_to, stint->key_age_ms);
    stint->safe = binding.safe;
    return binding.connection || !binding.holds;
}

static void start(struct stint *stint)
{
    static const struct call_events call_events = {.ended = on_call_ended,
                                                   .about_to_send = on_about_to_send,
                                                   .sending = on_sending,
                                                   .repeating = on_repeating};
    static const struct page_events page_events = {.ended = on_page_ended,
                                                   .about_to_send = on_about_to_send,
                                                   .sending = on_sending,
                                                   .repeating = on_repeating};
    const struct stored_run *run = &stint->run;
    /* A reload may have come while a large body was being loaded. */
    if (!judge_safety(stint)) {
        postpone(stint);
        return;
    }
    stint->excerpts = (struct excerpt_keeper){keep_excerpt, stint, ASK_EXCERPT_BYTES};
    struct headers headers = unpack_headers(run->headers, &stint->arena);
    const struct call_request request = {
        .kind = CALL_RUN,
        .pin = stint->pin,
        .route = &stint->route,
        .id = run->id,
        .key = run->key,
        .headers = headers,
        .body = stint->body,
        .declares_length = run->body_length >= 0,
        .history = stint->history,
        .key_age_ms = stint->key_age_ms,
        .follows_doubt = run->exposure != EXPOSURE_NONE,
        .doubted = run_doubted(run),
        .awaited = run->awaited,
        .excerpts = &stint->excerpts,
        /* Format 1 kept it only among the headers. */
        .trace = {run->traceparent.length ? run->traceparent : traceparent_find(&headers)},
    };
    /* A walk that has begun stays one, or a reload could end it as `done` with only some of its rows. */
    if (stint->route.function && (stint->route.function->paginate.type != PAGING_NONE || run->pages)) {
        struct walk_position position = position_unpack(run->pages, run->items, run->cursor);
        stint->page = page_start(&request, &position, &page_events, stint);
    } else {
        stint->call = call_start(&request, &call_events, stint);
    }
}

/* A large body goes from the store to a temporary file a piece at a time. */
static void load_more(void *owner)
{
    struct stint *stint = owner;
    if (stint->reading.next < stint->reading.end) {
        stint->jobs++;
        store_read_parts(&stint->reading);
        return;
    }
    enum body_state state = body_finish(stint->body);
    if (state == BODY_READY)
        start(stint);
    else if (state == BODY_FAILED)
        postpone(stint);
}

static void on_piece_read(struct store_job *job)
{
    struct stint *stint = OWNER_OF(job, struct stint, reading.job);
    if (!job_done(stint))
        return;
    bool read = job->result == STORE_OK && stint->reading.bytes.length;
    enum body_state state =
        read ? body_append(stint->body, buffer_slice(&stint->reading.bytes)) : BODY_FAILED;
    buffer_release(&stint->reading.bytes);
    if (state == BODY_READY)
        load_more(stint);
    else if (stint->reading.unopened)
        leave_unopened(stint, stint->reading.unopened);
    else if (job->result == STORE_OK && !read)
        leave_unopened(stint, OPENING_BROKEN); /* its body has been taken out */
    else if (state == BODY_FAILED)
        postpone(stint);
}

static void load_request(struct stint *stint)
{
    const struct stored_run *run = &stint->run;
    if (run->body_length > (int64_t)run->body.length) {
        stint->body = body_new(pin_account(&stint->pin), run->body_length);
        body_on_ready(stint->body, load_more, stint);
        stint->reading = reading_of(run, SERIES_REQUEST, run->body_length);
        stint->reading.job.done = on_piece_read;
        load_more(stint);
        return;
    }
    if (run->body.length) {
        struct buffer bytes = {0};
        buffer_append(&bytes, run->body);
        stint->body = body_from_buffer(pin_account(&stint->pin), &bytes);
    }
    start(stint);
}

/* ---- Beginning stints, and cutting them short ---- */

void stints_open(const struct stint_events *to_tell)
{
    events = to_tell;
}

static struct slice why_unsafe(const struct stint *stint)
{
    if (stint->route.policy->idempotent)
        return SLICE("The API may have acted on an earlier ask, and may since have forgotten the run's key "
                     "(idempotentMs).");
    return SLICE("The API may have acted on an earlier ask, and the run is no longer safe to repeat.");
}

/* Any connection of its list may have acted, and none of the others knows its key. */
static bool has_lost_its_binding(const struct stint *stint)
{
    const struct route *route = &stint->route;
    return stint->run.binding_is_lost && route->policy->fallback.count && !stint->run.tenant.length &&
           !retry_may_leave_doubt(route->policy, route->method, stint->safe, stint->key_age_ms);
}

static void begin(struct stint *stint)
{
    const struct stored_run *run = &stint->run;
    /* A reload may have given the connection tenants, or taken them away. */
    if (stint->route.kind != ROUTE_CALL || connection_is_pattern(stint->route.connection))
        requeue(stint, run->former_due_at);
    else if (run_has_expired(&stint->pin.common->runs, run->began_at, store_now()))
        fail(stint, FAULT_RUN_EXPIRED, SLICE(EXPIRED_DETAIL));
    else if (!judge_safety(stint))
        postpone(stint);
    else if (has_lost_its_binding(stint))
        fail(stint, FAULT_OUTCOME_UNKNOWN,
             SLICE("The store was damaged, and lost whether this run was sent to a fallback."));
    else if (run->exposure && !stint->safe)
        fail(stint, FAULT_OUTCOME_UNKNOWN, why_unsafe(stint));
    else
        load_request(stint);
}

/* The run of a tenant that was deleted goes back too, and so stays unsent until it is erased. */
static void begin_for_tenant(struct stint *stint, struct tenant_found found)
{
    if (found.standing == TENANT_READY && stint->route.kind == ROUTE_CALL) {
        pin_tenant(&stint->pin, &stint->route, found.connection);
        begin(stint);
        return;
    }
    events->held(stint->owner, SECOND_MS);
    requeue(stint, stint->run.former_due_at);
}

static void on_tenant_found(struct tenant_waiter *waiter, struct tenant_found found)
{
    struct stint *stint = OWNER_OF(waiter, struct stint, tenant_waiter);
    if (stint->pin.common != registry_current()->common) {
        pin_release(&stint->pin);
        find_route(stint);
    }
    begin_for_tenant(stint, found);
}

static void find_tenant(struct stint *stint)
{
    struct tenant_key key = {stint->run.connection, stint->run.tenant, stint->run.tenant_number};
    struct tenant_found found = tenant_find(key);
    stint->tenant_waiter.done = on_tenant_found;
    if (found.standing == TENANT_AWAITED)
        tenant_await(key, &stint->tenant_waiter);
    else
        begin_for_tenant(stint, found);
}

void stint_begin(const struct stored_run *run, bool may_start)
{
    struct stint *stint = stint_new(run);
    if (run->unopened)
        leave_unopened(stint, run->unopened);
    else if (!run->method.length) /* as a repair of the store leaves it */
        fail(stint, FAULT_STORE_UNAVAILABLE,
             SLICE("The store lost this run's request, so it cannot be sent. It may have been sent before."));
    else if (!may_start)
        requeue(stint, run->former_due_at);
    else if (run->tenant.length)
        find_tenant(stint);
    else
        begin(stint);
}

void stint_give_back(const struct stored_run *run)
{
    struct stint *stint = stint_new(run);
    /* Or the run could be claimed again under the same fence, and then be requeued. */
    set_stuck(stint, true);
    requeue(stint, run->former_due_at);
}

static struct stint *stint_of(int64_t number)
{
    struct stint *stint = NULL;
    TAILQ_FOREACH (stint, &in_slots, link)
        if (stint->run.number == number)
            break;
    return stint;
}

bool stint_waits_for(const struct stored_run *run, enum run_wait *wait)
{
    const struct stint *stint = stint_of(run->number);
    *wait = stint && call_of(stint) ? call_waits_for(call_of(stint)) : WAIT_NONE;
    return stint != NULL;
}

bool stint_let_go(int64_t number)
{
    struct stint *stint = stint_of(number);
    if (stint)
        drop(stint);
    return stint != NULL;
}

void stint_revoke(const struct stored_run *run)
{
    if (!stint_let_go(run->number) && run->former_state == RUN_RUNNING)
        announce_change("revoked");
    announce_ended(run->id);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

/* Returns whether the stint's run is among `numbers`, and marks its place in `met`. */
static bool meet(const struct stint *stint, const int64_t *numbers, size_t count, bool *met)
{
    const int64_t *found =
        count ? bsearch(&stint->run.number, numbers, count, sizeof *numbers, compare_numbers) : NULL;
    if (found)
        met[found - numbers] = true;
    return found != NULL;
}

/* A claim has no stint if the database has forgotten its outcome, as after a failover to a standby that was
 * behind. Our lease would keep that run from everyone for as long as we live. */
void stints_match_claims(const int64_t *numbers, size_t count)
{
    SCOPED(arena_release) struct arena arena = {0};
    bool *met = ARENA_NEW(&arena, bool, count + 1);
    struct stint *next = NULL;
    for (struct stint *stint = TAILQ_FIRST(&in_slots); stint; stint = next) {
        next = TAILQ_NEXT(stint, link);
        if (!meet(stint, numbers, count, met))
            drop(stint);
    }
    TAILQ_FOREACH (next, &ending, link)
        meet(next, numbers, count, met);
    for (size_t i = 0; i < count; i++)
        if (!met[i])
            lease_disown(numbers[i]);
}

/* There may be gigabytes waiting, and little time. What can be fetched again makes way for what cannot. */
static void cut_wait_for_store(struct stint *stint)
{
    bulk_end(&stint->bulk);
    if (!stint->safe) {
        hand_to_store(stint);
        return;
    }
    stint->history = call_history_copy(stint->history, &stint->arena);
    stint->exposure = GREATER(stint->exposure, EXPOSURE_SAFE);
    requeue(stint, stint->run.former_due_at);
}

/* Sends nothing more, and saves where the stint stands. */
static void interrupt(struct stint *stint)
{
    if (stint->bulk.waits) {
        cut_wait_for_store(stint);
        return;
    }
    const struct call *call = call_of(stint);
    if (call)
        catch_up(stint);
    if (call && call_may_have_acted(call))
        fail(stint, FAULT_OUTCOME_UNKNOWN, SLICE(CUT_DETAIL));
    else
        requeue(stint, stint->run.former_due_at);
}

void stints_interrupt(void)
{
    while (!TAILQ_EMPTY(&in_slots))
        interrupt(TAILQ_FIRST(&in_slots));
}

int64_t stints_in_slots(void)
{
    return slots_used;
}

int64_t stints_overdue(mono_ms *next_at)
{
    for (; next_overdue && next_overdue->overdue_at <= loop_now();
         next_overdue = TAILQ_NEXT(next_overdue, link)) {
        next_overdue->overdue_at = 0;
        overdue_count++;
        events->slot_overdue(next_overdue->owner);
    }
    *next_at = next_overdue ? next_overdue->overdue_at : NEVER;
    return overdue_count;
}

size_t stints_under_way(void)
{
    return under_way;
}

bool stints_are_stuck(void)
{
    return stuck_count > 0;
}
