/* The store's tables, as this Postern makes them. For the store's thread, inside a transaction. */
#pragma once

#include "proxy/store/engine/sql.h"

enum {
    STORE_FORMAT = 2
};

/* Each makes those that a store of `format` lacks, or has in another form. An empty store's format is 0. */
void schema_add_tables(struct database *database, int64_t format);
void schema_add_indexes(struct database *database, int64_t format);
