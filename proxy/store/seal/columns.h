/* Every sealed column, and the statements that go through them all. */
#pragma once

#include "proxy/store/engine/sql.h"

enum {
    MOST_KEY_COLUMNS = 3,
    MOST_SEALED_COLUMNS = 12
};

struct sealed_table {
    const char *name;
    const char *what;                      /* its rows, for progress */
    const char *key[MOST_KEY_COLUMNS + 1]; /* its primary key. Both lists end with NULL */
    const char *columns[MOST_SEALED_COLUMNS + 1];
    const char *spot;          /* SQL for a spot's `row` and its two `numbers` */
    bool key_begins_with_text; /* which PostgreSQL gives as bytes, but does not take so */
    bool always_sealed;
    void (*count_growth)(int64_t bytes); /* if the ledger counts its values as they are stored */
};

extern const struct sealed_table sealed_tables[];
extern const size_t sealed_table_count;

/* A label is an envelope_label. These give the key of each of the next rows, whether it has a value that is
 * sought, and the length of all its values. They take a label, a limit and, unless first, the key to go on
 * from.
 */
struct stretch_statements {
    const char *first;
    const char *next;
};

struct table_statements {
    struct stretch_statements with_label;
    struct stretch_statements without_label; /* an empty value is never sought */
    /* Takes a label and two keys. Locks the rows from one to the other that have a value without the label,
     * and gives each one's key, spot and values. It passes over those that are locked already. */
    const char *lock;
    /* Takes the values and a key. NULL leaves a value as it is. */
    const char *update;
};

/* They last as long as the process. For one thread at a time. */
const struct table_statements *statements_of(const struct sealed_table *table);
size_t names_count(const char *const *names);
