/* Copies every row that can be read from a damaged store to an empty one of the same format. It knows the
 * tables only by that one's schema. */
#pragma once

#include "policy/value/arena.h"
#include "proxy/store/repair/tree.h"

/* A table, or an index of `runs`. */
struct shelf {
    const char *name;
    bool is_table;
    size_t column_count;
    struct column *columns;
    const char *inserts[MOST_COLUMNS + 1]; /* by how many values they take; made when first needed */

    bool has_root;
    bool has_losses; /* some of its pages or rows could not be read */
    int64_t saved;
    int64_t unsure; /* of those, the rows that may be out of date */
};

/* A zeroed one is ready for use. */
struct salvage {
    struct shelf *shelves;
    size_t count;
    struct arena arena; /* also holds the text of statements, so it outlives the database */
};

/* Inside a transaction of `draft`, and leaves one under way. It also fills two temporary tables:
 *
 *   unsure (number)                                             runs whose row may be out of date
 *   traces (number, id, connection, tenant, state, key_digest)  what indexes tell of runs whose row is lost
 */
void salvage_rows(struct salvage *salvage, const struct image *image, struct database *draft, int64_t format);
/* NULL if there is none. */
struct shelf *salvage_shelf(const struct salvage *salvage, struct slice name);
