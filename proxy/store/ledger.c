#include "proxy/store/ledger.h"

#include <sys/random.h>

#include "proxy/io/loop.h"
#include "proxy/store/clock.h"
#include "proxy/store/clutter.h"
#include "proxy/store/engine/engine.h"

enum {
    WRITES_PER_ROW = 256,
    ROW_REST_MS = 10000,
    /* See clutter_gap(). */
    READING_PARTS = 25,
    THOROUGH_PARTS = 200
};

static struct tallies committed;
static struct tallies found; /* in the table, by the transaction under way */
static struct tallies change;
static struct tallies inherited; /* taken out of the table, to go into our own row */
static bool touched;
static int64_t shared_writes;

int64_t ledger_owner(void)
{
    static int64_t owner;
    if (!owner) {
        ssize_t drawn = getrandom(&owner, sizeof owner, 0);
        assert(drawn == sizeof owner);
        owner = (owner & INT64_MAX & ~3) | 1; /* see take_role() for the use of the next two numbers */
    }
    return owner;
}

static void add_counts(struct tallies *sum, const struct tallies *more)
{
    for (size_t state = 0; state < RUN_STATES; state++)
        sum->runs[state] += more->runs[state];
    sum->run_bytes += more->run_bytes;
    sum->audit_bytes += more->audit_bytes;
}

/* Adds the next columns, which are the counts in the table's order. */
static void take_counts(struct database *database, struct tallies *sum)
{
    for (size_t state = 0; state < RUN_STATES; state++)
        sum->runs[state] += sql_take_integer(database);
    sum->run_bytes += sql_take_integer(database);
    sum->audit_bytes += sql_take_integer(database);
}

/* The oldest run seldom gets older, and in PostgreSQL the index entries of finished runs lie before it until
 * the next vacuum. So most looks skip those. */
static store_ms look_for_oldest_after(const struct database *database)
{
    static mono_ms thorough_at;
    if (database->engine->shared && since_boot() < thorough_at + SECOND_MS + clutter_gap(THOROUGH_PARTS))
        return committed.oldest_began_at == NEVER ? store_now() - SECOND_MS : committed.oldest_began_at - 1;
    thorough_at = since_boot();
    return INT64_MIN;
}

static void take_totals(struct database *database, struct store_job *job)
{
    (void)job;
    if (!sql_next(database))
        return;
    found = inherited;
    take_counts(database, &found);
    found.oldest_began_at = sql_take_integer_or(database, NEVER);
}

void ledger_read(struct database *database)
{
    static mono_ms read_at;
    if (since_boot() < read_at + clutter_gap(READING_PARTS))
        return;
    read_at = since_boot();
#define TOTAL(column) "CAST(sum(" column ") AS BIGINT), "
    SQL(database,
        "SELECT " TOTAL("queued") TOTAL("running") TOTAL("parked") TOTAL("done") TOTAL("failed")
            TOTAL("cancelled") TOTAL("run_bytes") TOTAL("record_bytes")
                LOWEST("began_at", "runs WHERE began_at > $1") " FROM ledger",
        sql_integer(look_for_oldest_after(database)));
#undef TOTAL
    sql_take_later(database, take_totals, NULL);
}

store_ms ledger_read_clock(struct database *database)
{
    if (database->engine->shared) {
        sql_run(database, "SELECT {now}", NULL, 0);
        return sql_next(database) ? sql_take_integer(database) : 0;
    }
    struct clock_mark mark = {0};
    sql_run(database, "SELECT clock, skew FROM ledger ORDER BY clock DESC LIMIT 1", NULL, 0);
    if (sql_next(database)) {
        mark.at = sql_take_integer(database);
        mark.skew_ms = sql_take_integer(database);
    }
    return clock_resume(mark, wall_now());
}

void ledger_open(struct database *database)
{
    ledger_read(database);
    database->engine->settle(database);
    committed = found;
    store_ms asked_at = store_now();
    store_ms shown = ledger_read_clock(database);
    /* A shared database's time is old when it arrives, so ours is better as long as the two agree. */
    if (database->engine->shared)
        store_clock_follow(shown, asked_at);
    else
        store_clock_set(shown);
}

void ledger_count(enum run_state state, int64_t count)
{
    change.runs[state] += count;
}

void ledger_move(enum run_state from, enum run_state to)
{
    ledger_count(from, -1);
    ledger_count(to, 1);
}

void ledger_add_run_bytes(int64_t bytes)
{
    change.run_bytes += bytes;
}

void ledger_add_audit_bytes(int64_t bytes)
{
    change.audit_bytes += bytes;
}

void ledger_touch(void)
{
    touched = true;
}

struct tallies ledger_tallies(void)
{
    struct tallies tallies = found;
    add_counts(&tallies, &change);
    return tallies;
}

/* To change a row, PostgreSQL steps over every version of it that it has had to keep. So a busy replica moves
 * on to a new one from time to time, and inherits the old. */
static int64_t own_row(void)
{
    return (ledger_owner() ^ shared_writes / WRITES_PER_ROW << 2) & INT64_MAX;
}

/* The clock changes even within a millisecond: SQLite neither writes nor syncs an unchanged row. */
static void add_to_own_row(struct database *database, const struct tallies *counts)
{
    struct clock_mark mark = store_clock_mark();
#define CHANGED_CLOCK "excluded.clock + CASE WHEN ledger.clock = excluded.clock THEN 1 ELSE 0 END"
#define ADD(column) column " = ledger." column " + excluded." column ", "
    SQL(database,
        "INSERT INTO ledger VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)"
        " ON CONFLICT (owner) DO UPDATE SET " ADD("queued") ADD("running") ADD("parked") ADD("done")
            ADD("failed") ADD("cancelled") ADD("run_bytes") ADD("record_bytes") "clock = " CHANGED_CLOCK
                                                                                ", skew = excluded.skew",
        sql_integer(own_row()), sql_integer(counts->runs[RUN_QUEUED]), sql_integer(counts->runs[RUN_RUNNING]),
        sql_integer(counts->runs[RUN_PARKED]), sql_integer(counts->runs[RUN_DONE]),
        sql_integer(counts->runs[RUN_FAILED]), sql_integer(counts->runs[RUN_CANCELLED]),
        sql_integer(counts->run_bytes), sql_integer(counts->audit_bytes), sql_integer(mark.at),
        sql_integer(mark.skew_ms));
#undef ADD
#undef CHANGED_CLOCK
    shared_writes += database->engine->shared;
}

static void take_inherited(struct database *database, struct store_job *job)
{
    (void)job;
    for (; sql_next(database); touched = true)
        take_counts(database, &inherited);
}

/* Taking a row that is still in use would do no harm, but its owner would have to wait. */
void ledger_inherit(struct database *database)
{
    SQL(database,
        "DELETE FROM ledger WHERE owner {among} SELECT owner FROM ledger WHERE " OWNER_IS_GONE
        " AND clock < $2 {skip_locked} {end} RETURNING queued, running, parked, done, failed, cancelled, "
        "run_bytes, "
        "record_bytes",
        sql_integer(own_row()), sql_integer(database->engine->shared ? store_now() - ROW_REST_MS : NEVER));
    sql_take_later(database, take_inherited, NULL);
}

bool ledger_write(struct database *database)
{
    bool changed = touched || memcmp(&change, &(struct tallies){0}, sizeof change) != 0;
    add_counts(&inherited, &change);
    if (changed)
        add_to_own_row(database, &inherited);
    return changed;
}

void ledger_settle(bool was_committed)
{
    if (was_committed)
        committed = ledger_tallies();
    found = committed;
    change = inherited = (struct tallies){0};
    touched = false;
}
