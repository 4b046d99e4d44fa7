#include "proxy/store/seal/stretch.h"

#include "proxy/store/seal/envelope.h"

enum {
    FEWEST_ROWS = 16,
    MOST_ROWS = 4096,
    MOST_BYTES = 16 * 1024 * 1024, /* SQLite reads a whole value to look at its label */
    MOST_SOUGHT_ROWS = 256,
    MOST_SOUGHT_BYTES = 512 * 1024,
};

struct row_key row_key_take(struct database *database, const struct sealed_table *table, struct arena *arena)
{
    struct row_key key = {0};
    for (size_t i = 0; table->key[i]; i++) {
        key.values[i] = sql_take(database);
        if (key.values[i].type != SQL_INTEGER)
            key.values[i].bytes = arena_copy(arena, key.values[i].bytes);
    }
    if (table->key_begins_with_text)
        key.values[0].type = SQL_TEXT;
    return key;
}

static void take_rows(struct database *database, struct stretch *stretch)
{
    int64_t bytes = 0;
    int64_t sought_bytes = 0;
    while (bytes < MOST_BYTES && sought_bytes < MOST_SOUGHT_BYTES && stretch->sought < MOST_SOUGHT_ROWS &&
           sql_next(database)) {
        stretch->rows++;
        stretch->last = row_key_take(database, &sealed_tables[stretch->table], &stretch->arena);
        bool sought = sql_take_integer(database);
        int64_t length = sql_take_integer(database);
        bytes += length;
        sought_bytes += sought ? length : 0;
        if (sought && stretch->sought++ == 0)
            stretch->first_sought = stretch->last;
    }
}

/* It asks for about as many rows as the last stretch had room for. */
struct stretch stretch_after(struct database *database, const struct stretch *before, enum seeking seeking,
                             key_id key)
{
    struct stretch stretch = {.table = before->table};
    const struct sealed_table *table = &sealed_tables[stretch.table];
    const struct stretch_statements *statements =
        seeking == SEEK_UNDER_KEY ? &statements_of(table)->with_label : &statements_of(table)->without_label;
    struct envelope_label label = envelope_label(key);
    struct sql_value values[2 + MOST_KEY_COLUMNS] = {
        sql_bytes((struct slice){label.bytes, sizeof label.bytes}),
        sql_integer(LESSER(FEWEST_ROWS + 2 * before->rows, MOST_ROWS)),
    };
    memcpy(values + 2, before->last.values, sizeof before->last.values);
    if (before->rows)
        sql_run(database, statements->next, values, 2 + names_count(table->key));
    else
        sql_run(database, statements->first, values, 2);
    take_rows(database, &stretch);
    stretch.table += stretch.rows == 0;
    return stretch;
}

void stretch_release(struct stretch *stretch)
{
    arena_release(&stretch->arena);
    *stretch = (struct stretch){0};
}
