/* What follows from a change to a run that the store has committed, here or at another replica. */
#pragma once

#include "proxy/store/runs/save.h"

void runs_accepted(struct slice lane, store_ms at);
/* They were queued afresh, no earlier than `at`. After the second, every lane is surveyed. */
void runs_replayed_one(const struct stored_run *run, store_ms at);
void runs_replayed(store_ms at);
void runs_cancelled(const struct stored_run *run, store_ms at);
/* Its stint has left it in a new state. */
void runs_saved(const struct stored_run *run, const struct store_save *save);

/* Hears what the store tells of, and what other replicas announce. */
void changes_listen(void);
