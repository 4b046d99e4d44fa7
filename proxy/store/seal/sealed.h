/* The way into and out of every column that holds users' content. For the store's thread. */
#pragma once

#include "proxy/store/engine/sql.h"

/* Where a value belongs. */
struct spot {
    const char *column; /* its name, which no other sealed column has */
    struct slice row;   /* a run's id, or whatever else names the row for good */
    int64_t numbers[2]; /* for what `row` alone does not tell apart */
};

static inline struct spot spot_of(const char *column, struct slice row)
{
    return (struct spot){column, row};
}

/* A value for the next sql_run(). */
struct sql_value sql_sealed(struct database *database, struct spot spot, struct slice plain);
/* Takes the row's next column. Valid until the next row, or the next call of this. */
struct slice sql_take_sealed(struct database *database, struct spot spot);
