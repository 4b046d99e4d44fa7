#include "proxy/store/copy.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/value/arena.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/opening.h"
#include "proxy/store/engine/sqlite/file.h"
#include "proxy/store/ledger.h"

enum {
    MOST_COLUMNS = 64,
    REPORT_GAP_MS = 1000
};

/* Each comes after those that it refers to. */
static const struct table {
    const char *name;
    const char *what;
} tables[] = {
    {"runs", "runs"},
    {"requests", "requests"},
    {"parts", "parts of bodies and datasets"},
    {"seen", "cursors of walks"},
    {"audit", "audit records"},
    {"chains", "refresh tokens"},
    {"tokens", NULL},
    {"ledger", NULL},
};

struct copy {
    struct database *source;
    struct database *target;
    void (*report)(struct copy_progress progress);
    struct arena texts; /* of statements, which are known by their address */
};

static int64_t ask_number(struct database *database, struct slice text)
{
    sql_run(database, text.data, NULL, 0);
    return sql_next(database) ? sql_take_integer(database) : 0;
}

/* The lock keeps a replica that starts now from writing. A ledger without runs or records holds only zeros.
 */
static void check_target(struct copy *copy)
{
    sql_run(copy->target, "LOCK TABLE runs, audit, chains, tokens, leases, ledger", NULL, 0);
    if (ask_number(copy->target, SLICE("SELECT count(*) FROM leases WHERE expires_at > {now}")))
        sql_fail(copy->target, "a Postern is using it; stop that one first");
    if (ask_number(copy->target, SLICE("SELECT EXISTS (SELECT 1 FROM runs) OR EXISTS (SELECT 1 FROM audit)"
                                       " OR EXISTS (SELECT 1 FROM chains) OR EXISTS (SELECT 1 FROM tokens)")))
        sql_fail(copy->target, "it is not empty: it holds runs, audit records or refresh tokens");
    sql_run(copy->target, "DELETE FROM ledger", NULL, 0);
}

/* Both have the same schema, so a row's columns go across in their order. */
static const char *spell_insert(struct copy *copy, const char *table, size_t columns)
{
    SCOPED(buffer_release) struct buffer values = {0};
    for (size_t i = 1; i <= columns; i++)
        buffer_format(&values, "%s$%zu", i > 1 ? ", " : "", i);
    return arena_format(&copy->texts, "INSERT INTO %s VALUES (%s)", table, values.data).data;
}

static void copy_table(struct copy *copy, const struct table *table)
{
    struct copy_progress progress = {
        table->what, 0,
        ask_number(copy->source, arena_format(&copy->texts, "SELECT count(*) FROM %s", table->name))};
    size_t columns = (size_t)ask_number(
        copy->source,
        arena_format(&copy->texts, "SELECT count(*) FROM pragma_table_info('%s')", table->name));
    assert(columns <= MOST_COLUMNS);
    const char *insert = spell_insert(copy, table->name, columns);

    sql_run(copy->source, arena_format(&copy->texts, "SELECT * FROM %s", table->name).data, NULL, 0);
    for (mono_ms reported_at = since_boot(); !sql_failed(copy->target) && sql_next(copy->source);) {
        struct sql_value values[MOST_COLUMNS];
        for (size_t i = 0; i < columns; i++)
            values[i] = sql_take(copy->source);
        sql_run(copy->target, insert, values, columns);
        if (++progress.copied < progress.total && table->what &&
            since_boot() >= reported_at + REPORT_GAP_MS) {
            reported_at = since_boot();
            copy->report(progress);
        }
    }
    copy->target->engine->settle(copy->target);
    if (table->what && !sql_failed(copy->source) && !sql_failed(copy->target))
        copy->report(progress);
}

/* Every wait keeps what it had left by the source's clock. The source never commits this. */
static void shift_times(struct copy *copy)
{
    store_ms now = ledger_read_clock(copy->target);
    span_ms shift = now - ledger_read_clock(copy->source);
#define SHIFT(column) column " = CASE WHEN " column " < $2 THEN " column " + $1 ELSE " column " END"
    if (!sql_failed(copy->target) && (shift <= -SECOND_MS || shift >= SECOND_MS))
        SQL(copy->source,
            "UPDATE runs SET " SHIFT("began_at") ", " SHIFT("ended_at") ", " SHIFT("due_at") ", " SHIFT(
                "former_due_at"),
            sql_integer(shift), sql_integer(NEVER / 2));
#undef SHIFT
}

static void copy_all(struct copy *copy)
{
    sql_run(copy->target, "SET LOCAL idle_in_transaction_session_timeout = 0", NULL, 0);
    check_target(copy);
    shift_times(copy);
    for (size_t i = 0; i < COUNT_OF(tables) && !sql_failed(copy->source) && !sql_failed(copy->target); i++)
        copy_table(copy, &tables[i]);
    sql_run(copy->target,
            "SELECT setval(pg_get_serial_sequence('runs', 'number'), (SELECT max(number) FROM runs)),"
            " setval(pg_get_serial_sequence('audit', 'number'), (SELECT max(number) FROM audit))",
            NULL, 0);
    if (!sql_failed(copy->source) && !sql_failed(copy->target))
        copy->target->engine->commit(copy->target);
}

/* Opening a folder would make a store in it. */
static bool has_store(const char *folder)
{
    SCOPED(buffer_release) struct buffer file = {0};
    buffer_format(&file, "%s/" SQLITE_FILE, folder);
    return stat(file.data, &(struct stat){0}) == 0 || errno != ENOENT;
}

static bool close_after_use(struct database *database, struct secret location, struct buffer *error)
{
    bool well = database && database_unless_failed(database, location, error);
    if (well)
        database_close(database, false);
    return well;
}

bool store_copy(const char *folder, struct secret url, void (*report)(struct copy_progress progress),
                struct buffer *error)
{
    if (!has_store(folder)) {
        buffer_format(error, "There is no store in %s.", folder);
        return false;
    }
    struct secret path = {slice_of(folder)};
    struct copy copy = {.source = database_open(path, error), .report = report};
    copy.target = copy.source ? database_open(url, error) : NULL;
    if (copy.target)
        copy_all(&copy);
    bool in_doubt = copy.target && copy.target->in_doubt;
    bool read = close_after_use(copy.source, path, error);
    bool written = close_after_use(copy.target, url, error);
    arena_release(&copy.texts);
    if (!read || !written)
        buffer_format(error, in_doubt
                                 ? " It has either all of the copy or none; running this again tells which."
                                 : " Nothing was copied.");
    return read && written;
}
