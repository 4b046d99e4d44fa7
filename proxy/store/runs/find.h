/* Finds runs by their idempotency key or their order key, at a cost that does not grow with the store.
 *
 * A caller's key is indexed by its SHA-256. One that Postern made is the run's id, and so costs no index
 * entry. Those that it made under format 1 are indexed by half of the digest, which handing over never meets.
 */
#pragma once

#include "proxy/store/runs/lookup.h"

/* For the store's thread: selects the summaries of up to `limit` runs, oldest first. The filter has a `key`
 * or an `order`. */
void find_by_keys(struct database *database, const struct run_filter *filter, int64_t limit);
