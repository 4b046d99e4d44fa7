#include "proxy/runs/erasure.h"

#include <stdlib.h>

#include "policy/value/map.h"
#include "policy/value/memory.h"
#include "proxy/registry/registry.h"
#include "proxy/runs/stint.h"
#include "proxy/store/tenants/erase.h"

#define SEARCH_GAP_MS MINUTE_MS

struct erasure {
    struct store_erasure step;
    struct map_entry by_number;
    SLIST_HEAD(, erasure_waiter) waiters;
    char name[];
};

static struct map erasures;
static struct store_former_tenants search;
static struct timer next_search;
static bool stopped;
static bool has_more; /* the last search could not give them all */

static struct slice key_of(const int64_t *number)
{
    return (struct slice){(const char *)number, sizeof *number};
}

static void start_search(struct timer *timer)
{
    (void)timer;
    has_more = false;
    store_find_former_tenants(&search);
}

static void end(struct erasure *erasure, enum store_result result)
{
    map_remove(&erasures, &erasure->by_number);
    for (struct erasure_waiter *waiter; (waiter = SLIST_FIRST(&erasure->waiters));) {
        SLIST_REMOVE_HEAD(&erasure->waiters, link);
        waiter->done(waiter, result);
    }
    free(erasure);
    if (has_more && result == STORE_OK && !stopped && map_count(&erasures) == 0)
        timer_start(&next_search, 0, start_search);
}

static void on_step(struct store_job *job)
{
    struct erasure *erasure = OWNER_OF(job, struct erasure, step.job);
    struct run_list *unfinished = &erasure->step.unfinished;
    for (size_t i = 0; job->result == STORE_OK && i < unfinished->count; i++)
        stint_revoke(&unfinished->items[i]);
    run_list_release(unfinished);
    if (job->result != STORE_OK || erasure->step.finished)
        end(erasure, job->result);
    else if (stopped)
        end(erasure, STORE_FAILED);
    else
        store_erase_tenant(&erasure->step);
}

static struct erasure *erasure_of(struct slice name, int64_t number)
{
    struct erasure *erasure = MAP_FIND(&erasures, key_of(&number), struct erasure, by_number);
    if (erasure)
        return erasure;
    erasure = memory_new(sizeof *erasure + name.length + 1);
    memcpy(erasure->name, name.data, name.length);
    erasure->step =
        (struct store_erasure){.job.done = on_step, .name = slice_of(erasure->name), .number = number};
    map_add(&erasures, &erasure->by_number, key_of(&erasure->step.number));
    store_erase_tenant(&erasure->step);
    return erasure;
}

void erasure_await(struct slice name, int64_t number, struct erasure_waiter *waiter)
{
    struct erasure *erasure = erasure_of(name, number);
    SLIST_INSERT_HEAD(&erasure->waiters, waiter, link);
}

static void on_searched(struct store_job *job)
{
    size_t count = job->result == STORE_OK && !stopped ? search.found.count : 0;
    for (size_t i = 0; i < count; i++)
        erasure_of(search.found.items[i].name, search.found.items[i].number);
    has_more = count == STEP_FORMER_TENANTS;
    tenant_list_release(&search.found);
    if (!stopped)
        timer_start(&next_search, SEARCH_GAP_MS, start_search);
}

/* Without a key there have never been tenants. */
void erasures_start(void)
{
    search.job.done = on_searched;
    if (registry_current()->settings->store_keys.count)
        start_search(&next_search);
}

void erasures_stop(void)
{
    stopped = true;
    timer_stop(&next_search);
}
