#include "proxy/store/copy.h"

#include "policy/value/arena.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/opening.h"
#include "proxy/store/format/moved.h"
#include "proxy/store/ledger.h"

enum {
    MOST_TABLES = 64,
    REPORT_GAP_MS = 1000
};

/* What a report calls a table's rows, where its name would not do. NULL is for none. */
static const struct {
    const char *table;
    const char *what;
} row_names[] = {
    {"parts", "parts of bodies and datasets"},
    {"seen", "cursors of walks"},
    {"excerpts", "answers to failed asks"},
    {"audit", "audit records"},
    {"chains", "refresh tokens"},
    {"tokens", "refresh tokens of Postern 0.1"},
    {"sealers", NULL},
    {"ledger", NULL},
    {"uploads", NULL},
};

struct copy {
    const char *folder;
    enum moved_mark mark; /* as it was found */
    struct database *source;
    struct database *target;
    const char *tables[MOST_TABLES];
    size_t table_count;
    void (*report)(struct copy_progress progress);
    struct arena texts; /* of statements, which are known by their address */
};

static bool has_failed(const struct copy *copy)
{
    return sql_failed(copy->source) || sql_failed(copy->target);
}

static int64_t ask_number(struct database *database, struct slice text)
{
    sql_run(database, text.data, NULL, 0);
    return sql_next(database) ? sql_take_integer(database) : 0;
}

/* Every table of the format, so none can be forgotten, but for those that only running replicas have use for.
 */
static void find_tables(struct copy *copy)
{
    sql_run(
        copy->target,
        "SELECT CAST(tablename AS TEXT) FROM pg_tables WHERE schemaname = 'postern'"
        " AND tablename NOT IN ('version', 'leases', 'holdings', 'pauses') ORDER BY tablename <> 'runs', 1",
        NULL, 0);
    while (sql_next(copy->target)) {
        struct slice name = sql_take_bytes(copy->target);
        /* The schema may hold a table that is not Postern's. */
        SQL(copy->source, "SELECT 1 FROM sqlite_schema WHERE name = $1", sql_text(name));
        if (!sql_next(copy->source))
            continue;
        assert(copy->table_count < MOST_TABLES);
        copy->tables[copy->table_count++] = arena_copy(&copy->texts, name).data;
    }
}

static const char *row_name(const char *table)
{
    for (size_t i = 0; i < COUNT_OF(row_names); i++)
        if (strcmp(row_names[i].table, table) == 0)
            return row_names[i].what;
    return table;
}

/* The locks keep a replica from writing. A table that is not worth a report holds only what a Postern writes
 * by starting, which the source's rows replace. */
static void clear_target(struct copy *copy)
{
    sql_run(copy->target, "LOCK TABLE leases", NULL, 0);
    if (ask_number(copy->target, SLICE("SELECT count(*) FROM leases WHERE expires_at > {now}")))
        sql_fail(copy->target, "a Postern is using it; stop that one first");
    for (size_t i = 0; i < copy->table_count; i++) {
        const char *table = copy->tables[i];
        sql_run(copy->target, arena_format(&copy->texts, "LOCK TABLE %s", table).data, NULL, 0);
        if (!row_name(table))
            sql_run(copy->target, arena_format(&copy->texts, "DELETE FROM %s", table).data, NULL, 0);
        else if (ask_number(copy->target,
                            arena_format(&copy->texts, "SELECT EXISTS (SELECT FROM %s)", table)))
            sql_fail(copy->target, "it is not empty: it holds %s%s", row_name(table),
                     copy->mark == MOVING
                         ? ". If an earlier copy to it was cut off, then that one is complete"
                         : "");
    }
}

/* Both have the same schema, so a row's columns go across in their order. */
static const char *spell_insert(struct copy *copy, const char *table, size_t columns)
{
    SCOPED(buffer_release) struct buffer values = {0};
    for (size_t i = 1; i <= columns; i++)
        buffer_format(&values, "%s$%zu", i > 1 ? ", " : "", i);
    return arena_format(&copy->texts, "INSERT INTO %s VALUES (%s)", table, values.data).data;
}

static void copy_table(struct copy *copy, const char *table)
{
    struct copy_progress progress = {
        row_name(table), 0,
        ask_number(copy->source, arena_format(&copy->texts, "SELECT count(*) FROM %s", table))};
    if (progress.total == 0)
        return;
    size_t columns = (size_t)ask_number(
        copy->source, arena_format(&copy->texts, "SELECT count(*) FROM pragma_table_info('%s')", table));
    struct sql_value *values = ARENA_NEW(&copy->texts, struct sql_value, columns + 1);
    const char *insert = spell_insert(copy, table, columns);

    sql_run(copy->source, arena_format(&copy->texts, "SELECT * FROM %s", table).data, NULL, 0);
    for (mono_ms reported_at = since_boot(); !sql_failed(copy->target) && sql_next(copy->source);) {
        for (size_t i = 0; i < columns; i++)
            values[i] = sql_take(copy->source);
        sql_run(copy->target, insert, values, columns);
        if (++progress.copied < progress.total && progress.what &&
            since_boot() >= reported_at + REPORT_GAP_MS) {
            reported_at = since_boot();
            copy->report(progress);
        }
    }
    copy->target->engine->settle(copy->target);
    if (progress.what && !has_failed(copy))
        copy->report(progress);
}

/* The numbers of rows that were deleted are not used again either. */
static void copy_sequences(struct copy *copy)
{
    sql_run(copy->source,
            "SELECT numbered.name, key.name, seq FROM sqlite_sequence AS numbered,"
            " pragma_table_info(numbered.name) AS key WHERE key.pk AND seq > 0",
            NULL, 0);
    while (sql_next(copy->source)) {
        struct sql_value values[3];
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = sql_take(copy->source);
        sql_run(copy->target, "SELECT setval(pg_get_serial_sequence($1, $2), $3)", values, COUNT_OF(values));
    }
}

/* Every wait keeps what it had left by the source's clock. */
static void shift_times(struct copy *copy)
{
    store_ms now = ledger_read_clock(copy->target);
    span_ms shift = now - ledger_read_clock(copy->source);
    if (has_failed(copy) || (shift > -SECOND_MS && shift < SECOND_MS))
        return;
        // clang-format off
#define SHIFT(column) column " = CASE WHEN " column " < $2 THEN " column " + $1 ELSE " column " END"
    SQL(copy->source,
        "UPDATE runs SET " SHIFT("began_at") ", " SHIFT("ended_at") ", " SHIFT("not_before") ", "
        SHIFT("due_at") ", " SHIFT("former_due_at") ", " SHIFT("first_claimed_at"),
        sql_integer(shift), sql_integer(NEVER / 2));
#undef SHIFT
    // clang-format on
}

/* Commits neither. */
static void fill_target(struct copy *copy)
{
    sql_run(copy->target, "SET LOCAL idle_in_transaction_session_timeout = 0", NULL, 0);
    find_tables(copy);
    clear_target(copy);
    sql_run(copy->source, "SAVEPOINT unshifted", NULL, 0);
    shift_times(copy);
    for (size_t i = 0; i < copy->table_count && !has_failed(copy); i++)
        copy_table(copy, copy->tables[i]);
    copy_sequences(copy);
    sql_run(copy->source, "ROLLBACK TO unshifted", NULL, 0);
    copy->target->engine->settle(copy->target);
}

/* The mark comes first, so wherever this is cut off, at most one of the two can be served from. Returns
 * whether the target has the copy. */
static bool commit_target(struct copy *copy)
{
    moved_write(copy->source, copy->folder, MOVING);
    if (!has_failed(copy))
        copy->target->engine->commit(copy->target);
    bool committed = !has_failed(copy);
    if (!committed && !copy->target->in_doubt && copy->mark == NOT_MOVED)
        moved_write(copy->source, copy->folder, NOT_MOVED);
    return committed;
}

/* Postern 0.1 knows no mark, but refuses a later format, so the migration of a folder of its is kept. If this
 * fails the copy is whole all the same, and the first mark stays. */
static void close_source(struct copy *copy)
{
    moved_write(copy->source, copy->folder, MOVED);
    if (!sql_failed(copy->source))
        copy->source->engine->commit(copy->source);
    database_close(copy->source, !sql_failed(copy->source));
}

/* Unlike any other use of a folder, this one goes on where an earlier copy was cut off. */
static struct database *open_source(struct copy *copy, struct buffer *error)
{
    struct secret location = {slice_of(copy->folder)};
    SCOPED(buffer_release) struct buffer cause = {0};
    struct database *database = sqlite_open(copy->folder, &cause);
    if (!database) {
        database_explain(location, cause.data, error);
        return NULL;
    }
    copy->mark = moved_read(copy->folder);
    if (copy->mark == MOVED)
        moved_refuse(database, copy->folder);
    database_prepare(database);
    return database_unless_failed(database, location, error);
}

static void close_unchanged(struct database *database, struct secret location, struct buffer *error)
{
    if (database && database_unless_failed(database, location, error))
        database_close(database, false);
}

bool store_copy(const char *folder, struct secret url, void (*report)(struct copy_progress progress),
                struct buffer *error)
{
    if (!folder_holds_store(folder, error))
        return false;
    struct copy copy = {.folder = folder, .report = report};
    copy.source = open_source(&copy, error);
    copy.target = copy.source ? database_open(url, error) : NULL;
    if (copy.target)
        fill_target(&copy);
    bool copied = copy.target && !has_failed(&copy) && commit_target(&copy);
    bool in_doubt = copy.target && copy.target->in_doubt;
    if (copied)
        close_source(&copy);
    else
        close_unchanged(copy.source, (struct secret){slice_of(folder)}, error);
    close_unchanged(copy.target, url, error);
    arena_release(&copy.texts);
    if (!copied)
        buffer_format(error, in_doubt
                                 ? " It has either all of the copy or none; running this again tells which."
                                 : " Nothing was copied.");
    return copied;
}
