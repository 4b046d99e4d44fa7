/* Rotated refresh tokens, kept in the store. For the loop's thread.
 *
 * A refresh is: tokens_lock(), ask the issuer, then tokens_save() or tokens_unlock(). Callbacks never fire
 * from inside these functions, and any of them may be called from inside a callback. */
#pragma once

#include "policy/runs/times.h"
#include "proxy/store/tokens/chain_id.h"

struct token_lock;

/* Either token may be empty. */
struct stored_tokens {
    struct secret refresh_token;
    struct slice sealed_access_token;
    store_ms access_expires_at; /* with no access token: when the issuer may be asked for one */
};

struct token_events {
    /* `tokens` is valid during the call. `available`
     * is false if the store could not be read; the lock is then held against this process only. */
    void (*loaded)(void *owner, bool available, const struct stored_tokens *tokens);
    /* The lock is gone. `synced` is false if the store is away: the token is then written as soon as it is
     * back, and until then it is what tokens_lock() loads, or a shared store is not `available`. */
    void (*saved)(void *owner, bool synced);
};

/* Takes the right to refresh a chain's token, and loads it. `id` is copied. The locks of one chain take
 * turns, first come first served within a process. Another replica's lasts as long as its lease. */
struct token_lock *tokens_lock(const struct chain_id *id, const struct token_events *events, void *owner);
/* After `loaded`. False once another replica may have taken it over. */
bool tokens_lock_holds(const struct token_lock *lock);
/* After `loaded`: stores a copy of `tokens`, and unlocks. Without a refresh token the stored one stays. */
void tokens_save(struct token_lock *lock, const struct stored_tokens *tokens);
/* At any time before `saved`. No event follows, but a save that was begun still happens. */
void tokens_unlock(struct token_lock *lock);

/* How many tokens are not on disk yet. */
size_t tokens_unsaved(void);
