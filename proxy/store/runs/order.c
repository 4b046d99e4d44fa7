#include "proxy/store/runs/order.h"

#include <endian.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/ledger.h"
#include "proxy/store/notices.h"

/* Lines share so many locks, which is as many as PostgreSQL has room for in each transaction by default. */
enum {
    LOCKS = 64
};

struct newcomer {
    struct map_entry by_id;
    struct stored_run *run;
};

/* What the transaction under way has touched. */
static struct {
    struct buffer lines; /* a JSON array, without its last bracket */
    uint64_t locks;
    struct map newcomers;
    struct arena arena;
} touched;

/* Neither a connection's name nor a tenant's holds a line feed. */
int64_t order_line_of(const struct stored_run *run)
{
    SCOPED(buffer_release) struct buffer name = {0};
    buffer_format(&name, "%.*s\n%.*s\n", SLICE_ARGS(run->connection), SLICE_ARGS(run->tenant));
    buffer_append(&name, run->order);
    unsigned char digest[SHA256_DIGEST_LENGTH];
    uint64_t bits = 0;
    memcpy(&bits, memory_checked(SHA256((const unsigned char *)name.data, name.length, digest)), sizeof bits);
    return (int64_t)(be64toh(bits) >> 2 | UINT64_C(1) << 62);
}

/* ---- Changing lines ---- */

void order_touch(int64_t line)
{
    if (!line)
        return;
    buffer_append(&touched.lines, touched.lines.length ? SLICE(",") : SLICE("["));
    buffer_append_number(&touched.lines, (uint64_t)line, 10);
    touched.locks |= UINT64_C(1) << (uint64_t)line % LOCKS;
}

void order_join(struct stored_run *run)
{
    run->blocked = true;
    order_touch(run->order_line);
    if (map_find(&touched.newcomers, run->id))
        return;
    struct newcomer *newcomer = ARENA_NEW(&touched.arena, struct newcomer, 1);
    newcomer->run = run;
    map_add(&touched.newcomers, &newcomer->by_id, run->id);
}

void order_send_back(struct database *database, int64_t number, int64_t line)
{
    SQL(database,
        "UPDATE runs SET began_at = NULL, due_at = NULL, order_place = " BACK_OF("$2") " WHERE number = $1",
        sql_integer(number), sql_integer(line));
    order_touch(line);
}

static int compare_numbers(const void *a, const void *b)
{
    int64_t difference = ((const struct stored_run *)a)->number - ((const struct stored_run *)b)->number;
    return (difference > 0) - (difference < 0);
}

int64_t order_send_all_back(struct database *database)
{
    SCOPED(run_list_release) struct run_list ordered = {0};
    int64_t count = 0;
    for (; sql_next(database); count++) {
        int64_t number = sql_take_integer(database);
        int64_t line = sql_take_integer(database);
        if (line)
            *run_list_add(&ordered) = (struct stored_run){.number = number, .order_line = line};
    }
    if (ordered.count)
        qsort(ordered.items, ordered.count, sizeof *ordered.items, compare_numbers);
    for (size_t i = 0; i < ordered.count; i++)
        order_send_back(database, ordered.items[i].number, ordered.items[i].order_line);
    return count;
}

/* ---- Holding them ---- */

void order_hold(struct database *database, const struct stored_run *run, int64_t owner)
{
    if (!database->engine->shared || !run->order_line || !owner)
        return;
    SQL(database, "INSERT INTO order_holds (line, owner, run) VALUES ($1, $2, $3)",
        sql_integer(run->order_line), sql_integer(owner), sql_integer(run->number));
    notice_post(database, NOTICE_HELD, "%" PRId64, run->number);
}

static void touch_rows(struct database *database, struct store_job *job)
{
    (void)job;
    while (sql_next(database))
        order_touch(sql_take_integer(database));
}

void order_review_holds(struct database *database)
{
    SQL(database,
        "DELETE FROM order_holds WHERE number {among} SELECT number FROM order_holds"
        " WHERE (owner = $1 AND heeded = 1) OR (" OWNER_IS_GONE ") {skip_locked} {end} RETURNING line",
        sql_integer(ledger_owner()));
    sql_take_later(database, touch_rows, NULL);
    SQL(database,
        "UPDATE order_holds SET heeded = 1 WHERE number {among} SELECT number FROM order_holds"
        " WHERE owner = $1 {skip_locked} {end} RETURNING run",
        sql_integer(ledger_owner()));
}

/* ---- Releasing their first runs ---- */

#define TOUCHED "{listed}($1{as_json})"
#define LINE "CAST(value AS BIGINT)"
#define FIRST_IN_LINE(column)                                                              \
    "(SELECT " column " FROM runs WHERE order_line = " LINE " AND order_place IS NOT NULL" \
    " ORDER BY order_place, number LIMIT 1)"
#define STARTS_AT "CASE WHEN not_before > $2 THEN not_before ELSE $2 END"

static void take_locks(struct database *database)
{
    SQL(database,
        "SELECT pg_advisory_xact_lock(1330791506, lock) FROM generate_series(0, 63) AS lock" /* "ORDR" */
        " WHERE ($1 >> lock) & 1 = 1",
        sql_integer((int64_t)touched.locks));
}

static void take_released(struct database *database, struct store_job *job)
{
    (void)job;
    while (sql_next(database)) {
        struct newcomer *newcomer =
            MAP_FIND(&touched.newcomers, sql_take_bytes(database), struct newcomer, by_id);
        store_ms due_at = sql_take_integer(database);
        notice_post_queued(database, sql_take_bytes(database), due_at);
        if (newcomer) {
            newcomer->run->blocked = false;
            newcomer->run->due_at = due_at;
        }
    }
}

/* coalesce() keeps the planner from walking the index of all lines. */
static void release_first(struct database *database, struct sql_value lines)
{
    SQL(database,
        "UPDATE runs SET order_place = 0, began_at = " STARTS_AT ", due_at = " STARTS_AT
        " WHERE number {among} SELECT number FROM runs WHERE number {among} SELECT " FIRST_IN_LINE(
            "number") " FROM " TOUCHED " WHERE NOT EXISTS (SELECT 1 FROM order_holds WHERE line = " LINE
                      " AND owner <> 0)"
                      " {end} AND coalesce(order_place, 0) > 0 {skip_locked} {end} RETURNING id, due_at, "
                      "lane",
        lines, sql_integer(store_now()));
    sql_take_later(database, take_released, NULL);
}

/* Whoever has a first run locked may be cancelling it, and waiting for our locks, so it was passed over. But
 * it may as well leave the run alone, so a hold with no owner has the next sweep look at the line again. */
static void remember_passed(struct database *database, struct sql_value lines)
{
    SQL(database,
        "INSERT INTO order_holds (line, owner, run) SELECT " LINE ", 0, 0 FROM " TOUCHED
        " WHERE " FIRST_IN_LINE("order_place") " > 0"
                                               " AND NOT EXISTS (SELECT 1 FROM order_holds WHERE line = " LINE
                                               ")",
        lines);
}

/* Each statement has a snapshot of its own, so those after the locks see what their last holder committed. */
void order_release(struct database *database)
{
    if (!touched.lines.length)
        return;
    buffer_append(&touched.lines, SLICE("]"));
    struct sql_value lines = sql_text(buffer_slice(&touched.lines));
    if (database->engine->shared)
        take_locks(database);
    release_first(database, lines);
    if (database->engine->shared)
        remember_passed(database, lines);
}

void order_forget(void)
{
    buffer_release(&touched.lines);
    touched.locks = 0;
    map_clear(&touched.newcomers);
    arena_release(&touched.arena);
}

void order_mend(struct database *database)
{
    sql_run(database, "UPDATE runs SET order_place = NULL WHERE order_place IS NOT NULL AND state >= " DONE,
            NULL, 0);
    sql_run(database, "SELECT DISTINCT order_line FROM runs WHERE order_place > 0", NULL, 0);
    touch_rows(database, NULL);
    order_release(database);
    database->engine->settle(database);
    order_forget();
}
