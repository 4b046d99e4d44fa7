#include "proxy/store/seal/sealers.h"

#include "policy/value/json.h"
#include "proxy/io/loop.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/ledger.h"
#include "proxy/store/seal/stretch.h"

#define IS_LIVE "owner IN (SELECT owner FROM leases WHERE expires_at > {now})"

/* ---- Entering ---- */

/* A folder needs one row for a key, and must open on a full disk. */
void sealers_enter(struct database *database)
{
    const struct sql_value values[] = {sql_integer(ledger_owner()), sql_integer(keys_first()),
                                       sql_integer(wall_now())};
    if (database->engine->shared)
        sql_run(database,
                "INSERT INTO sealers VALUES ($1, $2, $3, NULL) ON CONFLICT (owner) DO UPDATE SET mark = NULL",
                values, COUNT_OF(values));
    else if (keys_first() != NO_KEY)
        sql_run(database,
                "INSERT INTO sealers SELECT $1, $2, $3, NULL"
                " WHERE NOT EXISTS (SELECT 1 FROM sealers WHERE key_id = $2 AND mark IS NULL)",
                values, COUNT_OF(values));
}

static void enter_again(struct database *database, struct store_job *job)
{
    (void)job;
    sealers_enter(database);
}

static void on_entered(struct store_job *job)
{
    if (job->result == STORE_OK || !store_retry(job))
        job->done = NULL;
}

void sealers_return(void)
{
    static struct store_job job; /* has a `done` while it is under way */
    if (job.done)
        return;
    job.done = on_entered;
    store_submit(&job, STORE_SYNCED, enter_again);
}

/* ---- Keys that are missing ---- */

/* The table that holds something under the key, or NULL. */
static const struct sealed_table *find_use(struct database *database, key_id key)
{
    SCOPED(stretch_release) struct stretch stretch = {0};
    while (!stretch.sought && !stretch_is_last(&stretch) && !sql_failed(database)) {
        struct stretch next = stretch_after(database, &stretch, SEEK_UNDER_KEY, key);
        stretch_release(&stretch);
        stretch = next;
        if (database->progress)
            database->progress(database, NULL);
    }
    return stretch.sought ? &sealed_tables[stretch.table] : NULL;
}

static void refuse(struct database *database, const struct sealed_table *table, key_id key, wall_ms used_at)
{
    SCOPED(buffer_release) struct buffer have = {0};
    keys_describe(&have);
    sql_refuse(database,
               "it holds %s sealed with the key " KEY_ID_FORMAT
               ", which was in use at %s, but %s. Add that key to"
               " storeKey; to be rid of it, list it after the new one and run `postern store rekey`",
               table->what, key, json_time(used_at).text, have.data);
}

static void forget_gone(struct database *database, key_id key)
{
    SQL(database,
        "DELETE FROM sealers WHERE owner {among} SELECT owner FROM sealers WHERE key_id = $2 "
        "AND " OWNER_IS_GONE " {skip_locked} {end}",
        sql_integer(ledger_owner()), sql_integer(key));
}

void sealers_open(struct database *database)
{
    for (key_id key = NO_KEY;;) {
        SQL(database,
            "SELECT key_id, max(entered_at) FROM sealers WHERE key_id > $1 GROUP BY key_id ORDER BY key_id "
            "LIMIT 1",
            sql_integer(key));
        if (!sql_next(database))
            break;
        key = sql_take_integer(database);
        wall_ms used_at = sql_take_integer(database);
        if (keys_find(key).revealed.length)
            continue;
        const struct sealed_table *table = find_use(database, key);
        if (table)
            refuse(database, table, key, used_at);
        forget_gone(database, key);
    }
    if (database->engine->shared)
        forget_gone(database, keys_first());
    sealers_enter(database);
}

/* ---- Rekeying ---- */

static void name_key(struct buffer *out, key_id key)
{
    if (key == NO_KEY)
        buffer_append(out, SLICE("no key"));
    else
        buffer_format(out, "the key " KEY_ID_FORMAT, key);
}

void sealers_mark(struct database *database, struct buffer *obstacle)
{
    if (database->engine->shared) {
        SQL(database, "SELECT key_id FROM sealers WHERE key_id <> $1 AND " IS_LIVE,
            sql_integer(keys_first()));
        if (sql_next(database)) {
            buffer_append(obstacle, SLICE("a running replica still seals with "));
            name_key(obstacle, sql_take_integer(database));
            buffer_format(obstacle,
                          ". First restart every replica with the key " KEY_ID_FORMAT " first in storeKey",
                          keys_first());
            return;
        }
    }
    SQL(database, "UPDATE sealers SET mark = $1 WHERE key_id <> $2", sql_integer(ledger_owner()),
        sql_integer(keys_first()));
}

void sealers_check(struct database *database, struct buffer *obstacle)
{
    SQL(database, "SELECT key_id FROM sealers WHERE key_id <> $1 AND mark IS NULL",
        sql_integer(keys_first()));
    if (!sql_next(database))
        return;
    buffer_append(obstacle, SLICE("a replica that seals with "));
    name_key(obstacle, sql_take_integer(database));
    buffer_append(obstacle, SLICE(" has started meanwhile. Give it the same storeKey, and run this again"));
}

void sealers_forget_marked(struct database *database)
{
    SQL(database, "DELETE FROM sealers WHERE mark = $1", sql_integer(ledger_owner()));
}
