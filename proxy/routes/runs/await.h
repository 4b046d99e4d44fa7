/* A caller that waits for the end of the run that it has handed over, at whichever replica that is sent. */
#pragma once

#include "proxy/http/server/caller.h"
#include "proxy/store/runs/run.h"

/* Whether its run is to be cancelled if it stops waiting: with no key of its own, it may send the call anew.
 */
static inline bool await_tethers(const struct caller *caller)
{
    return caller->awaited == AWAITED_TO_END && !caller->key_is_callers;
}

/* Takes over the caller, whose `id` is the run's. `run` is copied. Unless it `is_new`, it may be outdated. */
void await_run(struct caller *caller, const struct stored_run *run, bool is_new);
/* Cancels a tethered run whose caller has gone before it could wait. */
void await_abandon(struct slice id);
/* Responds to all that still wait. */
void await_stop_all(struct slice detail);
