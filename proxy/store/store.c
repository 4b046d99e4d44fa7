#include "proxy/store/store.h"

#include <stdio.h>

#include "policy/settings/location.h"
#include "proxy/io/log.h"
#include "proxy/io/timer.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/opening.h"
#include "proxy/store/engine/postgres/dial.h"
#include "proxy/store/engine/worker.h"
#include "proxy/store/format/schema.h"
#include "proxy/store/notices.h"
#include "proxy/store/opener.h"

enum {
    RETRY_MS = 250,
    /* How long the start waits for a server that may be silent, and for a folder that may be large. */
    SERVER_PATIENCE_MS = 3000,
    FOLDER_PATIENCE_MS = 10000
};

static struct {
    bool open;
    bool shared;
    void (*opened)(void);
    bool starting;
    bool refused; /* while it was starting */
    bool said_failed;
    struct store_outage outage;
    struct store_jobs turned_away; /* while there is no worker */
    struct deferred failing;

    struct worker worker;
    struct store_jobs retrying;
    struct timer retry_timer;
    struct store_job trial; /* has a `done` while it is under way */
    struct timer trial_timer;
    bool closing;
} store;

static void fail_turned_away(struct deferred *deferred)
{
    defer_cancel(deferred);
    struct store_jobs jobs = STAILQ_HEAD_INITIALIZER(jobs);
    STAILQ_CONCAT(&jobs, &store.turned_away);
    for (struct store_job *job; (job = STAILQ_FIRST(&jobs));) {
        STAILQ_REMOVE_HEAD(&jobs, link);
        job->result = STORE_FAILED;
        job->done(job);
    }
}

void store_submit(struct store_job *job, enum store_access access,
                  void (*work)(struct database *database, struct store_job *job))
{
    job->access = access;
    job->work = work;
    if (store.worker.database) {
        worker_submit(&store.worker, job);
        return;
    }
    STAILQ_INSERT_TAIL(&store.turned_away, job, link);
    defer(&store.failing, fail_turned_away);
}

bool store_is_busy(void (*when_free)(void))
{
    return worker_is_busy(&store.worker, when_free);
}

static void submit_retries(struct timer *timer)
{
    timer_stop(timer);
    for (struct store_job *job; (job = STAILQ_FIRST(&store.retrying));) {
        STAILQ_REMOVE_HEAD(&store.retrying, link);
        store_submit(job, job->access, job->work);
    }
}

bool store_retry(struct store_job *job)
{
    if (store.closing)
        return false;
    STAILQ_INSERT_TAIL(&store.retrying, job, link);
    if (!timer_is_running(&store.retry_timer))
        timer_start(&store.retry_timer, RETRY_MS, submit_retries);
    return true;
}

static void write_ledger(struct database *database, struct store_job *job)
{
    (void)database;
    (void)job;
    ledger_touch();
}

static void on_tried(struct store_job *job)
{
    job->done = NULL;
}

/* A small write, so that a store in trouble is seen to recover even while nothing else uses it. */
static void try_writing(struct timer *timer)
{
    timer_stop(timer);
    if (store.trial.done)
        return;
    store.trial.done = on_tried;
    store_submit(&store.trial, STORE_SYNCED, write_ledger);
}

static bool is_well(const struct store_status *status)
{
    return status->healthy && status->has_room;
}

static void report(const struct store_status *before)
{
    const struct store_status *now = store_status();
    if (is_well(now) != is_well(before))
        store.outage.since = is_well(now) ? 0 : loop_now();
    store.outage.is_damaged = now->damaged;
    if (before->healthy && !now->healthy)
        log_message(LOG_LEVEL_ERROR, "store_failed", "The store failed: %s.", now->error);
    else if (before->has_room && !now->has_room)
        log_message(LOG_LEVEL_ERROR, "store_full", "The store's disk is full, so new runs are refused.");
    else if (is_well(now) && !is_well(before))
        log_message(LOG_LEVEL_INFO, "store_recovered", "The store works again.");
}

static void plan_trial(void)
{
    /* A job that is waiting to be retried is a better trial than a small write. */
    if (is_well(&store.worker.status) || store.closing || !STAILQ_EMPTY(&store.retrying))
        timer_stop(&store.trial_timer);
    else if (!timer_is_running(&store.trial_timer))
        timer_start(&store.trial_timer, RETRY_MS, try_writing);
}

/* ---- Opening and closing ---- */

static void note_cause(const char *cause)
{
    if (!store.outage.since)
        store.outage.since = loop_now();
    store.worker.status.healthy = false;
    (void)snprintf(store.worker.status.error, sizeof store.worker.status.error, "%s", cause);
}

static void on_progress(const char *phrase)
{
    if (strcmp(phrase, store_status()->error) != 0)
        log_message(LOG_LEVEL_INFO, "store_opening", "The store is not open yet: %s.", phrase);
    note_cause(phrase);
    store.outage.is_opening = true;
    store.said_failed = false;
}

static void on_not_opened(enum store_trouble trouble, const char *cause)
{
    const char *said = store_status()->error;
    bool is_new = !store.said_failed || strncmp(cause, said, sizeof store_status()->error - 1) != 0;
    note_cause(cause);
    store.outage.is_opening = false;
    store.outage.is_damaged = trouble == STORE_DAMAGED;
    store.refused = store.starting && trouble == STORE_REFUSED;
    if (is_new && !store.refused)
        log_message(LOG_LEVEL_ERROR, "store_failed", "The store failed: %s.", cause);
    store.said_failed = true;
}

static void on_opened(struct database *database)
{
    if (database->migrating)
        log_message(LOG_LEVEL_INFO, "store_migrated",
                    "The store now has format %d, which Postern 0.1 cannot use.", STORE_FORMAT);
    database->migrating = false;
    store.outage = (struct store_outage){0};
    store.worker = (struct worker){
        .work = batch_work,
        .returning = report,
        .returned = plan_trial,
        .heard = notices_deliver,
        .in_step = store.shared,
        .status = {.healthy = true, .has_room = true, .tallies = ledger_tallies()},
    };
    worker_start(&store.worker, database);
    if (!store.worker.database) {
        on_not_opened(STORE_REFUSED, database->error.data);
        database_close(database, false);
        return;
    }
    if (!store.starting)
        log_message(LOG_LEVEL_INFO, "store_recovered", "The store is open.");
    store.opened();
}

static void try_opening(struct secret location)
{
    static const struct opener_events events = {on_progress, on_not_opened, on_opened};
    SCOPED(buffer_release) struct buffer cause = {0};
    if (store.shared && !postgres_can_try(location, &cause)) {
        on_not_opened(STORE_REFUSED, cause.data);
        return;
    }
    opener_start(location, &events, store.shared ? SERVER_PATIENCE_MS : FOLDER_PATIENCE_MS);
    if (!store_status()->healthy && !store_status()->error[0])
        on_not_opened(STORE_AWAY,
                      store.shared ? "the database has not answered yet" : "it is still being read");
}

bool store_open(struct secret location, void (*opened)(void), struct buffer *error)
{
    STAILQ_INIT(&store.retrying);
    STAILQ_INIT(&store.turned_away);
    store.open = store.starting = true;
    store.shared = location_is_url(location);
    store.opened = opened;
    store.worker.status.tallies.oldest_began_at = NEVER;
    store_clock_set(wall_now()); /* until the store's own has been read */
    ledger_owner();              /* is drawn before two threads can ask for it */
    try_opening(location);
    store.starting = false;
    if (store.refused)
        database_explain(location, store_status()->error, error);
    return !store.refused;
}

void store_close(void)
{
    store.closing = true;
    opener_stop();
    if (store.worker.database)
        store.worker.database->hurried = true;
    notices_close();
    try_writing(&store.trial_timer); /* for the mark of the clock */
    submit_retries(&store.retry_timer);
    while (!STAILQ_EMPTY(&store.turned_away))
        fail_turned_away(&store.failing);
    if (store.worker.database)
        worker_stop(&store.worker);
    store.open = false;
}

bool store_left_a_thread(void)
{
    return opener_was_abandoned() || postgres_dial_was_abandoned();
}

void store_limit_size(int64_t bytes)
{
    sqlite_limit_size(bytes);
}

bool store_is_open(void)
{
    return store.open;
}

bool store_is_shared(void)
{
    return store.open && store.shared;
}

struct store_outage store_outage(void)
{
    return store.outage;
}

const struct store_status *store_status(void)
{
    return &store.worker.status;
}
