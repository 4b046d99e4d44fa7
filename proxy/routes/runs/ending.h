/* Tells the caller that has waited for a run what a direct call would have told it. */
#pragma once

#include "proxy/http/server/caller.h"
#include "proxy/store/runs/lookup.h"

/* For a run that is done, and is no walk. It needs the run's numbers, and `answer` may be in parts. */
void ending_relay(struct caller *caller, const struct stored_run *run, const struct stored_answer *answer);
/* For any finished run, with its history. */
void ending_tell(struct caller *caller, const struct stored_run *run, const struct stored_answer *answer);

/* Adds to `fault` what the run's history says: how often it was asked, and whether an ask was lost. */
struct fault ending_fault(struct caller *caller, const struct stored_run *run, struct fault fault);
