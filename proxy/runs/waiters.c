#include "proxy/runs/waiters.h"

#include <stdlib.h>

#include "policy/value/buffer.h"
#include "policy/value/map.h"
#include "policy/value/memory.h"

/* It lasts as long as it has a waiter. */
struct awaited_run {
    struct map_entry entry;
    struct buffer id;
    LIST_HEAD(, waiter) waiters;
};

static struct map awaited; /* by id */

static struct awaited_run *find(struct slice id)
{
    return MAP_FIND(&awaited, id, struct awaited_run, entry);
}

void waiter_start(struct waiter *waiter)
{
    struct awaited_run *run = find(waiter->id);
    if (!run) {
        run = NEW(struct awaited_run);
        buffer_append(&run->id, waiter->id);
        map_add(&awaited, &run->entry, buffer_slice(&run->id));
    }
    waiter->waiting = true;
    LIST_INSERT_HEAD(&run->waiters, waiter, link);
}

void waiter_stop(struct waiter *waiter)
{
    if (!waiter->waiting)
        return;
    waiter->waiting = false;
    LIST_REMOVE(waiter, link);
    struct awaited_run *run = find(waiter->id);
    if (!LIST_EMPTY(&run->waiters))
        return;
    map_remove(&awaited, &run->entry);
    buffer_release(&run->id);
    free(run);
}

bool waiters_include_caller(struct slice id)
{
    const struct awaited_run *run = find(id);
    const struct waiter *waiter = run ? LIST_FIRST(&run->waiters) : NULL;
    while (waiter && !waiter->is_caller)
        waiter = LIST_NEXT(waiter, link);
    return waiter != NULL;
}

/* `run` may be gone afterwards. */
static void tell_waiters(struct awaited_run *run, bool ends_wait)
{
    struct waiter *next = NULL;
    for (struct waiter *waiter = LIST_FIRST(&run->waiters); waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (ends_wait)
            waiter_stop(waiter);
        waiter->finished(waiter);
    }
}

void waiters_notify(struct slice id)
{
    struct awaited_run *run = find(id);
    if (run)
        tell_waiters(run, true);
}

void waiters_offer(struct slice id, const struct store_save *save)
{
    const struct awaited_run *run = find(id);
    struct waiter *next = NULL;
    for (struct waiter *waiter = run ? LIST_FIRST(&run->waiters) : NULL; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (waiter->done)
            waiter->done(waiter, save);
    }
}

void waiters_recheck(struct slice id)
{
    struct awaited_run *run = find(id);
    if (run)
        tell_waiters(run, false);
}

void waiters_recheck_all(void)
{
    MAP_FOREACH (run, &awaited, struct awaited_run, entry)
        tell_waiters(run, false);
}
