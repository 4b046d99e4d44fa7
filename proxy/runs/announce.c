#include "proxy/runs/announce.h"

#include <inttypes.h>

#include "proxy/io/timer.h"
#include "proxy/runs/backlog.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/notices.h"

enum {
    /* A replica that has slots free takes its own runs within this time, and the others need not be woken. */
    HEAD_START_MS = 10,
    /* Enough to fill another replica's slots. The rest wait their turn, by when many will be empty. */
    LANES_AT_ONCE = 256,
    GAP_MS = 40,
};

static bool started;
static struct timer head_start;
static struct buffer unannounced; /* names of lanes, each followed by a space */

static void tell_of_lanes(struct timer *timer)
{
    struct slice names = buffer_slice(&unannounced);
    for (int told = 0; names.length && told < LANES_AT_ONCE;) {
        struct slice lane = slice_cut(&names, ' ');
        store_ms due_at = backlog_take_unannounced(lane);
        if (due_at == NEVER)
            continue;
        notice_send(NOTICE_DUE, "%" PRId64 " %.*s", due_at, SLICE_ARGS(lane));
        told++;
    }
    if (names.length) {
        buffer_drop(&unannounced, unannounced.length - names.length);
        timer_start(timer, GAP_MS, tell_of_lanes);
    } else {
        buffer_release(&unannounced);
    }
}

void announce_queued(struct slice lane)
{
    if (!started || !backlog_mark_unannounced(lane))
        return;
    buffer_format(&unannounced, "%.*s ", SLICE_ARGS(lane));
    if (!timer_is_running(&head_start))
        timer_start(&head_start, HEAD_START_MS, tell_of_lanes);
}

void announce_ended(struct slice id)
{
    waiters_notify(id);
    notice_send(NOTICE_ENDED, "%.*s", SLICE_ARGS(id));
}

void announce_put_off(struct slice id)
{
    waiters_recheck(id);
    notice_send(NOTICE_PUT_OFF, "%.*s", SLICE_ARGS(id));
}

void announce_change(const char *why)
{
    notice_send(NOTICE_CHANGED, "%s", why);
}

void announce_start(void)
{
    started = true;
}

/* The runs that were under way have gone back to their lanes. */
void announce_stop(void)
{
    started = false;
    timer_stop(&head_start);
    buffer_release(&unannounced);
    announce_change("stopped");
}
