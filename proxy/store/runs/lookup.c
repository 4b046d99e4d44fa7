#include "proxy/store/runs/lookup.h"

#include "proxy/store/runs/find.h"

/* A key can be as long as a head. */
#define LISTED_TEXT_BYTES (2 * MIB)

static void take_summary(struct database *database, struct store_job *job)
{
    struct store_lookup *lookup = OWNER_OF(job, struct store_lookup, job);
    lookup->found = sql_next(database);
    if (lookup->found)
        run_take_summary(database, &lookup->run, &lookup->arena);
}

static void find_summary(struct database *database, struct store_job *job)
{
    SQL(database, "SELECT " RUN_SUMMARY " FROM runs WHERE id = $1",
        sql_text(OWNER_OF(job, struct store_lookup, job)->id));
    sql_take_later(database, take_summary, job);
}

static void take_answer(struct database *database, struct store_job *job)
{
    struct store_lookup *lookup = OWNER_OF(job, struct store_lookup, job);
    lookup->found = sql_next(database);
    if (!lookup->found)
        return;
    run_take_history(database, &lookup->run, &lookup->arena);
    struct stored_answer *answer = &lookup->answer;
    answer->headers = run_take_sealed(database, &lookup->run, "answer_headers", &lookup->arena);
    answer->length = sql_take_integer_or(database, -1);
    answer->kept = answer->length >= 0;
    answer->body = run_take_sealed(database, &lookup->run, "answer_body", &lookup->arena);
    answer->series = sql_take_integer(database);
}

static void find_answer(struct database *database, struct store_job *job)
{
    SQL(database,
        "SELECT " RUN_HISTORY
        ", answer_headers, answer_length, answer_body, answer_series FROM runs WHERE id = $1",
        sql_text(OWNER_OF(job, struct store_lookup, job)->id));
    sql_take_later(database, take_answer, job);
}

static void take_request(struct database *database, struct store_job *job)
{
    struct store_lookup *lookup = OWNER_OF(job, struct store_lookup, job);
    lookup->found = sql_next(database);
    if (lookup->found)
        run_take_whole(database, &lookup->run, &lookup->arena);
    if (lookup->found && lookup->run.unopened)
        sql_fail_unopened(database);
}

static void find_request(struct database *database, struct store_job *job)
{
    const struct store_lookup *lookup = OWNER_OF(job, struct store_lookup, job);
    SQL(database, "SELECT " RUN_WHOLE " FROM runs WHERE id = $1", sql_text(lookup->id));
    sql_take_later(database, take_request, job);
}

void store_lookup(struct store_lookup *lookup)
{
    if (lookup->with_request)
        store_submit(&lookup->job, STORE_READ, find_request);
    else
        store_submit(&lookup->job, STORE_READ, lookup->with_answer ? find_answer : find_summary);
}

/* The indexes by connection and by tenant are in order within each state, so the first few of each are
 * merged. */
static void select_of_connection(struct database *database, const struct run_filter *filter, int64_t limit)
{
#define FIRST_FEW(whose, state)                                                                          \
    "SELECT number FROM (SELECT number FROM runs WHERE " whose " AND connection = $1 AND state = " state \
    " AND number > $2 ORDER BY number LIMIT $3) AS few"
#define AND_FIRST_FEW(whose, state) " UNION ALL " FIRST_FEW(whose, state)
#define MERGED(whose)                                                                         \
    "SELECT " RUN_SUMMARY " FROM runs WHERE number {among} " FIRST_FEW(whose, QUEUED)         \
        AND_FIRST_FEW(whose, RUNNING) AND_FIRST_FEW(whose, PARKED) AND_FIRST_FEW(whose, DONE) \
            AND_FIRST_FEW(whose, FAILED) AND_FIRST_FEW(whose, CANCELLED) " {end} ORDER BY number LIMIT $3"
    SQL(database, filter->tenant.length ? MERGED("tenant <> '' AND tenant = $4") : MERGED("$4 = ''"),
        sql_text(filter->connection), sql_integer(filter->after), sql_integer(limit),
        sql_text(filter->tenant));
#undef MERGED
#undef AND_FIRST_FEW
#undef FIRST_FEW
}

/* The sums keep the database from going through everyone's runs by number. */
static void select_of_tenant(struct database *database, const struct run_filter *filter, int64_t limit)
{
    SQL(database,
        "SELECT " RUN_SUMMARY " FROM runs WHERE number {among} SELECT number FROM runs WHERE tenant <> ''"
        " AND tenant = $1 AND number + 0 > $2 ORDER BY number + 0 LIMIT $3 {end} ORDER BY number",
        sql_text(filter->tenant), sql_integer(filter->after), sql_integer(limit));
}

static void take_listed(struct database *database, struct store_job *job)
{
    struct store_listing *listing = OWNER_OF(job, struct store_listing, job);
    run_list_release(&listing->runs);
    size_t text_bytes = 0;
    while ((listing->has_more = sql_next(database)) && (int64_t)listing->runs.count < listing->limit &&
           text_bytes < LISTED_TEXT_BYTES) {
        struct stored_run *run = run_list_add(&listing->runs);
        run_take_summary(database, run, &listing->runs.arena);
        text_bytes += run->key.length + run->target.length + run->detail.length + run->cursor.length;
    }
}

static void list(struct database *database, struct store_job *job)
{
    struct store_listing *listing = OWNER_OF(job, struct store_listing, job);
    const struct run_filter *filter = &listing->filter;
    int64_t limit = listing->limit + 1; /* to learn whether there are more */
    if (filter->key.length || filter->order.length)
        find_by_keys(database, filter, limit);
    else if (filter->by_state)
        SQL_FILTERED(database, filter, "SELECT " RUN_SUMMARY " FROM runs WHERE ", " ORDER BY number LIMIT $5",
                     sql_integer(limit));
    else if (filter->connection.length)
        select_of_connection(database, filter, limit);
    else if (filter->tenant.length)
        select_of_tenant(database, filter, limit);
    else
        SQL(database, "SELECT " RUN_SUMMARY " FROM runs WHERE number > $1 ORDER BY number LIMIT $2",
            sql_integer(filter->after), sql_integer(limit));
    sql_take_later(database, take_listed, job);
}

void store_list(struct store_listing *listing)
{
    store_submit(&listing->job, STORE_READ, list);
}
