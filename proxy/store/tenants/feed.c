#include "proxy/store/tenants/feed.h"

#include "proxy/io/timer.h"
#include "proxy/store/notices.h"
#include "proxy/store/store.h"

#define NOTICE_TENANTS "tenants"
/* A notice only hurries this poll. */
#define POLL_MS SECOND_MS
/* How long tenants in use go on while the store is away. */
#define GRACE_MS (5 * MINUTE_MS)

enum {
    STEP_CHANGES = 256
};

static struct {
    const struct feed_events *events;
    bool begun;
    bool stopped;
    bool polling;
    bool hurried; /* during the poll under way */
    int64_t seen;
    struct store_job job;
    struct tenant_list changes;
    struct timer next_poll;
    struct timer grace;
} feed;

static void take_changes(struct database *database, struct store_job *job)
{
    (void)job;
    tenant_list_take(database, &feed.changes);
}

/* Only for PostgreSQL. It is one statement, so that both tables are seen as of one moment. */
static void read_changes(struct database *database, struct store_job *job)
{
#define SINCE(columns, table) \
    "(SELECT " columns " FROM " table " WHERE revision > $1 ORDER BY revision LIMIT $2)"
    SQL(database,
        SINCE(TENANT_COLUMNS, "tenants") " UNION ALL " SINCE(FORMER_TENANT_COLUMNS,
                                                             "former_tenants") " ORDER BY revision LIMIT $2",
        sql_integer(feed.seen), sql_integer(STEP_CHANGES));
#undef SINCE
    sql_take_later(database, take_changes, job);
}

static void poll_now(struct timer *timer)
{
    timer_stop(timer);
    feed.hurried = feed.polling;
    if (feed.polling || feed.stopped)
        return;
    feed.polling = true;
    store_submit(&feed.job, STORE_READ, read_changes);
}

static void on_grace_over(struct timer *timer)
{
    timer_start(timer, GRACE_MS, on_grace_over);
    feed.events->in_doubt((struct slice){0});
}

static void on_polled(struct store_job *job)
{
    size_t count = job->result == STORE_OK && !feed.stopped ? feed.changes.count : 0;
    for (size_t i = 0; i < count; i++) {
        feed.seen = feed.changes.items[i].revision;
        feed.events->changed(&feed.changes.items[i]);
    }
    tenant_list_release(&feed.changes);
    feed.polling = false;
    if (feed.stopped)
        return;
    if (job->result == STORE_OK && count < STEP_CHANGES)
        timer_start(&feed.grace, GRACE_MS, on_grace_over);
    timer_start(&feed.next_poll, count == STEP_CHANGES || feed.hurried ? 0 : POLL_MS, poll_now);
}

static void on_notice(struct slice text)
{
    (void)text;
    poll_now(&feed.next_poll);
}

void feed_listen(const struct feed_events *events)
{
    feed.events = events;
}

void feed_begin(int64_t revision)
{
    static struct notice_listener listeners[] = {{NOTICE_TENANTS, on_notice},
                                                 {NOTICE_RECONNECTED, on_notice}};
    if (feed.begun || feed.stopped)
        return;
    feed.begun = true;
    if (!store_is_shared())
        return;
    feed.seen = revision;
    feed.job.done = on_polled;
    for (size_t i = 0; i < COUNT_OF(listeners); i++)
        notice_listen(&listeners[i]);
    timer_start(&feed.grace, GRACE_MS, on_grace_over);
    timer_start(&feed.next_poll, POLL_MS, poll_now);
}

bool feed_has_begun(void)
{
    return feed.begun;
}

void feed_stop(void)
{
    feed.stopped = true;
    timer_stop(&feed.next_poll);
    timer_stop(&feed.grace);
}

void feed_tell_changed(const struct stored_tenant *tenant)
{
    feed.events->changed(tenant);
}

void feed_tell_in_doubt(struct slice name)
{
    feed.events->in_doubt(name);
}

void feed_tell_replicas(void)
{
    notice_send(NOTICE_TENANTS, "changed");
}
