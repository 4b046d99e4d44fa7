/* Brings a store that is empty, or of an older format, up to date. */
#pragma once

#include "proxy/store/engine/sql.h"

/* Inside a transaction. Fails, having written nothing, on a store from a newer Postern. */
void store_migrate(struct database *database);
