#include "proxy/runs/dispatch.h"

#include "proxy/io/timer.h"
#include "proxy/runs/backlog.h"
#include "proxy/runs/stint.h"
#include "proxy/store/clock.h"
#include "proxy/store/lease.h"

static struct {
    bool stopped;
    bool draining;
    struct deferred soon;
    struct timer next_overdue;

    bool claiming;    /* one claim at a time, which is as large as the free slots allow */
    bool is_outdated; /* draining has begun since it was made */
    struct store_claim claim;
    int64_t term;            /* of the lease under which it was made */
    struct backlog *granted; /* the list of those that it is for */
    struct arena orders;

    bool surveying;
    bool survey_again;
    bool surveys_all;
    bool has_surveyed;
    struct buffer surveyed_to; /* the last lane that was seen; empty to begin with the first */
    struct store_survey survey;
} dispatcher;

static bool may_start(void)
{
    return !dispatcher.stopped && !stints_are_stuck() && lease_term();
}

enum run_wait dispatch_waits_for(void)
{
    if (dispatcher.stopped || dispatcher.draining)
        return WAIT_FOR_RESTART;
    /* A run can be accepted a moment before the first lease arrives, and nothing is wrong with the store. */
    return may_start() || lease_is_pending() ? WAIT_NONE : WAIT_FOR_STORE;
}

static void on_claimed(struct store_job *job)
{
    struct store_claim *claim = &dispatcher.claim;
    if (job->result == STORE_FAILED && store_retry(job))
        return;
    for (size_t i = 0; job->result == STORE_IN_DOUBT && i < claim->runs.count; i++)
        stint_give_back(&claim->runs.items[i]);
    for (size_t i = 0; job->result == STORE_OK && i < claim->order_count; i++)
        for (size_t j = 0; j < claim->orders[i].lane_count; j++)
            backlog_correct(claim->orders[i].lanes[j], claim->orders[i].due_after[j]);
    for (size_t i = 0; job->result == STORE_OK && i < claim->runs.count; i++)
        stint_begin(&claim->runs.items[i],
                    may_start() && lease_term() == dispatcher.term && !dispatcher.is_outdated);
    backlogs_end_grants(dispatcher.granted);
    run_list_release(&claim->runs);
    arena_release(&dispatcher.orders);
    dispatcher.claiming = false;
    dispatch_soon();
}

static bool starts_keys(const struct claim_order *order)
{
    for (size_t i = 0; i < order->lane_count; i++) {
        struct lane lane = lane_named(order->lanes[i].lane);
        const struct policy *policy =
            settings_policy(registry_current()->settings, lane.connection, lane.function);
        if (policy->idempotent && policy->idempotent_ms != INT64_MAX)
            return true;
    }
    return false;
}

static void claim_for(struct backlog *granted, size_t count, store_ms now)
{
    struct claim_order *orders = ARENA_NEW(&dispatcher.orders, struct claim_order, count);
    dispatcher.claiming = true;
    dispatcher.term = lease_term();
    dispatcher.is_outdated = false;
    dispatcher.granted = granted;
    dispatcher.claim =
        (struct store_claim){.job.done = on_claimed, .orders = orders, .order_count = count, .now = now};
    for (const struct backlog *backlog = granted; backlog;
         backlog = backlog_next_granted(backlog), orders++) {
        *orders = backlog_order(backlog, &dispatcher.orders);
        dispatcher.claim.starts_keys |= starts_keys(orders);
    }
    store_claim(&dispatcher.claim);
}

static void on_next_overdue(struct timer *timer)
{
    (void)timer;
    dispatch_soon();
}

static void dispatch(struct deferred *deferred)
{
    (void)deferred;
    if (dispatcher.claiming || !may_start() || store_is_busy(dispatch_soon))
        return;
    store_ms now = store_now();
    mono_ms next_overdue_at = NEVER;
    int64_t overdue = stints_overdue(&next_overdue_at);
    size_t count = 0;
    struct backlog *granted = backlogs_grant(overdue, now, &count);
    if (granted)
        claim_for(granted, count, now);
    else if (next_overdue_at != NEVER && backlogs_are_shut_out())
        timer_start(&dispatcher.next_overdue, next_overdue_at - loop_now(), on_next_overdue);
}

void dispatch_soon(void)
{
    if (!dispatcher.stopped)
        defer(&dispatcher.soon, dispatch);
}

void dispatch_expect(struct slice lane, store_ms due_at)
{
    backlog_expect(lane, due_at);
    dispatch_soon();
}

static void on_surveyed(struct store_job *job);

static void survey_next_lanes(void)
{
    dispatcher.surveying = true;
    dispatcher.survey.job.done = on_surveyed;
    dispatcher.survey.after =
        dispatcher.surveyed_to.length ? buffer_slice(&dispatcher.surveyed_to) : SLICE("");
    store_survey(&dispatcher.survey);
}

static void on_surveyed(struct store_job *job)
{
    struct store_survey *survey = &dispatcher.survey;
    if (job->result != STORE_OK && store_retry(job))
        return;
    for (size_t i = 0; i < survey->count; i++)
        dispatch_expect(survey->heads[i].lane, survey->heads[i].due_at);
    buffer_release(&dispatcher.surveyed_to);
    if (survey->count == SURVEYED_LANES && !dispatcher.stopped)
        buffer_append(&dispatcher.surveyed_to, survey->heads[survey->count - 1].lane);
    store_survey_release(survey);
    dispatcher.surveys_all &= dispatcher.surveyed_to.length > 0;
    dispatcher.surveying = false;
    if (dispatcher.surveys_all)
        survey_next_lanes();
    else if (dispatcher.survey_again)
        dispatch_survey();
}

void dispatch_survey(void)
{
    dispatcher.survey_again = dispatcher.surveying;
    if (dispatcher.surveying)
        return;
    dispatcher.surveys_all = dispatcher.has_surveyed = true;
    buffer_release(&dispatcher.surveyed_to);
    survey_next_lanes();
}

void dispatch_survey_some(void)
{
    if (!dispatcher.has_surveyed)
        dispatch_survey();
    else if (!dispatcher.surveying)
        survey_next_lanes();
}

void dispatch_drain(void)
{
    dispatcher.draining = dispatcher.is_outdated = true;
    backlogs_drain();
}

void dispatch_stop(void)
{
    dispatcher.stopped = true;
    defer_cancel(&dispatcher.soon);
    timer_stop(&dispatcher.next_overdue);
}
