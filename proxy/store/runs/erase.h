/* Deleting runs, with all that belongs to them. For the store's thread. */
#pragma once

#include "proxy/store/engine/sql.h"

/* Ends every DELETE FROM runs, which erase_deleted() must follow. */
#define RETURNING_DELETED " RETURNING number, state, bytes"

/* Deletes what other tables hold of those runs, takes them out of the ledger, and returns how many they were.
 */
int64_t erase_deleted(struct database *database);

/* The same in two halves, for a job that takes its rows later. */
struct erasure {
    int64_t count;
    struct buffer numbers;
};

void erase_take(struct database *database, struct erasure *erasure);
void erase_belongings(struct database *database, struct erasure *erasure);
void erasure_release(struct erasure *erasure);
