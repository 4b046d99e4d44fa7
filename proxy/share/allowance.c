#include "proxy/share/allowance.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/io/random.h"

/* While it waits for the database it looks at the clock this often, so a longer gap is a pause of our own. */
enum {
    GLANCE_MS = 100
};

/* A report on its way, which may outlast its allowance. */
struct settling {
    struct store_settlement stored;
    struct allowance *allowance;
};

/* A name may be here twice: calls can keep a connection alive after it was removed and added again. */
static struct multimap allowances;
static int64_t alone;
static mono_ms alone_since;

int64_t allowances_alone(void)
{
    return alone;
}

mono_ms allowances_alone_since(void)
{
    return alone ? alone_since : 0;
}

static void tell_change(struct allowance *allowance)
{
    int64_t before = alone;
    alone += allowance->permit->alone - allowance->counted_alone;
    allowance->counted_alone = allowance->permit->alone;
    if (!before)
        alone_since = loop_now();
    if (alone && !before)
        log_message(LOG_LEVEL_WARNING, "sharing_lost",
                    "The database is away or slow, so this replica keeps to windows and paces on its own.");
    else if (before && !alone)
        log_message(LOG_LEVEL_INFO, "sharing_resumed", "Windows and paces are shared again.");
    allowance->events->changed(allowance);
    allowance_review(allowance);
}

/* Or a replica that was frozen would wake up alone, and admit a whole limit of its own. */
static void excuse_standstill(struct allowance *allowance)
{
    permit_excuse(allowance->permit, GREATER(loop_now() - allowance->glanced_at - GLANCE_MS, 0));
    allowance->glanced_at = loop_now();
}

static void take_result(struct allowance *allowance, const struct store_settlement *stored)
{
    /* The turn may have begun before the database read its clock. */
    uv_update_time(loop_get());
    excuse_standstill(allowance);
    allowance->settling = NULL;
    if (stored->job.result != STORE_OK)
        permit_failed(allowance->permit, loop_now());
    else if (allowance->events->granted)
        allowance->events->granted(allowance, &stored->report, &stored->grant);
    else
        permit_granted(allowance->permit, &stored->grant, loop_now());
    tell_change(allowance);
}

static void on_settled(struct store_job *job)
{
    struct settling *settling = OWNER_OF(job, struct settling, stored.job);
    if (settling->allowance)
        take_result(settling->allowance, &settling->stored);
    buffer_release(&settling->stored.allowance);
    free(settling);
}

static void send_report(struct allowance *allowance, struct share_report report)
{
    struct settling *settling = allowance->settling = NEW(struct settling);
    report.replica = allowance->replica;
    *settling = (struct settling){{.job.done = on_settled, .report = report}, allowance};
    buffer_append(&settling->stored.allowance, buffer_slice(&allowance->name));
    store_settle(&settling->stored);
}

static void on_timer(struct timer *timer)
{
    allowance_review(OWNER_OF(timer, struct allowance, timer));
}

static void review(struct deferred *deferred)
{
    struct allowance *allowance = OWNER_OF(deferred, struct allowance, review);
    struct permit *permit = allowance->permit;
    mono_ms now = loop_now();
    excuse_standstill(allowance);
    permit_keep_time(permit, now);
    if (permit->alone != allowance->counted_alone)
        tell_change(allowance);

    struct permit_usage usage = allowance->events->usage(allowance);
    mono_ms review_at = NEVER;
    while (permit_is_due(permit, &usage, now, &review_at))
        send_report(allowance, permit_report(permit, &usage, now));
    if (permit->patient_until && !permit->alone)
        review_at = LESSER(review_at, now + GLANCE_MS);
    /* A timer that is early does no harm, and so most turns leave it be. */
    if (review_at == NEVER || (timer_is_running(&allowance->timer) && allowance->timer_at <= review_at))
        return;
    allowance->timer_at = review_at;
    timer_start(&allowance->timer, review_at - now, on_timer);
}

void allowance_review(struct allowance *allowance)
{
    defer(&allowance->review, review);
}

void allowance_open(struct allowance *allowance, struct permit *permit, struct slice name,
                    const struct allowance_events *events)
{
    /* A name of its own among the holdings, so that it never overwrites what a predecessor has used. */
    int64_t replica = 1 + (int64_t)(random_fraction() * 0x1p53);
    const char *window = slice_find(name, '@') < name.length ? ALLOWANCE_OF_QUARTER : ALLOWANCE_OF_WINDOW;
    const char *kind = permit->kind == ALLOWANCE_WINDOW ? window : ALLOWANCE_OF_PACE;
    *allowance = (struct allowance){.events = events, .permit = permit, .replica = replica};
    buffer_format(&allowance->name, "%s:%.*s", kind, SLICE_ARGS(name));
    multimap_add(&allowances, &allowance->by_name, buffer_slice(&allowance->name));
}

static void disown_report(struct allowance *allowance)
{
    if (allowance->settling)
        allowance->settling->allowance = NULL;
}

void allowance_close(struct allowance *allowance)
{
    disown_report(allowance);
    if (allowance->permit->reported_at) {
        struct permit_usage usage = allowance->events->usage(allowance);
        send_report(allowance, permit_farewell(allowance->permit, &usage, loop_now()));
        disown_report(allowance);
    }
    alone -= allowance->counted_alone;
    multimap_remove(&allowances, &allowance->by_name);
    defer_cancel(&allowance->review);
    timer_stop(&allowance->timer);
    buffer_release(&allowance->name);
}

static void pass_on(struct allowance *allowance, void (*hear)(struct permit *permit))
{
    hear(allowance->permit);
    tell_change(allowance);
}

void allowances_hear(struct slice name, void (*hear)(struct permit *permit))
{
    if (name.length) {
        MULTIMAP_FOREACH_OF (allowance, &allowances, name, struct allowance, by_name)
            pass_on(allowance, hear);
    } else {
        MULTIMAP_FOREACH (allowance, &allowances, struct allowance, by_name)
            pass_on(allowance, hear);
    }
}

void allowances_show(const struct overview_row *rows)
{
    MULTIMAP_FOREACH (allowance, &allowances, struct allowance, by_name)
        if (allowance->events->overview)
            allowance->events->overview(allowance, rows);
}
