#include "proxy/runs/heartbeat.h"

#include <stdlib.h>

#include "proxy/io/log.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/stint.h"
#include "proxy/runs/upkeep.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/clock.h"
#include "proxy/store/clutter.h"
#include "proxy/store/lease.h"
#include "proxy/store/seal/sealers.h"
#include "proxy/store/store.h"

enum {
    BEATS_PER_LEASE = 10,
    RETRY_MS = 250,
    FAILURES_WORTH_SAYING = 8,
    LOOKING_PARTS = 200 /* see clutter_gap(); a look around makes about five scans */
};

static struct {
    bool started;
    struct store_renewal renewal;
    struct timer next_beat;
    struct timer lapse; /* runs while we hold the lease */
    mono_ms in_touch_since;
    mono_ms lost_since;
    int failures_alone; /* of renewals in a row, while the store worked */
} heart;

/* After each beat it looks for what no notice may have told of. */
static struct {
    bool looking;
    bool look_again;
    struct store_roll_call roll_call;
    mono_ms looked_at;
    mono_ms failing_since;
    mono_ms waiters_checked_at;
} lookout;

static span_ms lease_ms(void)
{
    return registry_current()->settings->runs.lease_ms;
}

/* ---- Looking around ---- */

static void look_around(void);

static void take_roll_call(const struct store_roll_call *roll_call)
{
    stints_match_claims(roll_call->claimed, roll_call->count);
    upkeep_recover();
    if (since_boot() >= lookout.waiters_checked_at + lease_ms() / 2) {
        lookout.waiters_checked_at = since_boot();
        waiters_recheck_all();
    }
}

static void on_roll_called(struct store_job *job)
{
    if (job->result != STORE_OK && !lookout.failing_since)
        lookout.failing_since = since_boot();
    if (job->result != STORE_OK && store_retry(job))
        return;
    lookout.looking = false;
    lookout.failing_since = 0;
    if (heart.started)
        take_roll_call(&lookout.roll_call);
    free(lookout.roll_call.claimed);
    if (lookout.look_again)
        look_around();
}

static void look_around(void)
{
    lookout.look_again = lookout.looking;
    if (lookout.looking || !heart.started)
        return;
    lookout.looking = true;
    lookout.looked_at = since_boot();
    lookout.roll_call = (struct store_roll_call){.job.done = on_roll_called};
    store_call_roll(&lookout.roll_call);
}

/* ---- Beating ---- */

static void on_lapsed(struct timer *timer)
{
    timer_stop(timer);
    log_message(LOG_LEVEL_WARNING, "lease_lost",
                "The lease on the store was not renewed in time, so the runs under way here are given up.");
    heart.in_touch_since = 0;
    heart.lost_since = loop_now();
    stints_interrupt();
}

static void take_renewal(const struct store_renewal *renewal)
{
    if (timer_is_running(&heart.lapse) && (renewal->was_evicted || !lease_term()))
        on_lapsed(&heart.lapse);
    if (renewal->was_evicted || !lease_term())
        sealers_return();
    timer_start(&heart.lapse, lease_extend(renewal), on_lapsed);
    if (!heart.in_touch_since)
        heart.in_touch_since = since_boot();
    heart.failures_alone = 0;
    heart.lost_since = 0;
    dispatch_soon();
}

static void take_failure(void)
{
    heart.in_touch_since = 0;
    if (!store_status()->healthy || ++heart.failures_alone != FAILURES_WORTH_SAYING)
        return;
    if (!heart.lost_since)
        heart.lost_since = loop_now();
    log_message(LOG_LEVEL_ERROR, "lease_failed",
                "The lease needs a connection of its own to the store, and no run starts without it: %s.",
                lease_error());
}

static void beat(struct timer *timer);

static void on_renewed(struct store_job *job)
{
    struct store_renewal *renewal = &heart.renewal;
    if (!heart.started)
        return;
    bool renewed = job->result == STORE_OK;
    if (renewed)
        take_renewal(renewal);
    else
        take_failure();
    if (renewal->has_evicted || since_boot() >= lookout.looked_at + clutter_gap(LOOKING_PARTS))
        look_around();
    *renewal = (struct store_renewal){.was_evicted = !renewed && renewal->was_evicted};
    timer_start(&heart.next_beat, renewed ? lease_ms() / BEATS_PER_LEASE : RETRY_MS, beat);
}

/* When the database has been away, every lease has run out. The others get time to come back with the
 * outcomes that they hold, before their runs are taken for cut. */
static bool may_evict(void)
{
    return lease_term() && heart.in_touch_since && since_boot() - heart.in_touch_since >= lease_ms() / 4;
}

static void beat(struct timer *timer)
{
    /* A replica that can renew its lease, and do nothing else, must not keep its runs for ever. */
    if (lookout.failing_since && since_boot() > lookout.failing_since + lease_ms()) {
        timer_start(timer, RETRY_MS, beat);
        return;
    }
    timer_stop(timer);
    heart.renewal.job.done = on_renewed;
    heart.renewal.lease_ms = lease_ms();
    heart.renewal.evicts = may_evict();
    store_renew(&heart.renewal);
}

void heartbeat_start(void)
{
    heart.started = true;
    lease_open(registry_current()->settings->store, lease_ms());
    beat(&heart.next_beat);
}

void heartbeat_hurry(void)
{
    look_around();
}

void heartbeat_stop(void)
{
    if (!heart.started)
        return;
    heart.started = false;
    timer_stop(&heart.next_beat);
    timer_stop(&heart.lapse);
    lease_end();
}

mono_ms heartbeat_lost_since(void)
{
    return heart.lost_since;
}
