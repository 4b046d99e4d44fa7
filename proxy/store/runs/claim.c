#include "proxy/store/runs/claim.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/value/map.h"
#include "policy/value/memory.h"
#include "proxy/store/ledger.h"
#include "proxy/store/store.h"

/* Hops from lane to lane along the index, where DISTINCT would read every run. */
static void find_lanes(struct database *database, struct store_job *job)
{
    struct store_survey *survey = OWNER_OF(job, struct store_survey, job);
    sql_run(
        database,
        "WITH RECURSIVE lanes (name) AS ("
        " SELECT " LOWEST("lane", "runs WHERE due_at IS NOT NULL") " UNION ALL SELECT " LOWEST(
            "lane",
            "runs WHERE due_at IS NOT NULL AND lane > name") " FROM lanes WHERE name IS NOT NULL)"
                                                             " SELECT name, " LOWEST(
                                                                 "due_at",
                                                                 "runs WHERE due_at IS NOT NULL AND lane = "
                                                                 "name") " FROM lanes WHERE name IS NOT NULL",
        NULL, 0);
    while (sql_next(database)) {
        survey->heads = memory_resize(survey->heads, (survey->count + 1) * sizeof *survey->heads);
        struct lane_head *head = &survey->heads[survey->count++];
        head->lane = arena_copy(&survey->arena, sql_take_bytes(database));
        head->due_at = sql_take_integer_or(database, NEVER);
    }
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
    return store_is_shared() ? head_due_at - SECOND_MS : -1;
}

/* What is left of an order, and the lane that it takes from next. */
struct draw {
    const struct claim_order *order;
    int64_t left;
    size_t lane;
    store_ms due_by;
    struct map_entry by_lane;
};

/* One draw for each order that is not filled. A connection whose runs wait in one lane needs one round. */
struct round {
    struct draw *draws;
    size_t count;
    struct map by_lane;
};

static struct slice lane_of(const struct draw *draw)
{
    return draw->order->lanes[draw->lane].lane;
}

static store_ms after_of(const struct draw *draw)
{
    return claim_looks_after(draw->order->lanes[draw->lane].due_at);
}

static struct draw *take_draw(struct database *database, const struct round *round)
{
    return MAP_FIND(&round->by_lane, sql_take_bytes(database), struct draw, by_lane);
}

/* Draws go to the database as a JSON object, by lane. The names of lanes need no escapes. */
static void write_lane(struct buffer *json, const struct draw *draw)
{
    buffer_format(json, "%c\"%.*s\":", json->length ? ',' : '{', SLICE_ARGS(lane_of(draw)));
}

#define CLAIM                                                                                           \
    "UPDATE runs SET former_state = state, state = " RUNNING ", former_due_at = due_at, due_at = NULL," \
    " owner = $1, fence = fence + 1, asking = safe * " EXPOSED_SAFELY                                   \
    ", first_claimed_at = CASE WHEN fence = 0 THEN $2 ELSE first_claimed_at END WHERE number {among} "
#define CLAIMED " {end} RETURNING lane, " RUN_WHOLE

static void take_claimed(struct database *database, const struct round *round, struct run_list *runs)
{
    while (sql_next(database)) {
        take_draw(database, round)->left--;
        struct stored_run *run = run_list_add(runs);
        run_take_whole(database, run, &runs->arena);
        ledger_move(run->former_state, RUN_RUNNING);
    }
}

static void claim_in_postgres(struct database *database, const struct round *round, store_ms now,
                              struct run_list *runs)
{
    SCOPED(buffer_release) struct buffer json = {0};
    for (const struct draw *draw = round->draws; draw < round->draws + round->count; draw++) {
        write_lane(&json, draw);
        buffer_format(&json, "[%" PRId64 ",%" PRId64 ",%" PRId64 "]", after_of(draw), draw->due_by,
                      draw->left);
    }
    buffer_append(&json, SLICE("}"));
    SQL(database,
        CLAIM "SELECT due.number FROM json_each($3{as_json}) AS draw, LATERAL (SELECT number FROM runs"
              " WHERE lane = draw.key AND due_at > CAST(draw.value ->> 0 AS BIGINT)"
              " AND due_at <= CAST(draw.value ->> 1 AS BIGINT) ORDER BY due_at, number"
              " LIMIT CAST(draw.value ->> 2 AS BIGINT) {skip_locked}) AS due" CLAIMED,
        sql_integer(ledger_owner()), sql_integer(now), sql_text(buffer_slice(&json)));
    take_claimed(database, round, runs);
}

/* SQLite's LIMIT cannot differ from row to row, so one statement serves all draws of one size. Slots are
 * shared evenly, so there are few sizes. */
static void claim_in_sqlite(struct database *database, const struct round *round, store_ms now,
                            struct run_list *runs)
{
    for (const struct draw *draw = round->draws, *end = draw + round->count; draw < end;) {
        SCOPED(buffer_release) struct buffer json = {0};
        int64_t size = draw->left;
        for (; draw < end && draw->left == size; draw++) {
            write_lane(&json, draw);
            buffer_format(&json, "%" PRId64, draw->due_by);
        }
        buffer_append(&json, SLICE("}"));
        SQL(database,
            CLAIM "SELECT due.number FROM json_each($3) AS draw CROSS JOIN runs AS due WHERE due.number IN"
                  " (SELECT number FROM runs WHERE lane = draw.key AND due_at <= draw.value"
                  " ORDER BY due_at, number LIMIT $4)" CLAIMED,
            sql_integer(ledger_owner()), sql_integer(now), sql_text(buffer_slice(&json)), sql_integer(size));
        take_claimed(database, round, runs);
    }
}

/* If a draw took fewer than it could, any that are still due are being claimed by another replica. */
static void find_heads(struct database *database, const struct round *round)
{
    SCOPED(buffer_release) struct buffer json = {0};
    for (const struct draw *draw = round->draws; draw < round->draws + round->count; draw++) {
        write_lane(&json, draw);
        buffer_format(&json, "%" PRId64, draw->left ? draw->due_by : after_of(draw));
    }
    buffer_append(&json, SLICE("}"));
    SQL(database,
        "SELECT draw.key, " LOWEST("due_at", "runs WHERE lane = draw.key AND due_at > CAST(CAST(draw.value "
                                             "AS TEXT) AS BIGINT)") " FROM json_each($1{as_json}) AS draw",
        sql_text(buffer_slice(&json)));
    while (sql_next(database)) {
        const struct draw *draw = take_draw(database, round);
        draw->order->due_after[draw->lane] = sql_take_integer_or(database, NEVER);
    }
}

/* The lane that has been due longest. `due_by` is lowered to when the next of them was. */
static size_t longest_due(const struct claim_order *order, store_ms *due_by)
{
    size_t first = 0;
    for (size_t i = 1; i < order->lane_count; i++) {
        *due_by = LESSER(*due_by, GREATER(order->due_after[i], order->due_after[first]));
        if (order->due_after[i] < order->due_after[first])
            first = i;
    }
    return first;
}

static int compare_sizes(const void *a, const void *b)
{
    int64_t difference = ((const struct draw *)a)->left - ((const struct draw *)b)->left;
    return (difference > 0) - (difference < 0);
}

/* Drops the draws that are over, and gives each of the rest its lane. False if none is left. */
static bool begin_round(struct round *round, store_ms now)
{
    map_clear(&round->by_lane);
    size_t kept = 0;
    for (size_t i = 0; i < round->count; i++) {
        struct draw draw = {.order = round->draws[i].order, .left = round->draws[i].left, .due_by = now};
        draw.lane = longest_due(draw.order, &draw.due_by);
        if (draw.left && draw.order->due_after[draw.lane] <= now)
            round->draws[kept++] = draw;
    }
    round->count = kept;
    qsort(round->draws, kept, sizeof *round->draws, compare_sizes);
    for (struct draw *draw = round->draws; draw < round->draws + kept; draw++)
        map_add(&round->by_lane, &draw->by_lane, lane_of(draw));
    return kept > 0;
}

static void fill_orders(struct database *database, struct store_job *job)
{
    struct store_claim *claim = OWNER_OF(job, struct store_claim, job);
    run_list_release(&claim->runs);
    SCOPED(arena_release) struct arena arena = {0};
    struct round round = {ARENA_NEW(&arena, struct draw, claim->order_count), claim->order_count};
    for (size_t i = 0; i < claim->order_count; i++) {
        const struct claim_order *order = &claim->orders[i];
        round.draws[i] = (struct draw){.order = order, .left = order->count};
        for (size_t lane = 0; lane < order->lane_count; lane++)
            order->due_after[lane] = order->lanes[lane].due_at;
    }
    while (!sql_failed(database) && begin_round(&round, claim->now)) {
        (store_is_shared() ? claim_in_postgres : claim_in_sqlite)(database, &round, claim->now, &claim->runs);
        find_heads(database, &round);
    }
    map_clear(&round.by_lane);
}

/* A claim that a power cut undoes has done no harm: an unsafe ask has a synced record of its own. But a
 * process can outlive a shared database's power cut, and would then claim the run again under the same fence.
 * And a run whose claim was undone could be sent again after the API has forgotten its key.
 */
void store_claim(struct store_claim *claim)
{
    store_submit(&claim->job, store_is_shared() || claim->starts_keys ? STORE_SYNCED : STORE_WRITE,
                 fill_orders);
}
