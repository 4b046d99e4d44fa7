/* A run as the store holds it. */
#pragma once

#include "policy/paging/position.h"
#include "policy/runs/state.h"
#include "policy/runs/times.h"
#include "policy/runs/waiting.h"
#include "proxy/store/seal/sealed.h"

/* The numbers of `enum run_state` and `enum exposure`, for SQL. */
#define QUEUED "0"
#define RUNNING "1"
#define PARKED "2"
#define DONE "3"
#define FAILED "4"
#define CANCELLED "5"
#define EXPOSED_NOT "0"
#define EXPOSED_SAFELY "1"
#define EXPOSED_UNSAFELY "2"

/* The `bound_to` of a run of which a repair cannot tell where it was sent. No connection has this name. */
#define LOST_BINDING "?"

/* For SQL that ends a claim from outside. An unsafe ask was counted when it was noted. */
#define COUNT_CUT_ASK "attempts = attempts + CASE WHEN asking = " EXPOSED_SAFELY " THEN 1 ELSE 0 END"

/* About what a run's numbers, names and index entries take. */
enum {
    RUN_OVERHEAD_BYTES = 512
};

struct stored_run {
    /* Its summary. */
    int64_t number; /* grows from one run to the next */
    struct slice id;
    struct slice connection;
    struct slice tenant; /* empty if it has none */
    struct slice function;
    struct slice key;
    enum run_state state;
    int64_t attempts;
    int status;
    int treated_as;
    enum fault_code fault;
    struct slice detail;
    wall_ms created_at;
    store_ms due_at;
    int64_t pages;
    int64_t items;
    struct slice cursor;
    struct slice kept;     /* JSON, from the cursor */
    enum opening unopened; /* if a sealed column did not open, and so is empty here */
    struct slice order;    /* its order key, or empty */
    int64_t order_line;    /* 0 if it has none */
    bool blocked;          /* behind an earlier run of its order key. It is queued or parked, and never due */
    store_ms not_before;   /* 0 unless it was delayed */
    wall_ms finished_at;   /* 0 while it is unfinished, and for one that failed under format 1 */
    struct slice on_end;   /* see policy/runs/on_end.h */
    struct slice method;
    struct slice target;
    enum exposure asking;
    enum exposure exposure;
    struct slice bound_to; /* see run_doubted() */
    bool binding_is_lost;  /* see LOST_BINDING; `bound_to` is then empty */
    enum awaiting awaited;
    enum run_wait noted_wait; /* why its last stint parked it, or waits in place */
    bool counted;             /* as in its lane */

    /* What its audit record needs besides. */
    struct slice progress;     /* the store does not look into this or the headers */
    store_ms first_claimed_at; /* or, where that was not recorded, when it was accepted */
    store_ms former_due_at;
    int64_t replays;
    struct slice traceparent; /* of the request that handed it over; empty if that was in no trace */

    /* What carrying it out needs besides. */
    int64_t tenant_number; /* for tenant_find(); 0 if it has no tenant, and -1 if that has been deleted */
    bool tethered;         /* see cancel.h */
    enum run_state former_state;
    int64_t former_owner; /* only from ends_take() */
    int64_t fence;
    store_ms began_at;
    int64_t answer_bytes;
    struct slice headers;
    int64_t body_length; /* -1 if there is no body and none was declared */
    struct slice body;   /* empty if it is in parts */
};

/* Each list of columns begins with the one before it, and has a function that takes it from a row. */
#define RUN_SUMMARY                                                                                        \
    "number, id, connection, tenant, function_name, idempotency_key, state, attempts, status, treated_as," \
    " fault, detail, created_at, due_at, page_count, item_count, walk_cursor, order_key, order_line, "     \
    "order_place,"                                                                                         \
    " not_before, finished_at, on_end, method, target, asking, exposure, awaited, noted_wait, lane,"       \
    " bound_to"
#define RUN_HISTORY RUN_SUMMARY ", progress, first_claimed_at, former_due_at, replays, traceparent"
#define RUN_WHOLE                                                        \
    RUN_HISTORY ", tether, former_state, fence, began_at, answer_bytes," \
                " body_length, " OF_REQUEST("headers") ", " OF_REQUEST("body") ", " TENANT_NUMBER
#define TENANT_NUMBER                                                                                        \
    "CASE WHEN tenant = '' THEN 0 ELSE (SELECT tenants.number FROM tenants WHERE name = runs.connection || " \
    "'@' || runs.tenant) END"
#define OF_REQUEST(column) "(SELECT " column " FROM requests WHERE run = number)"

/* For a sealed column of the run, or of its request. The second needs the run's `id`, and gives a copy. It
 * fails the transaction unless this column and all that was taken before it have opened. */
struct sql_value run_sealed(struct database *database, const struct stored_run *run, const char *column,
                            struct slice plain);
struct slice run_take_sealed(struct database *database, const struct stored_run *run, const char *column,
                             struct arena *arena);

enum run_state run_take_state(struct database *database);
/* A run whose values do not open must not stop the work on others, so these note that in `unopened`, and go
 * on. But a summary is for showing, and fails the transaction if another replica could show it whole. */
void run_take_summary(struct database *database, struct stored_run *run, struct arena *arena);
void run_take_history(struct database *database, struct stored_run *run, struct arena *arena);
void run_take_whole(struct database *database, struct stored_run *run, struct arena *arena);

/* Whether the API may have acted on a run that is not done. An ask that is under way does not count yet. */
bool run_leaves_doubt(const struct stored_run *run);

/* The connection that may have acted on it, or empty. A run with a `fallback` records that as `bound_to`
 * before each ask. Any other can only have asked its own. */
struct slice run_doubted(const struct stored_run *run);

/* The same run, with its text in `arena`. */
struct stored_run run_copy(const struct stored_run *run, struct arena *arena);

/* Runs that a job found. A zeroed list is empty. */
struct run_list {
    struct stored_run *items;
    size_t count;
    struct arena arena;
};

/* The result is zeroed, and valid until the next is added. */
struct stored_run *run_list_add(struct run_list *list);
void run_list_release(struct run_list *list);

/* Runs wait in lanes, so that those that cannot start are never in the way of those that can: a lane's runs
 * have one connection, one tenant or none, one function or none, and have all been counted in a window, or
 * all not. */
struct lane {
    struct slice connection;
    struct slice function;
    bool counted;
    struct slice tenant;
};

/* As "shop@acme/orders/counted". */
struct slice lane_name(struct lane lane, struct arena *arena);
struct lane lane_named(struct slice name);
/* The start of a lane's name that says whose runs it holds: "crm", or "shop@acme". */
struct slice lane_owner(struct slice name);
/* The name of the lane of a run that starts afresh, for SQL. */
#define FIRST_LANE \
    "connection || CASE WHEN tenant = '' THEN '' ELSE '@' || tenant END || '/' || function_name || '/'"
