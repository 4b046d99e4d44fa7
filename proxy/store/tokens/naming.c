#include "proxy/store/tokens/naming.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/timer.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/tokens/row.h"

#define GAP_MS HOUR_MS
/* A chain may have been named for one more gap after the store last heard of it. */
#define KEEP_MS (90 * DAY_MS + GAP_MS)

struct naming {
    struct store_job job;
    size_t count;
    struct chain_id ids[];
};

static struct map named;
static struct timer timer;
static bool started;
static bool under_way;
static bool added; /* since the last job began */

/* ---- On the store's thread ---- */

void chains_name_only(struct database *database, int64_t scope, struct secret configured)
{
    SCOPED(chain_id_wipe) struct chain_id id = chain_id_of(scope, configured);
    SQL(database,
        "UPDATE chains SET named_at = CASE WHEN fingerprint = $2 THEN $3 WHEN named_at = $3 THEN $4"
        " ELSE named_at END WHERE scope = $1",
        CHAIN_OF(&id), sql_integer(NEVER), sql_integer(store_now()));
}

void chains_erase(struct database *database, int64_t scope)
{
    assert(scope != NO_SCOPE);
    SQL(database, "DELETE FROM chains WHERE scope = $1", sql_integer(scope));
}

/* Format 1 did not record when a token was last named, so its 90 days begin when it is first seen here. */
static void adopt_old_rows(struct database *database, const struct naming *naming)
{
    sql_run(database, "SELECT 1 FROM tokens LIMIT 1", NULL, 0);
    if (!sql_next(database))
        return;
    for (size_t i = 0; i < naming->count; i++)
        token_row_adopt(database, &naming->ids[i]);
    SQL(database,
        "INSERT INTO chains (scope, fingerprint, named_at) SELECT DISTINCT 0, fingerprint, $1 FROM tokens"
        " WHERE true ON CONFLICT DO NOTHING",
        sql_integer(store_now()));
}

/* Rows that another replica has locked are left to it, so that two of these jobs never wait for each other.
 */
static void name_chains(struct database *database, struct store_job *job)
{
    struct naming *naming = OWNER_OF(job, struct naming, job);
    adopt_old_rows(database, naming);
    for (size_t i = 0; i < naming->count; i++)
        SQL(database,
            "UPDATE chains SET named_at = $3 WHERE scope = $1 AND fingerprint {among} SELECT fingerprint"
            " FROM chains WHERE scope = $1 AND fingerprint = $2 {skip_locked} {end}",
            CHAIN_OF(&naming->ids[i]), sql_integer(store_now()));
    struct sql_value kept_since = sql_integer(store_now() - KEEP_MS);
    SQL(database,
        "DELETE FROM tokens WHERE fingerprint IN (SELECT fingerprint FROM chains WHERE scope = 0 AND "
        "named_at < $1)",
        kept_since);
    SQL(database, "DELETE FROM chains WHERE named_at < $1", kept_since);
}

/* ---- On the loop's ---- */

static void tell_store(struct timer *fired);

static void on_named(struct store_job *job)
{
    struct naming *naming = OWNER_OF(job, struct naming, job);
    span_ms gap = job->result != STORE_OK ? SECOND_MS : GAP_MS;
    explicit_bzero(naming->ids, naming->count * sizeof *naming->ids);
    free(naming);
    under_way = false;
    if (started)
        timer_start(&timer, added ? 0 : gap, tell_store);
}

static void tell_store(struct timer *fired)
{
    timer_stop(fired);
    struct naming *naming = memory_new(sizeof *naming + map_count(&named) * sizeof *naming->ids);
    MAP_FOREACH (chain, &named, struct named_chain, by_name)
        if (chain->id.name.scope == NO_SCOPE)
            naming->ids[naming->count++] = chain->id;
    naming->job.done = on_named;
    under_way = true;
    added = false;
    store_submit(&naming->job, STORE_WRITE, name_chains);
}

void naming_add(struct named_chain *chain)
{
    map_add(&named, &chain->by_name, chain_name_of(&chain->id));
    added |= chain->id.name.scope == NO_SCOPE;
    if (added && started && !under_way)
        timer_start(&timer, 0, tell_store);
}

void naming_remove(struct named_chain *chain)
{
    map_remove(&named, &chain->by_name);
}

struct named_chain *naming_find(const struct chain_id *id)
{
    return MAP_FIND(&named, chain_name_of(id), struct named_chain, by_name);
}

void naming_start(void)
{
    started = true;
    tell_store(&timer);
}

void naming_stop(void)
{
    started = false;
    timer_stop(&timer);
}
