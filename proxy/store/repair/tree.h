/* Reads one page of a table or an index (sqlite.org/fileformat2.html, 1.6 and 2.1). Nothing in it is trusted,
 * since a page without a checksum may hold anything. */
#pragma once

#include "proxy/store/engine/sql.h"
#include "proxy/store/repair/image.h"

enum {
    MOST_COLUMNS = 96
};

struct node {
    const struct view *view;
    uint32_t number;
    bool is_leaf;
    bool is_table;
    size_t cell_count;
    size_t header_at;
    uint8_t page[UNGUARDED_PAGE_BYTES];
};

/* False if the page cannot be read, or is not one of a tree. */
MUST_USE bool tree_read(struct node *node, const struct view *view, uint32_t number);
/* One that is not a leaf has a child for each cell, and one more. 0 if it cannot be read. */
uint32_t tree_child(const struct node *node, size_t index);

/* A table's row, or an index's entry, whose last value is its row's id. A zeroed one is ready for use. */
struct record {
    int64_t row_id;
    size_t count;
    struct sql_value values[MOST_COLUMNS];
    struct buffer bytes;
};

/* For any cell but those of a table's inner pages. False unless all of it can be read. */
MUST_USE bool tree_record(const struct node *node, size_t index, struct record *record);
void record_release(struct record *record);
