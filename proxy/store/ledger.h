/* Counts of what the store holds, so that nothing has to be scanned to know them. Jobs report their changes,
 * and the sum is written with the transaction. For the store's thread. */
#pragma once

#include "policy/runs/state.h"
#include "policy/runs/times.h"
#include "proxy/store/engine/sql.h"

struct tallies {
    int64_t runs[RUN_STATES];
    int64_t run_bytes;
    int64_t audit_bytes;
    store_ms oldest_began_at; /* of the unfinished runs, or NEVER */
};

/* Reads the counts, and sets the store's clock. */
void ledger_open(struct database *database);
/* The time that the store's clock should show. */
store_ms ledger_read_clock(struct database *database);

/* This process's name as an owner of runs and of a row of counts. It is drawn at the first use. */
int64_t ledger_owner(void);
/* For SQL, with our own name as $1. In an embedded store no owner has a lease, so every other one is gone. */
#define OWNER_IS_GONE "owner <> $1 AND owner NOT IN (SELECT owner FROM leases)"
/* Moves the counts of the owners that are gone to our own row. For a job's first step. */
void ledger_inherit(struct database *database);

void ledger_count(enum run_state state, int64_t count);
void ledger_move(enum run_state from, enum run_state to);
void ledger_add_run_bytes(int64_t bytes);
void ledger_add_audit_bytes(int64_t bytes);

/* Has the ledger written even if no count changes, with a fresh mark of the clock. So the commit reaches the
 * disk, and if it is synced, so do all before it. */
void ledger_touch(void);

/* With the changes of the transaction under way. */
struct tallies ledger_tallies(void);

/* Takes in what other replicas have counted. Comes between the jobs' `work` and their `follow`. */
void ledger_read(struct database *database);
/* The last step of a transaction. False if there was nothing to write. */
bool ledger_write(struct database *database);
/* Follows the commit or rollback. */
void ledger_settle(bool was_committed);
