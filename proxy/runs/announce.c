#include "proxy/runs/announce.h"

#include <inttypes.h>

#include "proxy/io/timer.h"
#include "proxy/runs/backlog.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/notices.h"

/* A replica that has slots free takes its own runs within this time, and the others need not be woken. */
enum {
    HEAD_START_MS = 10
};

static bool started;
static struct timer head_start;
static struct buffer unannounced; /* names of connections, each followed by a space */

static void tell_of_lanes(struct timer *timer)
{
    (void)timer;
    for (struct slice names = buffer_slice(&unannounced); names.length;) {
        struct backlog *backlog = backlog_find(slice_cut(&names, ' '));
        if (!backlog)
            continue;
        backlog->unannounced = false;
        MAP_FOREACH (lane, &backlog->lanes, struct backlog_lane, entry)
            if (lane->head.due_at != NEVER)
                notice_send(NOTICE_DUE, "%" PRId64 " %.*s", lane->head.due_at, SLICE_ARGS(lane->head.lane));
    }
    buffer_release(&unannounced);
}

void announce_queued(struct slice lane)
{
    struct backlog *backlog = started ? backlog_find(lane_named(lane).connection) : NULL;
    if (!backlog || backlog->unannounced)
        return;
    backlog->unannounced = true;
    buffer_format(&unannounced, "%.*s ", SLICE_ARGS(buffer_slice(&backlog->connection)));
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
