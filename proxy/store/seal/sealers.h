/* The table `sealers` says under which keys the store may hold something, so that a start need not look. A
 * process enters its key before it seals anything, and a row goes only when nothing is left under its key.
 * For the store's thread. */
#pragma once

#include "proxy/store/engine/sql.h"

/* In the transaction that opens the store. Refuses the store if it holds something under a key that we lack.
 */
void sealers_open(struct database *database);
void sealers_enter(struct database *database);
/* For the loop's thread: enters our key again. While we had no lease, another may have taken us for gone. */
void sealers_return(void);

/* A rekey marks the rows of other keys before it begins, and forgets those at its end. Each returns a phrase
 * in `obstacle` if another process seals with another key, or has done so since the mark. */
void sealers_mark(struct database *database, struct buffer *obstacle);
void sealers_check(struct database *database, struct buffer *obstacle);
void sealers_forget_marked(struct database *database);
