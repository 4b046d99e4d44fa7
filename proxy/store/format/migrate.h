/* Brings a store that is empty, or of an older format, up to date. */
#pragma once

#include "proxy/store/engine/sql.h"

/* Inside a transaction that has written nothing, and leaves it to be committed. Fails, having written
 * nothing, on a store from a newer Postern. */
void store_migrate(struct database *database);

/* These are for a database's `admit`, so that a later Postern shuts this one out by ending its sessions. */
void format_require_current(struct database *database);
/* For windows, paces and pauses, whose tables are the same in all the formats that this Postern knows. */
void format_require_known(struct database *database);
