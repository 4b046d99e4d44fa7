#include "proxy/store/lease.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/clock.h"
#include "proxy/store/clutter.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/worker.h"
#include "proxy/store/format/migrate.h"
#include "proxy/store/ledger.h"
#include "proxy/store/runs/run.h"
#include "proxy/store/store.h"

static struct worker worker;
static int64_t term;
static _Atomic mono_ms good_until;

/* Returns the first column of every row. Free it. */
static int64_t *take_numbers(struct database *database, size_t *count)
{
    int64_t *numbers = NULL;
    for (*count = 0; sql_next(database); ++*count) {
        if (*count % 64 == 0)
            numbers = memory_resize(numbers, (*count + 64) * sizeof *numbers);
        numbers[*count] = sql_take_integer(database);
    }
    return numbers;
}

/* ---- On its own connection ---- */

/* With no transaction around it, so a replica that freezes holds no lock on its lease. */
static void submit(struct store_job *job, store_step *work)
{
    job->access = STORE_READ;
    job->work = work;
    worker_submit(&worker, job);
}

/* A replica that froze while it was writing may hold locks, so its connections go first. */
static bool evict_expired(struct database *database)
{
    size_t count = 0;
    sql_run(database, "SELECT owner FROM leases WHERE expires_at < {now}", NULL, 0);
    int64_t *owners = take_numbers(database, &count);
    for (size_t i = 0; i < count; i++)
        database->engine->evict(database, owners[i]);
    free(owners);
    if (count)
        sql_run(database,
                "DELETE FROM leases WHERE owner {among} SELECT owner FROM leases WHERE expires_at < {now}"
                " {skip_locked} {end}",
                NULL, 0);
    return count > 0;
}

static void insert_lease(struct database *database, span_ms lease_ms)
{
    SQL(database, "INSERT INTO leases VALUES ($1, {now} + $2) ON CONFLICT DO NOTHING",
        sql_integer(ledger_owner()), sql_integer(lease_ms));
}

static void renew(struct database *database, struct store_job *job)
{
    struct store_renewal *renewal = OWNER_OF(job, struct store_renewal, job);
    renewal->asked_at = since_boot();
    store_ms asked_at = store_now();
    SQL(database, "UPDATE leases SET expires_at = {now} + $2 WHERE owner = $1 RETURNING expires_at - $2",
        sql_integer(ledger_owner()), sql_integer(renewal->lease_ms));
    if (sql_next(database)) {
        store_clock_follow(sql_take_integer(database), asked_at);
    } else if (!sql_failed(database)) {
        renewal->was_evicted = true;
        insert_lease(database, renewal->lease_ms);
    }
    renewal->has_evicted = renewal->evicts && since_boot() < good_until && evict_expired(database);
}

void store_renew(struct store_renewal *renewal)
{
    submit(&renewal->job, renew);
}

const char *lease_error(void)
{
    return worker.status.error;
}

span_ms lease_extend(const struct store_renewal *renewal)
{
    term += renewal->was_evicted || !lease_term();
    good_until = renewal->asked_at + renewal->lease_ms - renewal->lease_ms / 5;
    return good_until - since_boot();
}

int64_t lease_term(void)
{
    if (!store_is_shared())
        return 1;
    return since_boot() < good_until ? term : 0;
}

bool lease_is_pending(void)
{
    return worker.database && term == 0 && !lease_error()[0];
}

static void delete_lease(struct database *database, struct store_job *job)
{
    (void)job;
    SQL(database, "DELETE FROM leases WHERE owner = $1", sql_integer(ledger_owner()));
}

/* A lease that was not entered is entered by its renewal, and one that was not given up runs out. */
static void ignore_result(struct store_job *job)
{
    (void)job;
}

static void enter(struct database *database, struct store_job *job)
{
    insert_lease(database, OWNER_OF(job, struct store_renewal, job)->lease_ms);
}

/* The row goes in ahead of all other writes, or another replica might take their owner for gone. */
void lease_open(struct secret url, span_ms lease_ms)
{
    static struct store_renewal entry = {.job.done = ignore_result};
    entry.lease_ms = lease_ms;
    store_submit(&entry.job, STORE_WRITE, enter);

    struct database *database = postgres_open_for(POSTGRES_FOR_LEASE, url);
    database->admit = format_require_known;
    worker = (struct worker){.work = batch_work_each};
    worker_start(&worker, database);
    if (!worker.database)
        memory_exhausted();
}

void lease_end(void)
{
    good_until = 0;
    worker.database->hurried = true;
}

void lease_close(void)
{
    static struct store_job job = {.done = ignore_result};
    if (!worker.database)
        return;
    if (store_status()->healthy)
        submit(&job, delete_lease);
    worker_stop(&worker);
}

/* ---- In order with claims and saves ---- */

static struct store_roll_call *roll_call_of(struct store_job *job)
{
    return OWNER_OF(job, struct store_roll_call, job);
}

static void take_beginning(struct database *database, struct store_job *job)
{
    if (sql_next(database))
        roll_call_of(job)->began_at = sql_take_integer(database);
}

static void take_claims(struct database *database, struct store_job *job)
{
    struct store_roll_call *roll_call = roll_call_of(job);
    free(roll_call->claimed);
    roll_call->claimed = take_numbers(database, &roll_call->count);
}

static void take_end(struct database *database, struct store_job *job)
{
    if (sql_next(database))
        clutter_note(sql_take_integer(database) - roll_call_of(job)->began_at);
}

static void call_roll(struct database *database, struct store_job *job)
{
    sql_run(database, "SELECT {now}", NULL, 0);
    sql_take_later(database, take_beginning, job);
    SQL(database, "SELECT number FROM runs WHERE state = " RUNNING " AND owner = $1 ORDER BY number",
        sql_integer(ledger_owner()));
    sql_take_later(database, take_claims, job);
    sql_run(database, "SELECT {now}", NULL, 0);
    sql_take_later(database, take_end, job);
}

void store_call_roll(struct store_roll_call *roll_call)
{
    store_submit(&roll_call->job, STORE_READ, call_roll);
}

struct disowning {
    struct store_job job;
    int64_t number;
};

/* No replica is called 0. */
static void disown(struct database *database, struct store_job *job)
{
    SQL(database, "UPDATE runs SET owner = 0 WHERE number = $1 AND owner = $2",
        sql_integer(OWNER_OF(job, struct disowning, job)->number), sql_integer(ledger_owner()));
}

static void on_disowned(struct store_job *job)
{
    free(OWNER_OF(job, struct disowning, job)); /* if it failed, the next roll call finds the run again */
}

void lease_disown(int64_t number)
{
    struct disowning *disowning = NEW(struct disowning);
    *disowning = (struct disowning){.job.done = on_disowned, .number = number};
    store_submit(&disowning->job, STORE_WRITE, disown);
}
