#include "proxy/runs/upkeep.h"

#include "proxy/observe/audit.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/failure.h"
#include "proxy/runs/stint.h"
#include "proxy/store/clock.h"
#include "proxy/store/clutter.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/runs/sweep.h"

/* A steady stream of runs comes due in a steady stream too. This gathers it into fewer transactions. */
enum {
    SWEEP_GAP_MS = 50,
    SWEEPING_PARTS = 100 /* see clutter_gap() */
};

static struct {
    bool stopped;
    bool sweeping;
    bool recover_next;
    bool all_told;
    struct store_sweep sweep;
    struct oldest oldest;
    struct timer timer;
} upkeep;

static const struct runs_settings *settings(void)
{
    return &registry_current()->settings->runs;
}

static void sweep(bool recover);

static void on_timer(struct timer *timer)
{
    (void)timer;
    if (sweep_due_at(settings(), upkeep.oldest) <= store_now())
        sweep(false);
    else
        upkeep_reschedule();
}

void upkeep_reschedule(void)
{
    if (upkeep.stopped || upkeep.sweeping)
        return;
    store_ms due_at = sweep_due_at(settings(), upkeep.oldest);
    span_ms wait = store_wait_for(due_at);
    if (due_at != NEVER)
        timer_start(&upkeep.timer, GREATER(wait, SWEEP_GAP_MS + clutter_gap(SWEEPING_PARTS)), on_timer);
}

static void lower(store_ms *oldest, store_ms time)
{
    if (time >= *oldest)
        return;
    *oldest = time;
    upkeep_reschedule();
}

void upkeep_unfinished(store_ms began_at)
{
    lower(&upkeep.oldest.unfinished, began_at);
}

void upkeep_finished(store_ms ended_at)
{
    lower(&upkeep.oldest.finished, ended_at);
}

static void keep_record(struct audit_subject subject, wall_ms at, struct slice line)
{
    store_audit(subject, at, line, audit_most_bytes(settings()));
    lower(&upkeep.oldest.audit, store_from_wall(at));
}

static void take_results(const struct store_sweep *done)
{
    for (size_t i = 0; i < done->failed.count; i++) {
        const struct stored_run *run = &done->failed.items[i];
        failure_report(run);
        stint_revoke(run);
    }
    for (size_t i = 0; i < done->cancelled.count; i++)
        stint_revoke(&done->cancelled.items[i]);
    upkeep.all_told = !done->more_to_tell;
    upkeep_unfinished(done->oldest.unfinished);
    upkeep_finished(done->oldest.finished);
    lower(&upkeep.oldest.audit, done->oldest.audit);
    if (done->requeued)
        dispatch_survey();
    else if (done->recover)
        dispatch_survey_some();
}

/* Their lines stand still until the next sweep, which therefore follows at once. */
static void let_go(struct run_list *held)
{
    for (size_t i = 0; i < held->count; i++)
        stint_let_go(held->items[i].number);
    upkeep.recover_next |= held->count > 0;
    run_list_release(held);
}

static void on_swept(struct store_job *job)
{
    let_go(&upkeep.sweep.held);
    if (job->result != STORE_OK && store_retry(job))
        return;
    if (job->result == STORE_OK)
        take_results(&upkeep.sweep);
    store_sweep_release(&upkeep.sweep);
    upkeep.sweeping = false;
    if ((upkeep.sweep.more || upkeep.recover_next) && !upkeep.stopped)
        sweep(upkeep.recover_next);
    else
        upkeep_reschedule();
}

static void sweep(bool recover)
{
    timer_stop(&upkeep.timer);
    upkeep.sweeping = true;
    upkeep.recover_next = false;
    upkeep.oldest = (struct oldest){NEVER, NEVER, NEVER};
    upkeep.sweep = (struct store_sweep){
        .job.done = on_swept, .settings = *settings(), .recover = recover, .tells = !upkeep.all_told};
    store_sweep(&upkeep.sweep);
}

void upkeep_recover(void)
{
    if (upkeep.sweeping)
        upkeep.recover_next = true;
    else if (!upkeep.stopped)
        sweep(true);
}

void upkeep_start(void)
{
    audit_set_sink(keep_record);
    sweep(true);
}

void upkeep_stop(void)
{
    upkeep.stopped = true;
    timer_stop(&upkeep.timer);
}
