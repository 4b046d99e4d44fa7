/* Gives the queue in policy/pace/ a clock, and tells tickets what it decides. */
#include "proxy/ask/limiter.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/share/allowance.h"
#include "proxy/share/pause.h"
#include "proxy/share/share.h"

/* When an ask under way will end cannot be foreseen. */
#define BLIND_GUESS_MS SECOND_MS
/* A slow database is no reason to refuse an ask, and the permit bounds that wait. */
#define GRANT_GLANCE_MS 10

struct limiter {
    struct queue queue;
    enum pause_scope pause_scope;
    struct timer next_chance;
    struct deferred admission;
    struct shared_pace *shared_pace;
    struct shared_pause shared_pause;
};

struct shared_pace {
    struct limiter *limiter;
    struct permit permit;
    struct allowance allowance;
};

static void stop_sharing_pace(struct limiter *limiter)
{
    if (limiter->shared_pace)
        allowance_close(&limiter->shared_pace->allowance);
    free(limiter->shared_pace);
    limiter->shared_pace = NULL;
    limiter->queue.permit = NULL;
}

static void review_permit(struct limiter *limiter)
{
    if (limiter->shared_pace)
        allowance_review(&limiter->shared_pace->allowance);
}

struct limiter *limiter_new(void)
{
    struct limiter *limiter = NEW(struct limiter);
    queue_init(&limiter->queue);
    return limiter;
}

void limiter_free(struct limiter *limiter)
{
    if (!limiter)
        return;
    stop_sharing_pace(limiter);
    shared_pause_close(&limiter->shared_pause);
    queue_release(&limiter->queue);
    timer_stop(&limiter->next_chance);
    defer_cancel(&limiter->admission);
    free(limiter);
}

static void tell(struct deferred *notice)
{
    struct limiter_ticket *ticket = OWNER_OF(notice, struct limiter_ticket, notice);
    bool passed = ticket->place.state != PLACE_NONE;
    if (!passed)
        ticket->limiter = NULL;
    ticket->decided(ticket, passed);
}

static void end_wait(struct limiter_ticket *ticket)
{
    timer_stop(&ticket->patience);
    defer(&ticket->notice, tell);
}

static void on_next_chance(struct timer *timer);

static void admit(struct deferred *admission)
{
    struct limiter *limiter = OWNER_OF(admission, struct limiter, admission);
    mono_ms now = loop_now();
    for (struct place *place; (place = queue_admit(&limiter->queue, now));)
        end_wait(OWNER_OF(place, struct limiter_ticket, place));
    review_permit(limiter);
    mono_ms next = queue_next_chance(&limiter->queue, now);
    if (next == QUEUE_NEVER)
        timer_stop(&limiter->next_chance);
    else
        timer_start(&limiter->next_chance, next - now, on_next_chance);
}

/* At the end of the turn, so that a pause that comes in the same turn as other answers holds back all it can.
 */
static void review(struct limiter *limiter)
{
    if (limiter_statistics(limiter).queued)
        defer(&limiter->admission, admit);
    else
        review_permit(limiter);
}

static void on_next_chance(struct timer *timer)
{
    review(OWNER_OF(timer, struct limiter, next_chance));
}

static void on_refused(struct place *place)
{
    struct limiter_ticket *ticket = OWNER_OF(place, struct limiter_ticket, place);
    span_ms wait_ms = queue_forecast(&ticket->limiter->queue, place->direct, loop_now()) - loop_now();
    ticket->retry_in_ms = wait_ms ? wait_ms : BLIND_GUESS_MS;
    end_wait(ticket);
}

static struct permit_usage usage_of(struct allowance *allowance)
{
    return queue_usage(&OWNER_OF(allowance, struct shared_pace, allowance)->limiter->queue, loop_now());
}

static void on_permit_changed(struct allowance *allowance)
{
    struct limiter *limiter = OWNER_OF(allowance, struct shared_pace, allowance)->limiter;
    if (allowance->permit->frees_at > loop_now())
        queue_refuse_late(&limiter->queue, loop_now(), on_refused);
    admit(&limiter->admission);
}

static void share_pace(struct limiter *limiter, const struct connection_settings *settings)
{
    static const struct allowance_events events = {.usage = usage_of, .changed = on_permit_changed};
    if (!limiter->shared_pace) {
        struct shared_pace *shared = limiter->shared_pace = NEW(struct shared_pace);
        *shared = (struct shared_pace){.limiter = limiter, .permit.kind = ALLOWANCE_PACE};
        allowance_open(&shared->allowance, &shared->permit, connection_limits_name(settings), &events);
        limiter->queue.permit = &shared->permit;
    }
    permit_configure(limiter->queue.permit, settings->pace);
}

static void pause_for(struct limiter *limiter, span_ms ms)
{
    queue_pause(&limiter->queue, loop_now() + LESSER(ms, DAY_MS), loop_now(), on_refused);
    review(limiter);
}

static void on_paused_elsewhere(struct shared_pause *pause, span_ms ms)
{
    pause_for(OWNER_OF(pause, struct limiter, shared_pause), ms);
}

void limiter_configure(struct limiter *limiter, const struct connection_settings *settings)
{
    if (share_is_open() && settings->pace.limit)
        share_pace(limiter, settings);
    else
        stop_sharing_pace(limiter);
    queue_configure(&limiter->queue, settings->max_connections, settings->pace);
    limiter->queue.quota.followed = settings->pace_is_auto;
    limiter->pause_scope = settings->pause_scope;
    if (settings->pause_scope != PAUSE_CONNECTION)
        shared_pause_close(&limiter->shared_pause);
    else if (share_is_open() && !limiter->shared_pause.begun)
        shared_pause_open(&limiter->shared_pause, connection_limits_name(settings), on_paused_elsewhere);
    review(limiter);
}

static void on_patience_over(struct timer *timer)
{
    struct limiter_ticket *ticket = OWNER_OF(timer, struct limiter_ticket, patience);
    admit(&ticket->limiter->admission); /* its turn may have come in this very millisecond */
    if (ticket->place.state != PLACE_WAITING)
        return;
    if (queue_awaits_grant(&ticket->limiter->queue, loop_now())) {
        timer_start(timer, GRANT_GLANCE_MS, on_patience_over);
        return;
    }
    queue_leave(&ticket->limiter->queue, &ticket->place, loop_now());
    on_refused(&ticket->place);
}

enum limiter_entry limiter_enter(struct limiter *limiter, struct limiter_ticket *ticket)
{
    mono_ms now = loop_now();
    span_ms wait_ms = queue_forecast(&limiter->queue, ticket->direct, now) - now;
    if (wait_ms > ticket->patience_ms) {
        ticket->retry_in_ms = wait_ms;
        return LIMITER_REFUSED;
    }
    span_ms patience_ms = LESSER(ticket->patience_ms, QUEUE_NEVER - now - 1);
    ticket->limiter = limiter;
    ticket->place.direct = ticket->direct;
    ticket->place.give_up_at = now + patience_ms;
    review_permit(limiter);
    if (queue_join(&limiter->queue, &ticket->place, now))
        return LIMITER_PASSED;
    timer_start(&ticket->patience, patience_ms, on_patience_over);
    review(limiter);
    return LIMITER_QUEUED;
}

void limiter_sending(struct limiter_ticket *ticket)
{
    if (ticket->limiter)
        queue_sending(&ticket->limiter->queue, &ticket->place, loop_now());
}

static void learn_quota(struct limiter_ticket *ticket, const struct headers *headers)
{
    struct published_quotas quotas;
    quota_fields_read(headers, answer_time(headers, wall_now()), &quotas);
    queue_learn_quota(&ticket->limiter->queue, &ticket->place, quota_tightest(&quotas), loop_now(),
                      on_refused);
}

void limiter_answered(struct limiter_ticket *ticket, const struct headers *headers, span_ms pause_ms)
{
    struct limiter *limiter = ticket->limiter;
    if (!limiter)
        return;
    if (ticket->place.quota_claim.held)
        learn_quota(ticket, headers);
    queue_answered(&limiter->queue, &ticket->place, loop_now());
    review(limiter);
    if (pause_ms <= 0 || limiter->pause_scope != PAUSE_CONNECTION)
        return;
    pause_for(limiter, pause_ms);
    if (limiter->shared_pause.begun)
        shared_pause_begin(&limiter->shared_pause, LESSER(pause_ms, DAY_MS));
}

void limiter_leave(struct limiter_ticket *ticket)
{
    struct limiter *limiter = ticket->limiter;
    if (!limiter)
        return;
    ticket->limiter = NULL;
    timer_stop(&ticket->patience);
    defer_cancel(&ticket->notice);
    queue_leave(&limiter->queue, &ticket->place, loop_now());
    review(limiter);
}

int64_t limiter_room(const struct limiter *limiter)
{
    struct limiter_statistics asks = limiter_statistics(limiter);
    return GREATER(limiter->queue.most_under_way - asks.under_way - asks.queued, 0);
}

span_ms limiter_paused_for(const struct limiter *limiter)
{
    return GREATER(limiter->queue.pause.until - loop_now(), 0);
}

bool limiter_is_at_rest(struct limiter *limiter)
{
    struct queue *queue = &limiter->queue;
    return !limiter_paused_for(limiter) && pace_use(&queue->pace, loop_now()).places == 0 &&
           queue->quota.reset_at <= loop_now();
}

struct limiter_statistics limiter_statistics(const struct limiter *limiter)
{
    return (struct limiter_statistics){limiter->queue.under_way,
                                       limiter->queue.direct.count + limiter->queue.runs.count};
}
