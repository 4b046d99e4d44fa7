#include "proxy/store/opener.h"

#include "policy/value/memory.h"
#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/opening.h"
#include "proxy/store/engine/thread.h"
#include "proxy/store/ledger.h"
#include "proxy/store/seal/sealers.h"

enum {
    AWAY_GAP_MS = 250,
    REFUSED_GAP_MS = 2000,
    QUICK_MS = 1000,
    STOP_PATIENCE_MS = 1000
};

/* What the thread has found since the loop last looked. */
struct findings {
    struct buffer progress; /* a line for each phrase */
    struct buffer cause;
    enum store_trouble trouble;
    struct database *database;
};

static struct {
    const struct opener_events *events;
    struct buffer location;
    pthread_t thread;
    uv_async_t *wake; /* NULL unless the thread has to be ended */
    bool abandoned;
    span_ms migration_gap; /* the thread's own */
} opener;

static struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    struct findings findings;
    bool has_findings;
    bool has_tried;
    bool stop;
    bool ended;
} guarded = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

/* With the mutex held. */
static void wait_for(const bool *condition, span_ms patience)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + patience * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    while (!*condition && pthread_cond_timedwait(&guarded.changed, &guarded.mutex, &until) == 0)
        continue;
}

/* ---- The thread ---- */

/* With the mutex held. */
static void wake_loop(void)
{
    guarded.has_findings = true;
    pthread_cond_broadcast(&guarded.changed);
    if (!guarded.stop)
        uv_async_send(opener.wake);
}

static void on_progress(struct database *database, const char *phrase)
{
    pthread_mutex_lock(&guarded.mutex);
    if (guarded.stop) {
        sql_fail(database, "Postern is stopping");
    } else if (phrase) {
        buffer_format(&guarded.findings.progress, "%s\n", phrase);
        wake_loop();
    }
    pthread_mutex_unlock(&guarded.mutex);
}

/* A migration that fails has filled a disk or held up other replicas, so it is tried ever more seldom. */
static span_ms gap_after(const struct database *database, span_ms took)
{
    if (!database->migrating)
        return database->trouble == STORE_AWAY ? AWAY_GAP_MS : REFUSED_GAP_MS;
    span_ms gap = GREATER(2 * opener.migration_gap, SECOND_MS + 4 * took);
    return opener.migration_gap = LESSER(gap, 10 * MINUTE_MS);
}

/* Returns how long to wait before the next, if it fails. */
static span_ms attempt(struct findings *found)
{
    mono_ms began_at = since_boot();
    struct database *database =
        database_connect((struct secret){buffer_slice(&opener.location)}, &found->cause);
    if (!database) {
        found->trouble = STORE_REFUSED;
        return REFUSED_GAP_MS;
    }
    database->progress = on_progress;
    database_prepare(database);
    sealers_open(database);
    if (!sql_failed(database))
        ledger_open(database);
    if (!sql_failed(database))
        database->engine->commit(database);
    database->progress = NULL;
    if (!sql_failed(database)) {
        found->database = database;
        return 0;
    }
    found->trouble = database->trouble;
    buffer_format(&found->cause, "%s%s", database->migrating ? "it could not be migrated: " : "",
                  database->error.data);
    span_ms gap = gap_after(database, since_boot() - began_at);
    database_close(database, false);
    return gap;
}

static void *keep_trying(void *argument)
{
    (void)argument;
    for (bool over = false; !over;) {
        struct findings found = {0};
        span_ms gap = attempt(&found);
        over = found.database || found.trouble == STORE_DAMAGED;

        pthread_mutex_lock(&guarded.mutex);
        found.progress = guarded.findings.progress;
        buffer_release(&guarded.findings.cause);
        guarded.findings = found;
        guarded.has_tried = true;
        wake_loop();
        if (!over)
            wait_for(&guarded.stop, gap);
        guarded.ended = over = over || guarded.stop;
        pthread_cond_broadcast(&guarded.changed);
        pthread_mutex_unlock(&guarded.mutex);
    }
    buffer_release_secret(&opener.location);
    return NULL;
}

/* ---- The loop ---- */

static struct findings take_findings(void)
{
    pthread_mutex_lock(&guarded.mutex);
    struct findings findings = guarded.findings;
    guarded.findings = (struct findings){0};
    pthread_mutex_unlock(&guarded.mutex);
    return findings;
}

static void findings_release(struct findings *findings)
{
    buffer_release(&findings->progress);
    buffer_release(&findings->cause);
}

static void tell_findings(uv_async_t *wake)
{
    (void)wake;
    SCOPED(findings_release) struct findings findings = take_findings();
    for (struct slice lines = buffer_slice(&findings.progress); lines.length;) {
        SCOPED(buffer_release) struct buffer phrase = {0};
        buffer_append(&phrase, slice_cut(&lines, '\n'));
        opener.events->progressed(phrase.data);
    }
    if (findings.database) {
        opener_stop();
        opener.events->opened(findings.database);
    } else if (findings.cause.length) {
        opener.events->failed(findings.trouble, findings.cause.data);
    }
}

void opener_start(struct secret location, const struct opener_events *events, span_ms patience)
{
    opener.events = events;
    buffer_append(&opener.location, location.revealed);
    opener.wake = NEW(uv_async_t);
    uv_async_init(loop_get(), opener.wake, tell_findings);
    if (thread_start(&opener.thread, keep_trying, NULL) != 0)
        memory_exhausted();

    pthread_mutex_lock(&guarded.mutex);
    wait_for(&guarded.has_tried, QUICK_MS);
    wait_for(&guarded.has_findings, GREATER(patience - QUICK_MS, 0));
    pthread_mutex_unlock(&guarded.mutex);
    uv_update_time(loop_get());
    tell_findings(opener.wake);
}

void opener_stop(void)
{
    if (!opener.wake)
        return;
    pthread_mutex_lock(&guarded.mutex);
    guarded.stop = true;
    pthread_cond_broadcast(&guarded.changed);
    wait_for(&guarded.ended, STOP_PATIENCE_MS);
    opener.abandoned = !guarded.ended;
    pthread_mutex_unlock(&guarded.mutex);

    if (opener.abandoned)
        pthread_detach(opener.thread);
    else
        pthread_join(opener.thread, NULL);
    loop_free_handle(opener.wake);
    opener.wake = NULL;
    SCOPED(findings_release) struct findings findings = take_findings();
    if (findings.database)
        database_close(findings.database, true);
}

bool opener_was_abandoned(void)
{
    return opener.abandoned;
}
