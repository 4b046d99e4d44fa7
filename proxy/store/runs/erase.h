/* Deleting runs, with all that belongs to them. For the store's thread. */
#pragma once

#include "proxy/store/engine/sql.h"

/* Ends every DELETE FROM runs, which erase_deleted() must follow. */
#define RETURNING_DELETED " RETURNING number, state, bytes"

/* Deletes what other tables hold of those runs, takes them out of the ledger, and returns how many they were.
 */
int64_t erase_deleted(struct database *database);
