#include "proxy/auth/refresh_chain.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/store.h"
#include "proxy/store/tokens/naming.h"

struct refresh_chain {
    struct named_chain named;
    size_t references;
    struct buffer newest;
    bool rotates;   /* its issuer has been seen to give a new token */
    bool consulted; /* the store has been read, so `newest` is more than a guess */
};

struct refresh_chain *refresh_chain_get(int64_t scope, struct secret configured)
{
    SCOPED(chain_id_wipe) struct chain_id id = chain_id_of(scope, configured);
    struct named_chain *named = naming_find(&id);
    struct refresh_chain *chain =
        named ? OWNER_OF(named, struct refresh_chain, named) : NEW(struct refresh_chain);
    if (!named) {
        chain->named.id = id;
        buffer_append(&chain->newest, configured.revealed);
        naming_add(&chain->named);
    }
    chain->references++;
    return chain;
}

void refresh_chain_free(struct refresh_chain *chain)
{
    if (!chain || --chain->references)
        return;
    naming_remove(&chain->named);
    chain_id_wipe(&chain->named.id);
    buffer_release_secret(&chain->newest);
    free(chain);
}

struct token_lock *refresh_chain_lock(const struct refresh_chain *chain, const struct token_events *events,
                                      void *owner)
{
    return tokens_lock(&chain->named.id, events, owner);
}

bool refresh_chain_advance(struct refresh_chain *chain, struct secret next)
{
    if (next.revealed.length == 0 || secret_matches(next, buffer_slice(&chain->newest)))
        return false;
    buffer_release_secret(&chain->newest);
    buffer_append(&chain->newest, next.revealed);
    chain->rotates = true;
    return true;
}

struct secret refresh_chain_choose(struct refresh_chain *chain, bool store_available, struct secret stored)
{
    /* Another replica may have refreshed since we did, or be doing so now. */
    if (!store_available && store_is_shared())
        return (struct secret){0};
    /* The next token could never be saved, so after the repair this one would be spent again. */
    if (!store_available && store_status()->damaged && chain->rotates)
        return (struct secret){0};
    refresh_chain_advance(chain, stored);
    chain->consulted |= store_available || stored.revealed.length;
    /* An issuer that is sent a spent token may revoke all its successors (RFC 9700, 4.14.2), so never guess.
     */
    return (struct secret){chain->consulted ? buffer_slice(&chain->newest) : (struct slice){0}};
}
