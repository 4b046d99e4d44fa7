/* Reads runs. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/runs/run.h"

struct stored_answer {
    bool kept;
    struct slice headers;
    int64_t length;
    struct slice body; /* empty if it is in parts */
    int64_t series;
};

struct store_lookup {
    struct store_job job;
    struct slice id;
    bool with_answer; /* at most one of these */
    bool with_request;

    bool found;
    struct stored_run run; /* its summary; with the answer, its history; with the request, all of it */
    struct stored_answer answer;
    struct arena arena; /* the owner releases it */
};

void store_lookup(struct store_lookup *lookup);

/* Which runs a request is about. */
struct run_filter {
    bool by_state;
    enum run_state state;
    struct slice connection; /* empty for all */
    struct slice tenant;     /* likewise */
    int64_t after;           /* a run's number */
    struct slice key;        /* these two are only for a list */
    struct slice order;
};

/* The conditions of a filter by state, which takes $1 to $4. Each is for one index. A tenant's runs on all
 * connections are in no order there, so they are gathered first. */
#define OF_STATE " AND state = $2 AND number > $3"
#define FILTER_BY_STATE "$1 = '' AND $4 = ''" OF_STATE
#define FILTER_BY_CONNECTION "connection = $1 AND $4 = ''" OF_STATE
#define FILTER_BY_BOTH "tenant <> '' AND tenant = $4 AND connection = $1" OF_STATE
#define FILTER_BY_TENANT                                                                                     \
    "$1 = '' AND state + 0 = $2 AND number {among} SELECT number FROM runs WHERE tenant <> '' AND tenant = " \
    "$4 AND state + 0 = $2 AND number + 0 > $3 {end}"

/* For the store's thread: runs a statement with such a condition between `before` and `ending`. */
#define SQL_FILTERED(database, filter, before, ending, ...)                                                 \
    SQL(database,                                                                                           \
        (filter)->tenant.length                                                                             \
            ? ((filter)->connection.length ? before FILTER_BY_BOTH ending : before FILTER_BY_TENANT ending) \
            : ((filter)->connection.length ? before FILTER_BY_CONNECTION ending                             \
                                           : before FILTER_BY_STATE ending),                                \
        sql_text((filter)->connection), sql_integer((filter)->state), sql_integer((filter)->after),         \
        sql_text((filter)->tenant), __VA_ARGS__)

struct store_listing {
    struct store_job job;
    struct run_filter filter;
    int64_t limit;

    struct run_list runs; /* summaries, oldest first; fewer than `limit` if they are very long */
    bool has_more;
};

void store_list(struct store_listing *listing);
