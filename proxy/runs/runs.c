#include "proxy/runs/runs.h"

#include "proxy/observe/audit.h"
#include "proxy/runs/announce.h"
#include "proxy/runs/backlog.h"
#include "proxy/runs/census.h"
#include "proxy/runs/changes.h"
#include "proxy/runs/dispatch.h"
#include "proxy/runs/erasure.h"
#include "proxy/runs/heartbeat.h"
#include "proxy/runs/stint.h"
#include "proxy/runs/upkeep.h"
#include "proxy/runs/waiters.h"
#include "proxy/store/clock.h"
#include "proxy/store/lease.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/runs/ends.h"
#include "proxy/store/store.h"
#include "proxy/store/tokens/naming.h"

/* The store's thread reads the configuration in force when it ends a run. NULL takes it back. */
static void lend_to_store(struct registry *registry)
{
    static struct registry *lent;
    struct registry *former = lent;
    lent = registry ? registry_retain(registry) : NULL;
    ends_configure(lent ? lent->router : NULL);
    if (former)
        registry_free(former);
}

static void on_ready(struct slice connection)
{
    backlog_lift_hold(connection);
    dispatch_soon();
    if (connection.length)
        return;
    lend_to_store(registry_current());
    store_limit_size(registry_current()->settings->runs.max_bytes);
    upkeep_reschedule();
}

static void on_slot_freed(struct slice connection, bool was_overdue)
{
    backlog_free_slot(connection, was_overdue);
    dispatch_soon();
}

static void on_unstuck(void)
{
    dispatch_survey();
    waiters_recheck_all();
    dispatch_soon();
}

static void on_store_opened(void)
{
    lend_to_store(registry_current());
    changes_listen();
    if (store_is_shared()) {
        announce_start();
        heartbeat_start();
    }
    upkeep_start();
    erasures_start();
    naming_start();
    census_start();
}

bool runs_open(struct buffer *error)
{
    static const struct stint_events events = {.slot_taken = backlog_fill_slot,
                                               .slot_overdue = backlog_note_overdue,
                                               .slot_freed = on_slot_freed,
                                               .held = backlog_hold,
                                               .left_to_others = backlogs_yield,
                                               .saved = runs_saved,
                                               .unstuck = on_unstuck};
    struct secret location = registry_current()->settings->store;
    if (location.revealed.length == 0)
        return true;
    stints_open(&events);
    backlogs_open(dispatch_soon);
    registry_on_ready(on_ready);
    store_limit_size(registry_current()->settings->runs.max_bytes);
    return store_open(location, on_store_opened, error);
}

void runs_drain(void)
{
    dispatch_drain();
}

size_t runs_under_way(void)
{
    return stints_under_way();
}

void runs_close(void)
{
    if (!store_is_open())
        return;
    registry_on_ready(NULL);
    dispatch_stop();
    upkeep_stop();
    erasures_stop();
    naming_stop();
    census_stop();
    stints_interrupt();
    announce_stop();
    heartbeat_stop();
    store_close();
    lease_close();
    lend_to_store(NULL);
    audit_set_sink(NULL);
    store_audit_close();
    backlogs_clear();
}

/* No event marks the reaching of `runs.maxBytes`, so that counts from when it was first seen. */
static mono_ms refusing_since(bool accepting)
{
    static mono_ms seen_at;
    if (accepting || !seen_at)
        seen_at = accepting ? 0 : loop_now();
    return store_outage().since ? store_outage().since : seen_at;
}

struct runs_statistics runs_statistics(void)
{
    if (!store_is_open())
        return (struct runs_statistics){0};
    const struct runs_settings *settings = &registry_current()->settings->runs;
    const struct store_status *status = store_status();
    const struct tallies *tallies = &status->tallies;
    store_ms now = store_now();
    struct runs_statistics statistics = {
        .has_store = true,
        .healthy = status->healthy,
        .cause = status->error,
        .oldest_age_ms = now - LESSER(tallies->oldest_began_at, now),
        .slots_used = stints_in_slots(),
        .slots = settings->slots,
        .bytes = tallies->run_bytes + tallies->audit_bytes,
    };
    statistics.accepting =
        status->healthy && status->has_room && statistics.bytes + RUN_OVERHEAD_BYTES < settings->max_bytes;
    statistics.refusing_since = refusing_since(statistics.accepting);
    memcpy(statistics.by_state, tallies->runs, sizeof statistics.by_state);
    return statistics;
}
