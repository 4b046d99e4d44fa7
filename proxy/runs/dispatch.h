/* Fills free slots with runs that are due and can start. */
#pragma once

#include "proxy/registry/registry.h"
#include "proxy/store/runs/run.h"

/* A run has been saved in `lane`, to start at `due_at`. */
void dispatch_expect(struct slice lane, store_ms due_at);
/* Runs may have been queued that this process was not told of: asks the store. */
void dispatch_survey(void);
/* For the poll behind notices: asks about the next few hundred lanes, or the first time about all. */
void dispatch_survey_some(void);
/* Something that kept runs from starting may have changed. */
void dispatch_soon(void);

/* What keeps every run from starting here; WAIT_NONE if nothing does. */
enum run_wait dispatch_waits_for(void);

/* From now on runs start only for connections on which a caller waits for one. */
void dispatch_drain(void);
/* From now on no run starts. */
void dispatch_stop(void);
