#include "proxy/share/share.h"

#include "proxy/share/allowance.h"
#include "proxy/share/pause.h"
#include "proxy/store/limits/worker.h"
#include "proxy/store/notices.h"
#include "proxy/store/store.h"

/* The poll behind the notices of pauses. It also keeps an idle replica's figures for windows true. */
#define OVERVIEW_MS SECOND_MS
#define FORGETTING_MS (10 * MINUTE_MS)

static struct {
    bool open;
    struct store_overview overview; /* has a `done` while it is under way */
    bool again;
    struct timer timer;
    struct store_job forgetting;
    struct timer next_forgetting;
} share;

static void on_timer(struct timer *timer)
{
    (void)timer;
    share_refresh();
}

static void on_overview(struct store_job *job)
{
    if (job->result == STORE_OK) {
        uv_update_time(loop_get());
        allowances_show(share.overview.windows);
        shared_pauses_show(share.overview.pauses);
    }
    arena_release(&share.overview.arena);
    job->done = NULL;
    if (share.open)
        timer_start(&share.timer, share.again ? 0 : OVERVIEW_MS, on_timer);
}

void share_refresh(void)
{
    share.again = share.overview.job.done != NULL;
    if (share.again || !share.open)
        return;
    share.overview.job.done = on_overview;
    store_overview(&share.overview);
}

static void on_heard(struct slice notice)
{
    struct slice topic = slice_cut(&notice, ' ');
    bool reconnected = slice_equals(topic, SLICE(NOTICE_RECONNECTED));
    if (slice_equals(topic, SLICE(NOTICE_RECALL)) || reconnected)
        allowances_hear(notice, permit_hear_recall);
    if (slice_equals(topic, SLICE(NOTICE_RELIEF)) || reconnected)
        allowances_hear(notice, permit_hear_relief);
    if (slice_equals(topic, SLICE(NOTICE_PAUSE)) || reconnected)
        share_refresh();
}

static void forget(struct timer *timer)
{
    (void)timer;
    shared_pauses_forget(loop_now());
    store_forget_holdings(&share.forgetting);
}

static void on_forgotten(struct store_job *job)
{
    (void)job;
    if (share.open)
        timer_start(&share.next_forgetting, FORGETTING_MS, forget);
}

bool share_open(struct secret store, void (*attach)(void), struct buffer *error)
{
    if (!store_is_shared())
        return true;
    if (!limits_worker_open(store, on_heard, error))
        return false;
    share.open = true;
    share.forgetting.done = on_forgotten;
    forget(&share.next_forgetting);
    attach();
    share_refresh();
    if (store_status()->healthy)
        limits_worker_finish();
    return true;
}

bool share_is_open(void)
{
    return share.open;
}

void share_close(void)
{
    if (!share.open)
        return;
    share.open = false;
    timer_stop(&share.timer);
    timer_stop(&share.next_forgetting);
    store_settle_all();
    limits_worker_close();
    shared_pauses_forget(NEVER);
}
