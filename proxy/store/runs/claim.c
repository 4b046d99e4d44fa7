#include "proxy/store/runs/claim.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/cancel.h"
#include "proxy/store/store.h"

static void take_lanes(struct database *database, struct store_job *job)
{
    struct store_survey *survey = OWNER_OF(job, struct store_survey, job);
    store_survey_release(survey);
    while (sql_next(database)) {
        survey->heads = memory_resize(survey->heads, (survey->count + 1) * sizeof *survey->heads);
        struct lane_head *head = &survey->heads[survey->count++];
        head->lane = arena_copy(&survey->arena, sql_take_bytes(database));
        head->due_at = sql_take_integer_or(database, NEVER);
    }
}

/* Hops from lane to lane along the index, where DISTINCT would read every run. */
static void find_lanes(struct database *database, struct store_job *job)
{
#define LANE_AFTER(name) LOWEST("lane", "runs WHERE due_at IS NOT NULL AND lane > " name)
#define ITS_HEAD LOWEST("due_at", "runs WHERE due_at IS NOT NULL AND lane = name")
    SQL(database,
        "WITH RECURSIVE lanes (name, place) AS (SELECT " LANE_AFTER(
            "$1") ", CAST(1 AS BIGINT)"
                  " UNION ALL SELECT " LANE_AFTER(
                      "name") ", place + 1 FROM lanes WHERE name IS NOT NULL AND place < $2)"
                              " SELECT name, " ITS_HEAD " FROM lanes WHERE name IS NOT NULL ORDER BY place",
        sql_text(OWNER_OF(job, struct store_survey, job)->after), sql_integer(SURVEYED_LANES));
#undef ITS_HEAD
#undef LANE_AFTER
    sql_take_later(database, take_lanes, job);
}

void store_survey(struct store_survey *survey)
{
    store_submit(&survey->job, STORE_READ, find_lanes);
}

void store_survey_release(struct store_survey *survey)
{
    free(survey->heads);
    survey->heads = NULL;
    survey->count = 0;
    arena_release(&survey->arena);
}

/* PostgreSQL keeps the index entries of claimed runs until its next vacuum, and they lie before the lane's
 * head. */
store_ms claim_looks_after(store_ms head_due_at)
{
    return store_is_shared() ? head_due_at - 1 : -1;
}

/* A lane of an order. */
struct draw {
    struct lane_head head;
    store_ms *due_after;
    int64_t *left; /* of the order's count */
};

static int compare_draws(const void *a, const void *b)
{
    struct slice first = ((const struct draw *)a)->head.lane;
    struct slice second = ((const struct draw *)b)->head.lane;
    if (first.length != second.length)
        return first.length < second.length ? -1 : 1;
    return memcmp(first.data, second.data, first.length);
}

static void list_draws(struct store_claim *claim)
{
    size_t count = 0;
    for (size_t i = 0; i < claim->order_count; i++)
        count += claim->orders[i].lane_count;
    claim->draws = ARENA_NEW(&claim->runs.arena, struct draw, count);
    claim->draw_count = 0;
    for (const struct claim_order *order = claim->orders; order < claim->orders + claim->order_count;
         order++) {
        int64_t *left = ARENA_NEW(&claim->runs.arena, int64_t, 1);
        *left = order->count;
        for (size_t i = 0; i < order->lane_count; i++)
            claim->draws[claim->draw_count++] = (struct draw){order->lanes[i], &order->due_after[i], left};
    }
    qsort(claim->draws, count, sizeof *claim->draws, compare_draws);
}

/* Takes the row's next column, which is the name of one of the claim's lanes. */
static struct draw *take_draw(struct database *database, const struct store_claim *claim)
{
    struct draw wanted = {.head.lane = sql_take_bytes(database)};
    struct draw *draw = bsearch(&wanted, claim->draws, claim->draw_count, sizeof wanted, compare_draws);
    if (!draw)
        sql_fail(database, "it is damaged: a run is in the queue of another lane");
    return draw;
}

/* Lanes go to the database as the members of a JSON object. Their names need no escapes. */
static void write_lane(struct buffer *json, bool first, struct lane_head head)
{
    buffer_format(json, "%c\"%.*s\":%" PRId64, first ? '{' : ',', SLICE_ARGS(head.lane),
                  claim_looks_after(head.due_at));
}

/* An item of a JSON array: its count and its lanes. */
static void write_order(struct buffer *json, const struct claim_order *order)
{
    buffer_format(json, "%c[%" PRId64 ",", json->length ? ',' : '[', order->count);
    for (size_t i = 0; i < order->lane_count; i++)
        write_lane(json, i == 0, order->lanes[i]);
    buffer_append(json, SLICE("}]"));
}

#define CLAIM                                                                                           \
    "UPDATE runs SET former_state = state, state = " RUNNING ", former_due_at = due_at, due_at = NULL," \
    " owner = $1, fence = fence + 1, asking = safe * " EXPOSED_SAFELY                                   \
    ", first_claimed_at = CASE WHEN fence = 0 THEN $2 ELSE first_claimed_at END WHERE number "

static void take_claimed(struct database *database, struct store_job *job)
{
    struct store_claim *claim = OWNER_OF(job, struct store_claim, job);
    for (const struct draw *draw; sql_next(database) && (draw = take_draw(database, claim));) {
        --*draw->left;
        struct stored_run *run = run_list_add(&claim->runs);
        run_take_whole(database, run, &claim->runs.arena);
        ledger_move(run->former_state, RUN_RUNNING);
    }
}

/* In both engines each lane offers as many runs as its order wants, and the order takes those that have been
 * due longest. */
static void claim_in_postgres(struct database *database, struct store_claim *claim)
{
    SCOPED(buffer_release) struct buffer json = {0};
    for (size_t i = 0; i < claim->order_count; i++)
        write_order(&json, &claim->orders[i]);
    buffer_append(&json, SLICE("]"));
#define FIRST_DUE " ORDER BY due_at, number LIMIT CAST(wanted.value ->> 0 AS BIGINT)"
    SQL(database,
        CLAIM
        "{among} SELECT due.number FROM json_array_elements($3{as_json}) AS wanted, LATERAL"
        " (SELECT number FROM json_each_text(wanted.value -> 1) AS draw, LATERAL"
        " (SELECT number, due_at FROM runs WHERE lane = draw.key AND due_at > CAST(draw.value AS BIGINT)"
        " AND due_at <= $2 AND " NOT_TETHERED_ELSEWHERE FIRST_DUE " {skip_locked}) AS offered" FIRST_DUE
        ") AS due {end} RETURNING lane, " RUN_WHOLE,
        sql_integer(ledger_owner()), sql_integer(claim->now), sql_text(buffer_slice(&json)));
#undef FIRST_DUE
    sql_take_later(database, take_claimed, &claim->job);
}

struct offer {
    store_ms due_at;
    int64_t number;
};

static int compare_offers(const void *a, const void *b)
{
    const struct offer *first = a;
    const struct offer *second = b;
    if (first->due_at != second->due_at)
        return first->due_at < second->due_at ? -1 : 1;
    return (first->number > second->number) - (first->number < second->number);
}

/* Statements cost SQLite no round trip, but each IN and RETURNING costs it a temporary table. */
static void claim_in_sqlite(struct database *database, struct store_claim *claim,
                            const struct claim_order *order)
{
    struct offer *offers = memory_take(((size_t)order->count * order->lane_count + 1) * sizeof *offers);
    size_t count = 0;
    for (size_t i = 0; i < order->lane_count; i++) {
        SQL(database,
            "SELECT due_at, number FROM runs WHERE lane = $1 AND due_at <= $2 ORDER BY due_at, number LIMIT "
            "$3",
            sql_text(order->lanes[i].lane), sql_integer(claim->now), sql_integer(order->count));
        for (; sql_next(database); count++) {
            offers[count].due_at = sql_take_integer(database);
            offers[count].number = sql_take_integer(database);
        }
    }
    qsort(offers, count, sizeof *offers, compare_offers);
    for (size_t i = 0; i < LESSER(count, (size_t)order->count); i++) {
        struct sql_value number = sql_integer(offers[i].number);
        SQL(database, CLAIM "= $3", sql_integer(ledger_owner()), sql_integer(claim->now), number);
        SQL(database, "SELECT lane, " RUN_WHOLE " FROM runs WHERE number = $1", number);
        sql_take_later(database, take_claimed, &claim->job);
    }
    free(offers);
}

/* If an order got fewer than it could, any that are still due are being claimed by another replica. */
static void take_heads(struct database *database, struct store_job *job)
{
    const struct store_claim *claim = OWNER_OF(job, struct store_claim, job);
    for (const struct draw *draw; sql_next(database) && (draw = take_draw(database, claim));) {
        store_ms first = sql_take_integer_or(database, NEVER);
        store_ms first_not_due = sql_take_integer_or(database, NEVER);
        *draw->due_after = *draw->left ? first_not_due : first;
    }
}

static void find_heads(struct database *database, struct store_claim *claim)
{
    SCOPED(buffer_release) struct buffer json = {0};
    for (size_t i = 0; i < claim->draw_count; i++)
        write_lane(&json, i == 0, claim->draws[i].head);
    buffer_append(&json, SLICE("}"));
#define FIRST_AFTER(time) LOWEST("due_at", "runs WHERE lane = draw.key AND due_at > " time)
    SQL(database,
        "SELECT draw.key, " FIRST_AFTER("CAST(CAST(draw.value AS TEXT) AS BIGINT)") ", " FIRST_AFTER(
            "$2") " FROM json_each($1{as_json}) AS draw",
        sql_text(buffer_slice(&json)), sql_integer(claim->now));
#undef FIRST_AFTER
    sql_take_later(database, take_heads, &claim->job);
}

static void fill_orders(struct database *database, struct store_job *job)
{
    struct store_claim *claim = OWNER_OF(job, struct store_claim, job);
    run_list_release(&claim->runs);
    list_draws(claim);
    if (store_is_shared())
        claim_in_postgres(database, claim);
    else
        for (size_t i = 0; i < claim->order_count; i++)
            claim_in_sqlite(database, claim, &claim->orders[i]);
    find_heads(database, claim);
}

/* A claim that a power cut undoes has done no harm: an unsafe ask has a synced record of its own. But a
 * process can outlive a shared database's power cut, and would then claim the run again under the same fence.
 * And a run whose claim was undone could be sent again after the API has forgotten its key.
 */
void store_claim(struct store_claim *claim)
{
    bool synced = store_is_shared() || claim->starts_keys;
    claim->job.goes_first = !synced;
    store_submit(&claim->job, synced ? STORE_SYNCED : STORE_WRITE, fill_orders);
}
