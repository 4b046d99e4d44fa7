/* Cancels many runs at once. */
#pragma once

#include "proxy/store/runs/lookup.h"

/* One step through the unfinished runs of a connection, or of one of its tenants. The newest go first, so
 * that no cancel lets a later run of its order key start, and runs that come meanwhile are spared. */
struct store_cancelling {
    struct store_job job;
    struct run_filter filter;
    int64_t before; /* a run's number: INT64_MAX at first, and then the lowest that was cancelled */

    struct run_list cancelled; /* their histories; none once it is through. The owner releases it */
};

void store_cancel_many(struct store_cancelling *cancelling);

/* A run is tethered to the process at which its caller waits, if that caller gave no key of its own. A caller
 * that loses its connection may send the call anew, so the run must not outlive that process. Only that
 * process knows whether the caller is still there, so no other claims the run.
 *
 * For SQL, with our own name as $1. Unlike an OR, coalesce() does not make the planner expect few such runs.
 */
#define NOT_TETHERED_ELSEWHERE "coalesce(tether = $1, TRUE)"

/* For the store's thread: runs the statement that cancels the tethered runs of processes that are gone. They
 * are no more than those had callers. Take them with ends_take(). */
void cancel_untethered(struct database *database);
