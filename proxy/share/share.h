/* Windows, paces and pauses, shared through a PostgreSQL store. With any other store none of this runs. */
#pragma once

#include "policy/value/buffer.h"
#include "policy/value/secret.h"

/* Follows store_open(). `attach` opens what is to be shared. If the store is healthy, this blocks until that
 * knows of the pauses in force. False, with a sentence in `error`, if its thread cannot start. */
MUST_USE bool share_open(struct secret store, void (*attach)(void), struct buffer *error);
bool share_is_open(void);
/* Has the pauses and the windows' use read soon, for what was opened since. */
void share_refresh(void);
/* Blocks until what was closed before it has been given back. */
void share_close(void);
