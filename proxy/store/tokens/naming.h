/* How long a chain is kept: until 90 days after the last time that any configuration, or its tenant, named
 * it.
 */
#pragma once

#include "policy/value/map.h"
#include "proxy/store/tokens/chain_id.h"

/* ---- For the loop's thread ---- */

/* Embed it, zeroed, in its owner. */
struct named_chain {
    struct map_entry by_name;
    struct chain_id id;
};

/* The store is told of the configuration's chains soon after one is added, and every hour. Their tokens of
 * format 1 are encrypted then, and chains whose time is up are erased. */
void naming_add(struct named_chain *chain);
void naming_remove(struct named_chain *chain);
/* NULL unless it was added. */
struct named_chain *naming_find(const struct chain_id *id);

/* Once the store has opened, and before it closes. */
void naming_start(void);
void naming_stop(void);

/* ---- For the store's thread, inside a job that changes a tenant ---- */

/* The scope now has this configured token. The 90 days of its other chains begin. */
void chains_name_only(struct database *database, int64_t scope, struct secret configured);
void chains_erase(struct database *database, int64_t scope);
