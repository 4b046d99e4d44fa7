/* A configured refresh token and those that the issuer has given in its place. It is held by every
 * connection, and every generation of its settings, that has that token, so none of them falls back to a
 * spent one. */
#pragma once

#include "policy/value/secret.h"
#include "proxy/store/tokens/tokens.h"

struct refresh_chain;

/* `scope` is NO_SCOPE, or the number in the store of the tenant whose token it is. */
struct refresh_chain *refresh_chain_get(int64_t scope, struct secret configured);
void refresh_chain_free(struct refresh_chain *chain);

/* See tokens_lock(). */
struct token_lock *refresh_chain_lock(const struct refresh_chain *chain, const struct token_events *events,
                                      void *owner);
/* The token to send, given what the lock loaded. Empty if that cannot be known until the store is back. */
struct secret refresh_chain_choose(struct refresh_chain *chain, bool store_available, struct secret stored);
/* Takes note of the issuer's `next` token, which may be empty. Returns whether it is a new one. */
bool refresh_chain_advance(struct refresh_chain *chain, struct secret next);
