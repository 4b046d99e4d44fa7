/* The keys of `storeKey`. They are set before a store is opened and then stay, so any thread may read them.
 */
#pragma once

#include <inttypes.h>

#include "policy/settings/settings.h"

/* A key is known by a number that is derived from it and tells nothing of it. */
typedef int64_t key_id;
#define NO_KEY ((key_id)0)
#define KEY_ID_FORMAT "%012" PRIx64
enum {
    KEY_ID_BYTES = 6
};

/* Copies them. */
void keys_set(struct store_keys keys);
/* The one that seals, or NO_KEY. */
key_id keys_first(void);
/* Empty if it is not among them. */
struct secret keys_find(key_id id);

key_id key_id_of(const struct store_key *key);
/* Appends a phrase that says which there are. */
void keys_describe(struct buffer *out);
