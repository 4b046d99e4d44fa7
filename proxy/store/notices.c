#include "proxy/store/notices.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/timer.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/store.h"

enum {
    GAP_MS = 40,         /* each sending wakes every replica, so they are few */
    PARCEL_BYTES = 7900, /* PostgreSQL takes less than 8,000 at a time */
};

struct sending {
    struct store_job job;
    struct buffer lines;
};

static SLIST_HEAD(, notice_listener) listeners;
static struct buffer waiting;
static struct timer gap;
static struct deferred soon;
static bool closed;

static void send_lines(struct database *database, struct store_job *job)
{
    struct slice rest = buffer_slice(&OWNER_OF(job, struct sending, job)->lines);
    while (rest.length && !sql_failed(database)) {
        struct slice parcel = slice_take(rest, PARCEL_BYTES);
        const char *end = memrchr(parcel.data, '\n', parcel.length);
        assert(end);
        parcel.length = (size_t)(end - parcel.data);
        database->engine->notify(database, parcel);
        rest = slice_skip(rest, parcel.length + 1);
    }
}

static void on_sent(struct store_job *job)
{
    struct sending *sending = OWNER_OF(job, struct sending, job);
    buffer_release(&sending->lines);
    free(sending);
}

static void send_waiting(struct timer *timer)
{
    if (waiting.length == 0)
        return;
    struct sending *sending = NEW(struct sending);
    *sending = (struct sending){.job.done = on_sent, .lines = waiting};
    waiting = (struct buffer){0};
    store_submit(&sending->job, STORE_READ, send_lines);
    timer_start(timer, GAP_MS, send_waiting);
}

static void send_soon(struct deferred *deferred)
{
    (void)deferred;
    send_waiting(&gap);
}

PRINTF_LIKE(3, 0)
static void add_line(struct buffer *lines, const char *topic, const char *format, va_list arguments)
{
    buffer_format(lines, "%s ", topic);
    buffer_format_list(lines, format, arguments);
    buffer_append(lines, SLICE("\n"));
}

void notice_post(struct database *database, const char *topic, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_line(&database->heard, topic, format, arguments);
    va_end(arguments);
}

void notice_post_queued(struct database *database, struct slice lane, store_ms due_at)
{
    notice_post(database, NOTICE_QUEUED, "%" PRId64 " %.*s", due_at, SLICE_ARGS(lane));
}

void notice_send(const char *topic, const char *format, ...)
{
    if (!store_is_shared() || closed)
        return;
    va_list arguments;
    va_start(arguments, format);
    add_line(&waiting, topic, format, arguments);
    va_end(arguments);
    if (!timer_is_running(&gap))
        defer(&soon, send_soon);
}

void notice_listen(struct notice_listener *listener)
{
    SLIST_INSERT_HEAD(&listeners, listener, link);
}

void notices_deliver(struct slice lines)
{
    while (lines.length && !closed) {
        struct slice text = slice_cut(&lines, '\n');
        struct slice topic = slice_cut(&text, ' ');
        const struct notice_listener *listener = NULL;
        SLIST_FOREACH(listener, &listeners, link)
        if (slice_equals(topic, slice_of(listener->topic)))
            listener->heard(text);
    }
}

void notices_close(void)
{
    closed = true;
    send_waiting(&gap);
    timer_stop(&gap);
    defer_cancel(&soon);
}
