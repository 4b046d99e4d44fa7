#include "proxy/store/tokens/tokens.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "policy/value/multimap.h"
#include "proxy/io/log.h"
#include "proxy/io/timer.h"
#include "proxy/store/lease.h"
#include "proxy/store/store.h"
#include "proxy/store/tokens/row.h"

/* How often a lock that another replica holds is tried. */
enum {
    TRY_GAP_MS = 50
};

struct token_lock {
    struct store_job job;
    struct token_row row;
    const struct token_events *events; /* NULL once the owner has let go */
    void *owner;
    bool admitted; /* it is this process's first for its chain */
    bool busy;     /* the store has its job */
    bool locking;  /* it holds its chain's lock, or waits for it */
    bool may_hold_row;
    int64_t term; /* of the lease under which it asked for the row */
    struct timer next_try;
    struct multimap_entry in_locks;
    struct multimap_entry in_unsaved;
    _Atomic bool superseded; /* by a later save, which a retry of this one must not undo */
};

/* Both are by chain. */
static struct multimap unsaved;
static struct multimap locks; /* the first of each chain holds its lock */

static struct token_lock *lock_of(struct store_job *job)
{
    return OWNER_OF(job, struct token_lock, job);
}

static void lock_free(struct token_lock *lock)
{
    timer_stop(&lock->next_try);
    chain_id_wipe(&lock->row.id);
    token_row_forget_tokens(&lock->row);
    free(lock);
}

static struct slice chain_of(const struct token_lock *lock)
{
    return chain_name_of(&lock->row.id);
}

static struct token_lock *latest_unsaved(const struct token_lock *like)
{
    MULTIMAP_FOREACH_OF (each, &unsaved, chain_of(like), struct token_lock, in_unsaved)
        if (!each->superseded)
            return each;
    return NULL;
}

static void tell_loaded(struct token_lock *lock, const struct token_row *row)
{
    struct stored_tokens tokens = {0};
    if (row)
        tokens = (struct stored_tokens){{buffer_slice(&row->refresh_token)},
                                        buffer_slice(&row->sealed_access_token),
                                        row->access_expires_at};
    lock->events->loaded(lock->owner, row != NULL, &tokens);
}

/* The configured token has been spent, so it is no stand-in. */
static void tell_broken(struct token_lock *lock)
{
    log_message(
        LOG_LEVEL_ERROR, "seal_broken",
        "In the store, a refresh token does not open: it has been changed. Set a fresh refreshToken.");
    tell_loaded(lock, NULL);
}

static void take_row(struct database *database, struct store_job *job)
{
    token_row_take(database, &lock_of(job)->row);
}

static void take_old_rows(struct database *database, struct store_job *job)
{
    token_row_take_old(database, &lock_of(job)->row);
}

static void take(struct database *database, struct store_job *job)
{
    token_row_ask(database, &lock_of(job)->row);
    sql_take_later(database, take_row, job);
    token_row_ask_old(database, &lock_of(job)->row);
    sql_take_later(database, take_old_rows, job);
}

/* A replica that has no lease, or a token that it could not save, is about to be back in step or is cut off.
 */
static void try_to_take(struct timer *timer)
{
    struct token_lock *lock = OWNER_OF(timer, struct token_lock, next_try);
    lock->term = lease_term();
    lock->busy = !store_is_shared() || (lock->term && !latest_unsaved(lock));
    if (lock->busy)
        store_submit(&lock->job, store_is_shared() ? STORE_SYNCED : STORE_READ, take);
    else if (store_status()->healthy)
        timer_start(timer, TRY_GAP_MS, try_to_take);
    else
        tell_loaded(lock, NULL);
}

static void admit_first(const struct token_lock *like)
{
    struct token_lock *first = MULTIMAP_FIND(&locks, chain_of(like), struct token_lock, in_locks);
    if (!first || first->admitted)
        return;
    first->admitted = true;
    timer_start(&first->next_try, 0, try_to_take);
}

static void let_go(struct token_lock *lock)
{
    lock->events = NULL;
    timer_stop(&lock->next_try);
    if (!lock->locking)
        return;
    lock->locking = false;
    multimap_remove(&locks, &lock->in_locks);
    admit_first(lock);
}

static void give_back(struct database *database, struct store_job *job)
{
    token_row_give_back(database, &lock_of(job)->row);
}

static void on_given_back(struct store_job *job)
{
    if (job->result == STORE_OK || !store_retry(job))
        lock_free(lock_of(job));
}

static void end_unsaved(struct token_lock *lock)
{
    lock->job.done = on_given_back;
    if (lock->may_hold_row)
        store_submit(&lock->job, STORE_SYNCED, give_back);
    else
        lock_free(lock);
}

static void on_taken(struct store_job *job)
{
    struct token_lock *lock = lock_of(job);
    lock->busy = false;
    lock->may_hold_row = store_is_shared() && job->result != STORE_FAILED && lock->row.taken;
    const struct token_lock *newer = latest_unsaved(lock);
    if (!lock->events)
        end_unsaved(lock);
    else if (newer)
        tell_loaded(lock, &newer->row);
    else if (job->result == STORE_OK && !lock->row.taken)
        timer_start(&lock->next_try, TRY_GAP_MS, try_to_take);
    else if (job->result == STORE_OK && lock->row.broken)
        tell_broken(lock);
    else
        tell_loaded(lock, job->result == STORE_OK ? &lock->row : NULL);
}

struct token_lock *tokens_lock(const struct chain_id *id, const struct token_events *events, void *owner)
{
    static int64_t tickets;
    struct token_lock *lock = NEW(struct token_lock);
    lock->job.done = on_taken;
    lock->events = events;
    lock->owner = owner;
    lock->locking = true;
    lock->row.ticket = ++tickets;
    lock->row.id = *id;
    multimap_add(&locks, &lock->in_locks, chain_of(lock));
    admit_first(lock);
    return lock;
}

bool tokens_lock_holds(const struct token_lock *lock)
{
    return lock->term == lease_term();
}

static void save(struct database *database, struct store_job *job)
{
    if (!lock_of(job)->superseded)
        token_row_write(database, &lock_of(job)->row);
}

static void on_saved(struct store_job *job)
{
    struct token_lock *lock = lock_of(job);
    const struct token_events *events = lock->events;
    let_go(lock);
    bool retrying = job->result != STORE_OK && store_retry(job);
    if (!retrying)
        multimap_remove(&unsaved, &lock->in_unsaved);
    if (events)
        events->saved(lock->owner, job->result == STORE_OK);
    if (!retrying)
        lock_free(lock);
}

void tokens_save(struct token_lock *lock, const struct stored_tokens *tokens)
{
    assert(!lock->busy);
    token_row_forget_tokens(&lock->row);
    buffer_append(&lock->row.refresh_token, tokens->refresh_token.revealed);
    buffer_append(&lock->row.sealed_access_token, tokens->sealed_access_token);
    lock->row.access_expires_at = tokens->access_expires_at;

    struct token_lock *older = latest_unsaved(lock);
    if (older)
        older->superseded = true;
    multimap_add(&unsaved, &lock->in_unsaved, chain_of(lock));
    lock->busy = true;
    lock->job.done = on_saved;
    store_submit(&lock->job, STORE_SYNCED, save);
}

void tokens_unlock(struct token_lock *lock)
{
    let_go(lock);
    if (!lock->busy)
        end_unsaved(lock);
}

size_t tokens_unsaved(void)
{
    return unsaved.count;
}
