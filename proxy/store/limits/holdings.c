#include "proxy/store/limits/holdings.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/loop.h"
#include "proxy/store/limits/worker.h"

/* A pause is committed well within this time of its `told_at`. */
#define TELLING_MS (5 * SECOND_MS)

enum {
    SETTLED_AT_ONCE = 64
};

/* Settlements that share a transaction. No two are of one allowance. */
struct settlements {
    struct store_job job;
    struct store_settlement *items[SETTLED_AT_ONCE];
    size_t count;
};

static STAILQ_HEAD(, store_settlement) waiting = STAILQ_HEAD_INITIALIZER(waiting);
static size_t under_way;
static struct deferred sending;

#define HOLDING_COLUMNS                                                                           \
    "replica, opened, reported_at, served_at, frees_at, release_at, urgent, used, needed, held, " \
    "runs_used, runs_needed, runs_held"

static struct holding take_holding(struct database *database)
{
    struct holding holding = {.replica = sql_take_integer(database)};
    holding.opened = sql_take_integer(database);
    holding.reported_at = sql_take_integer(database);
    holding.served_at = sql_take_integer(database);
    holding.frees_at = sql_take_integer(database);
    holding.release_at = sql_take_integer(database);
    holding.urgent = sql_take_integer(database);
    for (struct stake *stake = holding.stakes; stake < holding.stakes + UNITS; stake++) {
        stake->used = sql_take_integer(database);
        stake->needed = sql_take_integer(database);
        stake->held = sql_take_integer(database);
    }
    return holding;
}

static void add_holding(struct holdings *holdings, struct holding holding)
{
    holdings->items = memory_resize(holdings->items, (holdings->count + 1) * sizeof *holdings->items);
    holdings->items[holdings->count++] = holding;
}

/* Returns the database's time. The locks have a statement to themselves, so that the rows are read after it,
 * and all replicas take them in one order. `names` is a JSON array. */
static store_ms lock_holdings(struct database *database, const struct settlements *settlements,
                              struct slice names)
{
    SQL(database,
        "SELECT pg_advisory_xact_lock(1347638355, hash)" /* "PSTS" */
        " FROM (SELECT hashtext(value) AS hash FROM {listed}($1{as_json}) ORDER BY 1) AS locks",
        sql_text(names));
    SQL(database,
        "SELECT {now}, place - 1, " HOLDING_COLUMNS
        " FROM {listed}($1{as_json}) WITH ORDINALITY AS names (name, place)"
        " LEFT JOIN LATERAL (SELECT * FROM holdings WHERE allowance = name OFFSET 0) AS found ON true",
        sql_text(names));
    store_ms now = 0;
    while (sql_next(database)) {
        now = sql_take_integer(database);
        struct store_settlement *settlement = settlements->items[sql_take_integer(database)];
        struct holding holding = take_holding(database);
        if (holding.replica)
            add_holding(&settlement->holdings, holding);
    }
    return now;
}

static void write_holding(struct database *database, struct sql_value allowance,
                          const struct holding *holding)
{
    const struct stake *calls = &holding->stakes[UNIT_CALL];
    const struct stake *runs = &holding->stakes[UNIT_RUN];
    SQL(database,
        "INSERT INTO holdings (allowance, " HOLDING_COLUMNS ")"
        " VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"
        " ON CONFLICT (allowance, replica) DO UPDATE SET (" HOLDING_COLUMNS ")"
        " = ($2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)",
        allowance, sql_integer(holding->replica), sql_integer(holding->opened),
        sql_integer(holding->reported_at), sql_integer(holding->served_at), sql_integer(holding->frees_at),
        sql_integer(holding->release_at), sql_integer(holding->urgent), sql_integer(calls->used),
        sql_integer(calls->needed), sql_integer(calls->held), sql_integer(runs->used),
        sql_integer(runs->needed), sql_integer(runs->held));
}

static void settle(struct database *database, struct store_settlement *settlement, store_ms now)
{
    struct slice name = buffer_slice(&settlement->allowance);
    struct holdings holdings = settlement->holdings;
    size_t found = holdings.count;
    holdings_expire(&holdings, &settlement->report, now);
    for (size_t i = holdings.count; i < found; i++)
        SQL(database, "DELETE FROM holdings WHERE allowance = $1 AND replica = $2", sql_text(name),
            sql_integer(holdings.items[i].replica));

    struct holding settled;
    settlement->grant = holdings_settle(&holdings, &settlement->report, now, &settled);
    free(holdings.items);
    if (settled.release_at)
        write_holding(database, sql_text(name), &settled);
    if (settlement->grant.relief)
        limits_worker_notify(database, NOTICE_RELIEF " %s", name.data);
    if (settlement->grant.recall)
        limits_worker_notify(database, NOTICE_RECALL " %s", name.data);
}

static void settle_each(struct database *database, struct store_job *job)
{
    const struct settlements *settlements = OWNER_OF(job, struct settlements, job);
    SCOPED(buffer_release) struct buffer names = {0}; /* which need no escapes */
    for (size_t i = 0; i < settlements->count; i++)
        buffer_format(&names, "%c\"%s\"", i ? ',' : '[', settlements->items[i]->allowance.data);
    buffer_append(&names, SLICE("]"));
    store_ms now = lock_holdings(database, settlements, buffer_slice(&names));
    for (size_t i = 0; i < settlements->count; i++)
        settle(database, settlements->items[i], now);
}

static void send_waiting(struct deferred *deferred);

static void on_settled(struct store_job *job)
{
    struct settlements *settlements = OWNER_OF(job, struct settlements, job);
    under_way--;
    for (size_t i = 0; i < settlements->count; i++) {
        struct store_job *own = &settlements->items[i]->job;
        own->result = job->result;
        own->done(own);
    }
    free(settlements);
    if (!STAILQ_EMPTY(&waiting))
        defer_last(&sending, send_waiting);
}

static bool may_join(const struct settlements *settlements, const struct store_settlement *settlement)
{
    for (size_t i = 0; i < settlements->count; i++)
        if (slice_equals(buffer_slice(&settlements->items[i]->allowance),
                         buffer_slice(&settlement->allowance)))
            return false;
    return settlements->count < SETTLED_AT_ONCE;
}

static void send_first(void)
{
    struct settlements *settlements = NEW(struct settlements);
    for (struct store_settlement *next; (next = STAILQ_FIRST(&waiting)) && may_join(settlements, next);) {
        STAILQ_REMOVE_HEAD(&waiting, link);
        settlements->items[settlements->count++] = next;
    }
    under_way++;
    settlements->job.done = on_settled;
    limits_worker_submit(&settlements->job, STORE_WRITE, settle_each);
}

static void send_waiting(struct deferred *deferred)
{
    (void)deferred;
    if (!under_way && !STAILQ_EMPTY(&waiting))
        send_first();
}

void store_settle(struct store_settlement *settlement)
{
    STAILQ_INSERT_TAIL(&waiting, settlement, link);
    defer_last(&sending, send_waiting);
}

void store_settle_all(void)
{
    defer_cancel(&sending);
    while (!STAILQ_EMPTY(&waiting))
        send_first();
}

static void write_pause(struct database *database, struct store_job *job)
{
    const struct store_pause *pause = OWNER_OF(job, struct store_pause, job);
    SQL(database,
        "INSERT INTO pauses (connection, ends_at, told_at) VALUES ($1, {now} + $2 + 1, {now})"
        " ON CONFLICT (connection) DO UPDATE SET ends_at = excluded.ends_at, told_at = excluded.told_at"
        " WHERE pauses.ends_at < excluded.ends_at RETURNING ends_at",
        sql_text(buffer_slice(&pause->connection)), sql_integer(pause->ms));
    if (sql_next(database))
        limits_worker_notify(database, NOTICE_PAUSE " %s", pause->connection.data);
}

void store_pause(struct store_pause *pause)
{
    limits_worker_submit(&pause->job, STORE_WRITE, write_pause);
}

/* A row with no name only tells the database's time. */
static struct overview_row *take_rows(struct database *database, struct arena *arena, store_ms *now)
{
    struct overview_row *rows = NULL;
    while (sql_next(database)) {
        struct overview_row *row = ARENA_NEW(arena, struct overview_row, 1);
        row->next = rows;
        row->name = arena_copy(arena, sql_take_bytes(database));
        row->replica = sql_take_integer(database);
        row->used = sql_take_integer(database);
        row->at = sql_take_integer(database);
        *now = sql_take_integer(database);
        row->from_now = row->at - *now;
        rows = row->name.length ? row : rows;
    }
    return rows;
}

static void read_overview(struct database *database, struct store_job *job)
{
    struct store_overview *overview = OWNER_OF(job, struct store_overview, job);
    store_ms now = 0;
    sql_run(database,
            "SELECT allowance, replica, used, opened, {now} FROM holdings"
            " WHERE allowance >= '" ALLOWANCE_OF_WINDOW
            "' AND opened > 0 UNION ALL SELECT '', 0, 0, 0, {now}",
            NULL, 0);
    overview->windows = take_rows(database, &overview->arena, &now);
    /* If its clock has been set back, what is new cannot be told. */
    store_ms since = now < overview->read_at ? 0 : GREATER(overview->read_at - TELLING_MS, 0);
    SQL(database,
        "SELECT connection, 0, 0, ends_at, {now} FROM pauses WHERE told_at >= $1 AND ends_at > {now}",
        sql_integer(since));
    overview->pauses = take_rows(database, &overview->arena, &(store_ms){0});
    overview->read_at = sql_failed(database) ? 0 : now;
}

void store_overview(struct store_overview *overview)
{
    limits_worker_submit(&overview->job, STORE_READ, read_overview);
}

static void forget_holdings(struct database *database, struct store_job *job)
{
    (void)job;
    /* A reload may yet lengthen a window, but tenants are many. Waiting for a row could deadlock a
     * settlement. */
#define FORGET(table, name, end)                                                                     \
    "DELETE FROM " table " WHERE ctid {among} SELECT ctid FROM " table " WHERE " end " < {now} - $1" \
    " OR (" name " LIKE '%@%' AND " end " < {now} - $2) {skip_locked} {end}"
    SQL(database, FORGET("holdings", "allowance", "release_at"), sql_integer(DAY_MS), sql_integer(MINUTE_MS));
    SQL(database, FORGET("pauses", "connection", "ends_at"), sql_integer(DAY_MS), sql_integer(MINUTE_MS));
#undef FORGET
}

void store_forget_holdings(struct store_job *job)
{
    limits_worker_submit(job, STORE_WRITE, forget_holdings);
}
