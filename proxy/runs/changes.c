#include "proxy/runs/changes.h"

#include "proxy/runs/announce.h"
#include "proxy/runs/bulk.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/heartbeat.h"
#include "proxy/runs/stint.h"
#include "proxy/runs/upkeep.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/notices.h"

static void queued(struct slice lane, store_ms began_at, store_ms due_at)
{
    upkeep_unfinished(began_at);
    dispatch_expect(lane, due_at);
    announce_queued(lane);
}

void runs_accepted(struct slice lane, store_ms at)
{
    bulk_note_small(lane_owner(lane));
    queued(lane, at, at);
}

void runs_replayed_one(const struct stored_run *run, store_ms at)
{
    SCOPED(arena_release) struct arena scratch = {0};
    queued(lane_name((struct lane){run->connection, run->function, false, run->tenant}, &scratch), at, at);
}

void runs_replayed(store_ms at)
{
    upkeep_unfinished(at);
    dispatch_survey();
    announce_change("replayed");
}

void runs_cancelled(const struct stored_run *run, store_ms at)
{
    upkeep_finished(at);
    stint_revoke(run);
}

void runs_saved(const struct stored_run *run, const struct store_save *save)
{
    if (run->awaited && save->state == RUN_DONE)
        waiters_offer(run->id, save);
    else if (run->awaited == AWAITED_TO_END && !run_is_finished(save->state) && !save->has_page)
        announce_put_off(run->id);
    if (save->state == RUN_DONE)
        upkeep_finished(save->at);
    if (run_is_finished(save->state))
        announce_ended(run->id);
    else
        queued(save->lane, run->began_at, save->at);
}

static void on_due(struct slice text)
{
    store_ms due_at = 0;
    if (slice_to_number(slice_cut(&text, ' '), &due_at))
        dispatch_expect(text, due_at);
}

static void on_queued(struct slice text)
{
    store_ms due_at = 0;
    if (slice_to_number(slice_cut(&text, ' '), &due_at))
        queued(text, due_at, due_at);
}

static void on_held(struct slice text)
{
    (void)text;
    upkeep_recover();
}

static void on_changed(struct slice text)
{
    heartbeat_hurry();
    if (!slice_equals(text, SLICE("revoked")))
        dispatch_survey();
}

static void on_reconnected(struct slice text)
{
    on_changed(text);
    waiters_recheck_all();
}

void changes_listen(void)
{
    static struct notice_listener listeners[] = {
        {NOTICE_DUE, on_due},
        {NOTICE_QUEUED, on_queued},
        {NOTICE_HELD, on_held},
        {NOTICE_ENDED, waiters_notify},
        {NOTICE_CHANGED, on_changed},
        {NOTICE_RECONNECTED, on_reconnected},
        {NOTICE_PUT_OFF, waiters_recheck},
    };
    for (size_t i = 0; i < COUNT_OF(listeners); i++)
        notice_listen(&listeners[i]);
}
