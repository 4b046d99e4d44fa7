/* The way into and out of every column that holds users' content. For the store's thread. Each such column is
 * listed in columns.c. */
#pragma once

#include "proxy/store/engine/sql.h"
#include "proxy/store/seal/envelope.h"

static inline struct spot spot_of(const char *column, struct slice row)
{
    return (struct spot){column, row};
}

/* A value for the next sql_run(). */
struct sql_value sql_sealed(struct database *database, struct spot spot, struct slice plain);
/* Takes the row's next column, and fails the transaction if it does not open. Valid until the next row, or
 * the next call of this. */
struct slice sql_take_sealed(struct database *database, struct spot spot);
/* The same for a job that must go on, since it serves other rows too. A value that does not open is logged
 * and gives the empty slice, and `worst` is raised to why. */
struct slice sql_try_sealed(struct database *database, struct spot spot, enum opening *worst);
/* The same for a value that has been taken already. */
struct slice sql_open_sealed(struct database *database, struct spot spot, struct slice stored,
                             enum opening *worst);
/* Fails the transaction for the last value that did not open. */
void sql_fail_unopened(struct database *database);

/* For database_close(). */
void sealing_release(struct database *database);
