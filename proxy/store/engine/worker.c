#include "proxy/store/engine/worker.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/thread.h"

/* What a batch may hold. Its heavy jobs may move HEAVY_BYTES beside the oldest of them. */
#define HEAVY_BYTES (2 * MIB)
#define LIGHT_BYTES (4 * MIB)
#define BATCH_WRITES 2048
#define BATCH_READS 512

enum {
    CROWD = 4, /* jobs */
    /* See linger(). */
    DISTANT_MS = 8,
    QUIET_MS = 2
};

/* An engine may meet damage while it idles. A batch of no jobs then brings the status up to date. */
static void wait_for_bell(struct worker *worker, struct store_jobs *none, struct store_status *status)
{
    worker->database->engine->wait(worker->database, worker->guarded.bell);
    eventfd_read(worker->guarded.bell, &(eventfd_t){0});
    if (worker->database->trouble == STORE_DAMAGED)
        worker->work(worker->database, none, status);
}

/* With the mutex held. */
static void hand_back(struct worker *worker, struct store_jobs *batch, const struct store_status *status)
{
    struct buffer *heard = &worker->database->heard;
    if (STAILQ_EMPTY(batch) && heard->length == 0 && status->healthy == worker->guarded.status.healthy)
        return;
    STAILQ_CONCAT(&worker->guarded.worked, batch);
    buffer_append(&worker->guarded.heard, buffer_slice(heard));
    buffer_release(heard);
    worker->guarded.status = *status;
    pthread_cond_signal(&worker->guarded.changed);
    uv_async_send(worker->wake);
}

struct room {
    int64_t heavy_bytes;
    int64_t light_bytes;
    int writes;
    int reads;
    bool has_heavy;
};

/* Once a light write has had to wait, so does all that comes after it. */
static bool take_room(struct room *room, const struct store_job *job)
{
    bool heavy = store_job_is_heavy(job);
    bool reads = job->access == STORE_READ;
    if (room->writes <= 0 || room->light_bytes <= 0 || (reads && room->reads <= 0) ||
        (heavy && room->has_heavy && job->bytes > room->heavy_bytes))
        return false;
    room->heavy_bytes -= heavy && room->has_heavy ? job->bytes : 0;
    room->light_bytes -= heavy ? 0 : job->bytes;
    room->writes -= !reads;
    room->reads -= reads;
    room->has_heavy |= heavy;
    return true;
}

/* NULL unless there is one, and it would have a crowd in its batch. */
static struct store_job *job_to_go_first(const struct store_jobs *waiting)
{
    struct store_job *first = NULL;
    size_t others = 0;
    for (struct store_job *job = STAILQ_FIRST(waiting); job; job = STAILQ_NEXT(job, link))
        if (job->goes_first)
            first = job;
        else
            others++;
    return others >= CROWD ? first : NULL;
}

/* With the mutex held. At a stop nothing is passed, so that other replicas hear of it after the last save. */
static void take_batch(struct worker *worker, struct store_jobs *batch)
{
    if (worker->in_step && !worker->guarded.may_go)
        return;
    worker->guarded.may_go = false;
    struct store_job *first = worker->database->hurried ? NULL : job_to_go_first(&worker->guarded.waiting);
    if (first) {
        STAILQ_REMOVE(&worker->guarded.waiting, first, store_job, link);
        STAILQ_INSERT_TAIL(batch, first, link);
        return;
    }
    struct store_jobs left = STAILQ_HEAD_INITIALIZER(left);
    struct room room = {HEAVY_BYTES, LIGHT_BYTES, BATCH_WRITES, BATCH_READS};
    for (struct store_job *job; (job = STAILQ_FIRST(&worker->guarded.waiting));) {
        STAILQ_REMOVE_HEAD(&worker->guarded.waiting, link);
        struct store_jobs *place = worker->database->hurried || take_room(&room, job) ? batch : &left;
        STAILQ_INSERT_TAIL(place, job, link);
    }
    STAILQ_CONCAT(&worker->guarded.waiting, &left);
}

static void *work_batches(void *argument)
{
    struct worker *worker = argument;
    pthread_mutex_lock(&worker->guarded.mutex);
    struct store_status status = worker->guarded.status;
    while (!worker->guarded.stop) {
        struct store_jobs batch = STAILQ_HEAD_INITIALIZER(batch);
        take_batch(worker, &batch);
        worker->guarded.idle = STAILQ_EMPTY(&batch);
        pthread_mutex_unlock(&worker->guarded.mutex);

        if (STAILQ_EMPTY(&batch))
            wait_for_bell(worker, &batch, &status);
        else
            worker->work(worker->database, &batch, &status);

        pthread_mutex_lock(&worker->guarded.mutex);
        hand_back(worker, &batch, &status);
    }
    pthread_mutex_unlock(&worker->guarded.mutex);
    return NULL;
}

static void hand_over(struct deferred *deferred)
{
    struct worker *worker = OWNER_OF(deferred, struct worker, hand_over);
    defer_cancel(deferred);
    if (worker->busy || !worker->under_way)
        return;
    worker->busy = worker->in_step;
    worker->left_at = loop_now();
    pthread_mutex_lock(&worker->guarded.mutex);
    worker->guarded.may_go = true;
    STAILQ_CONCAT(&worker->guarded.waiting, &worker->submitted);
    bool idle = worker->guarded.idle;
    worker->guarded.idle = false;
    pthread_mutex_unlock(&worker->guarded.mutex);
    if (idle)
        eventfd_write(worker->guarded.bell, 1);
}

static void hand_over_soon(struct worker *worker)
{
    (worker->in_step ? defer_last : defer)(&worker->hand_over, hand_over);
}

void worker_submit(struct worker *worker, struct store_job *job)
{
    assert(worker->database);
    STAILQ_INSERT_TAIL(&worker->submitted, job, link);
    worker->under_way++;
    worker->has_news = true;
    hand_over_soon(worker);
}

bool worker_is_busy(struct worker *worker, void (*when_free)(void))
{
    if (worker->busy)
        worker->when_free = when_free;
    return worker->busy;
}

static void become_free(struct worker *worker)
{
    void (*when_free)(void) = worker->when_free;
    timer_stop(&worker->lingering);
    worker->busy = false;
    worker->when_free = NULL;
    if (when_free)
        when_free();
    hand_over_soon(worker);
}

static void on_lingered(struct timer *timer)
{
    struct worker *worker = OWNER_OF(timer, struct worker, lingering);
    if (worker->has_news && loop_now() < worker->linger_until)
        timer_start(timer, QUIET_MS, on_lingered);
    else
        become_free(worker);
    worker->has_news = false;
}

/* Callers that have just been answered, and runs that have just been claimed, often have their next job
 * within a few milliseconds. With a distant database, missing the batch would halve their pace. So it waits
 * while jobs keep coming, for up to half a round trip. */
static void linger(struct worker *worker, size_t returned)
{
    if (worker->status.healthy)
        worker->quickest_ms = LESSER(worker->quickest_ms, loop_now() - worker->left_at);
    if (!worker->status.healthy || worker->quickest_ms < DISTANT_MS || returned < CROWD) {
        become_free(worker);
        return;
    }
    uv_update_time(loop_get());
    worker->has_news = false;
    worker->linger_until = loop_now() + worker->quickest_ms / 2;
    timer_start(&worker->lingering, QUIET_MS, on_lingered);
}

static void end_turn(struct worker *worker, struct store_job *job)
{
    worker->under_way--;
    if (job->result == STORE_OK && job->again) {
        job->turns++;
        worker_submit(worker, job);
    } else {
        job->done(job);
    }
}

static void take_back(uv_async_t *wake)
{
    struct worker *worker = wake->data;
    struct store_jobs jobs = STAILQ_HEAD_INITIALIZER(jobs);
    struct store_status before = worker->status;
    pthread_mutex_lock(&worker->guarded.mutex);
    STAILQ_CONCAT(&jobs, &worker->guarded.worked);
    SCOPED(buffer_release) struct buffer heard = worker->guarded.heard;
    worker->guarded.heard = (struct buffer){0};
    worker->status = worker->guarded.status;
    pthread_mutex_unlock(&worker->guarded.mutex);

    if (worker->returning)
        worker->returning(&before);
    size_t returned = 0;
    for (struct store_job *job; (job = STAILQ_FIRST(&jobs)); returned++) {
        STAILQ_REMOVE_HEAD(&jobs, link);
        end_turn(worker, job);
    }
    if (worker->heard)
        worker->heard(buffer_slice(&heard));
    if (worker->returned)
        worker->returned();
    if (worker->in_step && returned)
        linger(worker, returned);
}

static void release(struct worker *worker)
{
    if (worker->guarded.bell >= 0)
        close(worker->guarded.bell);
    buffer_release(&worker->guarded.heard);
    defer_cancel(&worker->hand_over);
    timer_stop(&worker->lingering);
    loop_free_handle(worker->wake);
    worker->database = NULL;
}

void worker_start(struct worker *worker, struct database *database)
{
    worker->database = database;
    worker->quickest_ms = SECOND_MS;
    STAILQ_INIT(&worker->submitted);
    STAILQ_INIT(&worker->guarded.waiting);
    STAILQ_INIT(&worker->guarded.worked);
    pthread_mutex_init(&worker->guarded.mutex, NULL);
    pthread_cond_init(&worker->guarded.changed, NULL);
    worker->guarded.status = worker->status;
    worker->wake = NEW(uv_async_t);
    uv_async_init(loop_get(), worker->wake, take_back);
    worker->wake->data = worker;

    worker->guarded.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int error = worker->guarded.bell < 0 ? errno : thread_start(&worker->thread, work_batches, worker);
    if (!error)
        return;
    sql_fail(database, "its thread cannot start: %s", strerror(error));
    release(worker);
}

void worker_finish(struct worker *worker)
{
    while (worker->under_way) {
        if (timer_is_running(&worker->lingering))
            become_free(worker);
        hand_over(&worker->hand_over);
        pthread_mutex_lock(&worker->guarded.mutex);
        while (STAILQ_EMPTY(&worker->guarded.worked))
            pthread_cond_wait(&worker->guarded.changed, &worker->guarded.mutex);
        pthread_mutex_unlock(&worker->guarded.mutex);
        take_back(worker->wake);
    }
}

void worker_stop(struct worker *worker)
{
    worker_finish(worker);
    pthread_mutex_lock(&worker->guarded.mutex);
    worker->guarded.stop = true;
    pthread_mutex_unlock(&worker->guarded.mutex);
    eventfd_write(worker->guarded.bell, 1);
    pthread_join(worker->thread, NULL);
    database_close(worker->database, true);
    release(worker);
}
