/* A replica's lease on all that it has claimed in a shared store. For the loop's thread.
 *
 * The database's clock says when others may take over. The replica lets go a fifth of the lease earlier, by a
 * clock of its own that it started before it asked, so the two need not agree on the time.
 *
 * The lease has a connection and a thread to itself, so no other work can delay it. It is therefore in no
 * order with other jobs: what was claimed under one term must not be started under another. */
#pragma once

#include "policy/runs/times.h"
#include "policy/value/secret.h"
#include "proxy/store/engine/job.h"

void lease_open(struct secret url, span_ms lease_ms);
/* From now on the lease is not good, and a silent database is not waited for long. */
void lease_end(void);
/* Follows store_close(), and blocks. Lets others take over at once whatever is still ours. */
void lease_close(void);

struct store_renewal {
    struct store_job job;
    span_ms lease_ms;
    /* Ends the leases that have run out, so that the next sweep recovers their runs. Not if our own has
     * lapsed by the time that the database answers: what held us up may have held them up too. */
    bool evicts;

    mono_ms asked_at; /* by since_boot() */
    bool was_evicted; /* stays so if the job fails, since its commit may have happened */
    bool has_evicted;
};

void store_renew(struct store_renewal *renewal);
/* Why the last renewal failed, as a phrase. */
const char *lease_error(void);
/* After a renewal that worked. Returns how long the lease is now good for. */
span_ms lease_extend(const struct store_renewal *renewal);
/* 0 unless the lease is good at this very moment. It stays the same for as long as the lease is unbroken,
 * which in an embedded store is for ever. */
int64_t lease_term(void);
/* Whether the first lease has been asked for, and neither granted nor refused yet. */
bool lease_is_pending(void);

/* Which runs the store says are ours. As with any read, that is exactly what the writes that are done before
 * it have left. */
struct store_roll_call {
    struct store_job job;

    int64_t *claimed; /* their numbers, in order; the owner frees it */
    size_t count;
    store_ms began_at; /* the store's own */
};

void store_call_roll(struct store_roll_call *roll_call);
/* Has the next sweep take one of our runs for cut, as it does those of a replica that is gone. */
void lease_disown(int64_t number);
