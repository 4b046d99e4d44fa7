/* Rows of text, printed in aligned columns; in colour on a terminal. */
#pragma once

#include "policy/value/arena.h"

enum {
    TABLE_MOST_COLUMNS = 10
};

struct cell {
    const char *text;
    const char *style; /* or NULL */
};

/* Zeroed, it is empty. Its first row is the heading. */
struct table {
    struct arena arena; /* also for the cells' own text */
    struct row *first;
    struct row *last;
    size_t widths[TABLE_MOST_COLUMNS];
};

/* Copies the text, and makes it harmless. */
void table_add(struct table *table, const struct cell *cells, size_t count);
#define TABLE_ADD(table, ...) \
    table_add((table), (const struct cell[]){__VA_ARGS__}, COUNT_OF(((const struct cell[]){__VA_ARGS__})))

bool table_has_rows(const struct table *table);
void table_print(const struct table *table);
void table_release(struct table *table);

/* The colour for a connection's health, a problem's severity or a run's state, or NULL. */
const char *style_of_state(const char *state);
