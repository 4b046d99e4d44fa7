/* A damaged page may cut sound ones off from their root, so every page is looked at by itself. Its table is
 * known from above if it can be, else from the pointer map, and else from the shape of its rows. */
#include "proxy/store/repair/salvage.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/engine.h"

enum {
    MOST_DEPTH = 20,
    STEP_BYTES = 1024 * 1024,
    /* An owner is one of these, or FIRST_SHELF plus a shelf's place. */
    NO_OWNER = 0,
    NOT_WANTED = 1,
    FIRST_SHELF = 2,
};

struct column {
    const char *name;
    enum sql_type type;
    bool not_null;
    bool has_default;
    bool is_row_id; /* its value is not in the record */
};

/* One pass over one view. */
struct pass {
    struct salvage *salvage;
    struct database *draft;
    int64_t format;
    struct view view;
    uint8_t *owners; /* of each page */
    struct record record;
    size_t uncommitted_bytes;
};

/* ---- The schema of the draft ---- */

static enum sql_type type_named(struct slice name)
{
    if (slice_equals(name, SLICE("TEXT")))
        return SQL_TEXT;
    return slice_equals(name, SLICE("BLOB")) ? SQL_BYTES : SQL_INTEGER;
}

static void read_columns(struct database *draft, struct shelf *shelf, struct arena *arena)
{
    shelf->columns = ARENA_NEW(arena, struct column, MOST_COLUMNS);
    SQL(draft,
        shelf->is_table ? "SELECT name, type, \"notnull\", dflt_value IS NOT NULL, pk AND type = 'INTEGER'"
                          " FROM pragma_table_info($1)"
                        : "SELECT name, '', 0, 0, 0 FROM pragma_index_info($1)",
        sql_text(slice_of(shelf->name)));
    while (sql_next(draft)) {
        assert(shelf->column_count < MOST_COLUMNS);
        struct column *column = &shelf->columns[shelf->column_count++];
        column->name = arena_copy(arena, sql_take_bytes(draft)).data;
        column->type = type_named(sql_take_bytes(draft));
        column->not_null = sql_take_integer(draft);
        column->has_default = sql_take_integer(draft);
        column->is_row_id = sql_take_integer(draft);
    }
}

static void read_shelves(struct salvage *salvage, struct database *draft)
{
    salvage->shelves = ARENA_NEW(&salvage->arena, struct shelf, UINT8_MAX - FIRST_SHELF);
    sql_run(draft,
            "SELECT name, type = 'table' FROM sqlite_schema"
            " WHERE tbl_name = 'runs' OR (type = 'table' AND name NOT LIKE 'sqlite%') ORDER BY rowid",
            NULL, 0);
    while (sql_next(draft)) {
        assert(salvage->count < UINT8_MAX - FIRST_SHELF);
        struct shelf *shelf = &salvage->shelves[salvage->count++];
        shelf->name = arena_copy(&salvage->arena, sql_take_bytes(draft)).data;
        shelf->is_table = sql_take_integer(draft);
    }
    for (size_t i = 0; i < salvage->count; i++)
        read_columns(draft, &salvage->shelves[i], &salvage->arena);
}

struct shelf *salvage_shelf(const struct salvage *salvage, struct slice name)
{
    for (size_t i = 0; i < salvage->count; i++)
        if (slice_equals(slice_of(salvage->shelves[i].name), name))
            return &salvage->shelves[i];
    return NULL;
}

/* A row that was written before a column was added ends early. */
static bool fits(const struct shelf *shelf, const struct record *record)
{
    bool fitting = shelf->is_table && record->count <= shelf->column_count;
    for (size_t i = 0; fitting && i < shelf->column_count; i++) {
        const struct column *column = &shelf->columns[i];
        enum sql_type type = i < record->count ? record->values[i].type : SQL_NULL;
        if (column->is_row_id)
            fitting = type == SQL_NULL;
        else if (type == SQL_NULL)
            fitting = !column->not_null || (i >= record->count && column->has_default);
        else
            fitting = type == column->type;
    }
    return fitting;
}

/* Only a table that has lost something can have rows astray. Those of SQLite's own sqlite_sequence are a
 * table's name and a number. */
static struct shelf *best_fit(const struct pass *pass)
{
    if (pass->record.count == 2 && salvage_shelf(pass->salvage, pass->record.values[0].bytes))
        return NULL;
    struct shelf *best = NULL;
    for (struct shelf *shelf = pass->salvage->shelves; shelf < pass->salvage->shelves + pass->salvage->count;
         shelf++)
        if ((shelf->has_losses || !shelf->has_root || pass->view.image->has_gap) &&
            fits(shelf, &pass->record) && (!best || shelf->column_count < best->column_count))
            best = shelf;
    return best;
}

/* ---- Whose each page is ---- */

static struct shelf *shelf_of(const struct pass *pass, uint8_t owner)
{
    return owner >= FIRST_SHELF ? &pass->salvage->shelves[owner - FIRST_SHELF] : NULL;
}

static void note_loss(struct shelf *shelf)
{
    if (shelf)
        shelf->has_losses = true;
}

static void claim_tree(struct pass *pass, uint32_t number, uint8_t owner, int depth)
{
    struct node node;
    bool is_free = number && number <= pass->view.page_count && !pass->owners[number];
    if (is_free)
        pass->owners[number] = owner;
    if (!is_free || depth > MOST_DEPTH || !tree_read(&node, &pass->view, number))
        note_loss(shelf_of(pass, owner));
    else if (!node.is_leaf)
        for (size_t i = 0; i <= node.cell_count; i++)
            claim_tree(pass, tree_child(&node, i), owner, depth + 1);
}

/* The columns are the kind, the name, the table's name, the root and the SQL. */
static bool is_of_schema(const struct record *record)
{
    const struct sql_value *values = record->values;
    return record->count == 5 && values[1].type == SQL_TEXT && values[2].type == SQL_TEXT &&
           values[3].type == SQL_INTEGER &&
           (slice_equals(values[0].bytes, SLICE("table")) || slice_equals(values[0].bytes, SLICE("index")));
}

static void claim_trees_named_in(struct pass *pass, const struct node *node)
{
    for (size_t i = 0; i < node->cell_count; i++) {
        if (!tree_record(node, i, &pass->record))
            continue;
        if (!is_of_schema(&pass->record))
            return;
        pass->owners[node->number] = NOT_WANTED;
        struct shelf *shelf = salvage_shelf(pass->salvage, pass->record.values[1].bytes);
        if (shelf)
            shelf->has_root = true;
        claim_tree(pass, (uint32_t)pass->record.values[3].integer,
                   shelf ? (uint8_t)(shelf - pass->salvage->shelves + FIRST_SHELF) : NOT_WANTED, 0);
    }
}

static void find_owners(struct pass *pass)
{
    struct node node;
    for (uint32_t number = 1, parent = 0; number <= pass->view.page_count; number++)
        if (!pass->owners[number] && tree_read(&node, &pass->view, number) && node.is_table && node.is_leaf &&
            view_use_of(&pass->view, number, &parent) != USE_OTHER)
            claim_trees_named_in(pass, &node);
}

static uint8_t owner_by_parents(const struct pass *pass, uint32_t number)
{
    for (int depth = 0; depth < MOST_DEPTH && !pass->owners[number]; depth++)
        if (view_use_of(&pass->view, number, &number) != USE_TREE || !number ||
            number > pass->view.page_count)
            return NO_OWNER;
    return pass->owners[number];
}

/* ---- Rows ---- */

static const char *insert_for(struct shelf *shelf, size_t count, struct arena *arena)
{
    if (shelf->inserts[count])
        return shelf->inserts[count];
    SCOPED(buffer_release) struct buffer names = {0};
    SCOPED(buffer_release) struct buffer values = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_format(&names, "%s%s", i ? ", " : "", shelf->columns[i].name);
        buffer_format(&values, "%s$%zu", i ? ", " : "", i + 1);
    }
    return shelf->inserts[count] = arena_format(arena, "INSERT OR IGNORE INTO %s (%s) VALUES (%s)",
                                                shelf->name, names.data, values.data)
                                       .data;
}

/* Newer pages come first, so of two rows with one key the newer stays. */
static void save_row(struct pass *pass, struct shelf *shelf, bool is_sure)
{
    struct record *record = &pass->record;
    for (size_t i = 0; i < record->count; i++)
        if (shelf->columns[i].is_row_id)
            record->values[i] = sql_integer(record->row_id);
    sql_run(pass->draft, insert_for(shelf, record->count, &pass->salvage->arena), record->values,
            record->count);
    if (!sql_changed(pass->draft))
        return;
    shelf->saved++;
    shelf->unsure += !is_sure;
    if (!is_sure && strcmp(shelf->name, "runs") == 0)
        SQL(pass->draft, "INSERT INTO unsure VALUES ($1)", sql_integer(record->row_id));
    pass->uncommitted_bytes += record->bytes.length;
    if (pass->uncommitted_bytes < STEP_BYTES || sql_failed(pass->draft))
        return;
    pass->uncommitted_bytes = 0;
    pass->draft->engine->commit(pass->draft);
    pass->draft->engine->begin(pass->draft, false);
}

static void save_rows(struct pass *pass, const struct node *node, uint8_t owner, bool is_sure)
{
    struct shelf *expected = shelf_of(pass, owner);
    for (size_t i = 0; node->is_table && node->is_leaf && i < node->cell_count; i++) {
        struct shelf *shelf = NULL;
        if (tree_record(node, i, &pass->record))
            shelf = expected && fits(expected, &pass->record) ? expected : best_fit(pass);
        if (shelf)
            save_row(pass, shelf, is_sure);
        if (shelf != expected)
            note_loss(expected);
    }
}

/* Format 1 made its digests of keys in another way. */
static void save_trace(struct pass *pass, const struct shelf *index)
{
    static const char *const names[] = {"id", "connection", "tenant", "state", "key_digest"};
    static const enum sql_type types[] = {SQL_TEXT, SQL_TEXT, SQL_TEXT, SQL_INTEGER, SQL_BYTES};
    const struct record *record = &pass->record;
    struct sql_value values[1 + COUNT_OF(names)] = {record->values[record->count - 1]};
    if (record->count != index->column_count + 1 || values[0].type != SQL_INTEGER)
        return;
    for (size_t i = 0; i < index->column_count; i++)
        for (size_t j = 0; j < COUNT_OF(names) - (pass->format == 1); j++)
            if (strcmp(index->columns[i].name, names[j]) == 0 && record->values[i].type == types[j])
                values[1 + j] = record->values[i];
    sql_run(
        pass->draft,
        "INSERT INTO traces SELECT $1, $2, $3, $4, $5, $6 WHERE $1 NOT IN (SELECT number FROM runs)"
        " ON CONFLICT DO UPDATE SET id = coalesce(id, $2), connection = coalesce(connection, $3),"
        " tenant = coalesce(tenant, $4), state = coalesce(state, $5), key_digest = coalesce(key_digest, $6)",
        values, COUNT_OF(values));
}

static void save_traces(struct pass *pass, const struct node *node, uint8_t owner, bool is_sure)
{
    (void)is_sure;
    const struct shelf *index = shelf_of(pass, owner);
    for (size_t i = 0; index && !index->is_table && !node->is_table && i < node->cell_count; i++)
        if (tree_record(node, i, &pass->record))
            save_trace(pass, index);
}

/* ---- Pages ---- */

typedef void page_saver(struct pass *pass, const struct node *node, uint8_t owner, bool is_sure);

/* A free page keeps the rows that it had, so one that neither its parent nor the map vouches for is unsure.
 */
static void save_page(struct pass *pass, uint32_t number, page_saver *save)
{
    const struct image *image = pass->view.image;
    struct node node;
    if (sql_failed(pass->draft) || !tree_read(&node, &pass->view, number))
        return;
    bool was_reached = pass->owners[number] && !image->has_gap;
    enum page_use use = was_reached ? USE_TREE : view_use_of(&pass->view, number, &(uint32_t){0});
    uint8_t owner = owner_by_parents(pass, number);
    if (use != USE_OTHER && (owner != NOT_WANTED || image->has_gap))
        save(pass, &node, owner,
             image->has_gap ? pass->view.frames[number] > image->certain : use == USE_TREE);
}

/* From the last frame back to the gap. */
static void save_later_pages(struct pass *pass, page_saver *save)
{
    const struct image *image = pass->view.image;
    for (size_t frame = image->log.count; frame > image->before_gap; frame--) {
        uint32_t number = image->log.frames[frame - 1].page;
        if (number && number <= pass->view.page_count && pass->view.frames[number] == frame)
            save_page(pass, number, save);
    }
}

/* Those that are known to be in use go first. */
static void save_earlier_pages(struct pass *pass, page_saver *save)
{
    for (int owned = 1; owned >= 0; owned--)
        for (uint32_t number = 1; number <= pass->view.page_count; number++)
            if ((pass->owners[number] != NO_OWNER) == owned)
                save_page(pass, number, save);
}

static void pass_begin(struct pass *pass)
{
    pass->owners = memory_new_array((size_t)pass->view.page_count + 1, 1);
}

static void pass_release(struct pass *pass)
{
    view_release(&pass->view);
    free(pass->owners);
    record_release(&pass->record);
}

void salvage_rows(struct salvage *salvage, const struct image *image, struct database *draft, int64_t format)
{
    read_shelves(salvage, draft);
    sql_run(draft, "CREATE TEMP TABLE unsure (number {key})", NULL, 0);
    sql_run(draft, "CREATE TEMP TABLE traces (number {key}, id, connection, tenant, state, key_digest)", NULL,
            0);
    SCOPED(pass_release) struct pass earlier = {salvage, draft, format, view_of(image, image->before_gap)};
    SCOPED(pass_release) struct pass later = {salvage, draft, format, view_of(image, image->log.count)};
    pass_begin(&earlier);
    pass_begin(&later);
    find_owners(&earlier);
    if (image->before_gap < image->log.count)
        find_owners(&later);

    static page_saver *const savers[] = {save_rows, save_traces};
    for (size_t i = 0; i < COUNT_OF(savers); i++) {
        save_later_pages(&later, savers[i]);
        save_earlier_pages(&earlier, savers[i]);
    }
}
