/* Goes through the rows of every sealed table, a bounded stretch at a time, by their labels alone. For the
 * store's thread. */
#pragma once

#include "proxy/store/seal/columns.h"
#include "proxy/store/seal/keys.h"

struct row_key {
    struct sql_value values[MOST_KEY_COLUMNS];
};

/* `arena` gets its bytes. */
struct row_key row_key_take(struct database *database, const struct sealed_table *table, struct arena *arena);

/* A zeroed one comes before the first. */
struct stretch {
    size_t table; /* `sealed_table_count` after the last */
    int64_t rows; /* 0 if it stands before the first row of its table */
    struct row_key last;
    int64_t sought; /* how many of its rows are */
    struct row_key first_sought;
    struct arena arena;
};

enum seeking {
    SEEK_UNDER_KEY,
    SEEK_NOT_UNDER_KEY
};

struct stretch stretch_after(struct database *database, const struct stretch *before, enum seeking seeking,
                             key_id key);
void stretch_release(struct stretch *stretch);

static inline bool stretch_is_last(const struct stretch *stretch)
{
    return stretch->table == sealed_table_count;
}
