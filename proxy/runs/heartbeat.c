#include "proxy/runs/heartbeat.h"

#include <stdlib.h>

#include "proxy/io/log.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/stint.h"
#include "proxy/runs/upkeep.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/clock.h"
#include "proxy/store/lease.h"
#include "proxy/store/seal/sealers.h"

enum {
    BEATS_PER_LEASE = 10
};

static struct {
    bool started;
    bool beating;
    bool beat_again;
    struct store_renewal renewal;
    struct timer next_beat;
    struct timer lapse; /* runs while we hold the lease */
    mono_ms in_touch_since;
    mono_ms waiters_checked_at;
} heart;

static void on_lapsed(struct timer *timer)
{
    timer_stop(timer);
    log_message(LOG_LEVEL_WARNING, "lease_lost",
                "The lease on the store was not renewed in time, so the runs under way here are given up.");
    heart.in_touch_since = 0;
    stints_interrupt();
}

static void take_renewal(const struct store_renewal *renewal)
{
    stints_match_claims(renewal->claimed, renewal->claimed_count);
    if (timer_is_running(&heart.lapse) && (renewal->was_evicted || !lease_term()))
        on_lapsed(&heart.lapse);
    if (renewal->was_evicted || !lease_term())
        sealers_return();
    timer_start(&heart.lapse, lease_extend(renewal), on_lapsed);
    if (!heart.in_touch_since)
        heart.in_touch_since = since_boot();

    dispatch_soon();
    upkeep_recover();
    if (since_boot() >= heart.waiters_checked_at + renewal->lease_ms / 2) {
        heart.waiters_checked_at = since_boot();
        waiters_recheck_all();
    }
}

static void beat(struct timer *timer);

static void on_renewed(struct store_job *job)
{
    if (job->result != STORE_OK) {
        heart.in_touch_since = 0;
        heart.renewal.evicts = false;
        if (store_retry(job))
            return;
    }
    heart.beating = false;
    if (heart.started) {
        take_renewal(&heart.renewal);
        timer_start(&heart.next_beat, heart.beat_again ? 0 : heart.renewal.lease_ms / BEATS_PER_LEASE, beat);
    }
    free(heart.renewal.claimed);
}

/* When the database has been away, every lease has run out. The others get time to come back with the
 * outcomes that they hold, before their runs are taken for cut. */
static bool may_evict(span_ms lease_ms)
{
    return lease_term() && heart.in_touch_since && since_boot() - heart.in_touch_since >= lease_ms / 4;
}

static void beat(struct timer *timer)
{
    timer_stop(timer);
    span_ms lease_ms = registry_current()->settings->runs.lease_ms;
    heart.beating = true;
    heart.beat_again = false;
    heart.renewal =
        (struct store_renewal){.job.done = on_renewed, .lease_ms = lease_ms, .evicts = may_evict(lease_ms)};
    store_renew(&heart.renewal);
}

void heartbeat_start(void)
{
    heart.started = true;
    beat(&heart.next_beat);
}

void heartbeat_hurry(void)
{
    heart.beat_again = true;
    if (heart.started && !heart.beating)
        beat(&heart.next_beat);
}

void heartbeat_stop(void)
{
    if (!heart.started)
        return;
    heart.started = false;
    timer_stop(&heart.next_beat);
    timer_stop(&heart.lapse);
    lease_give_up();
}
