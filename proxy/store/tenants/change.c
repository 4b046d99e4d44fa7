/* Changes that come while others are being made are gathered into one job, which makes a fixed number of
 * round trips. It first takes its revisions from `tenant_revisions`, whose row is then locked until it
 * commits. So no other replica changes a tenant meanwhile, and revisions become visible in their order, which
 * the feed needs. */
#include "proxy/store/tenants/change.h"

#include "policy/value/map.h"
#include "proxy/io/loop.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/tenants/feed.h"
#include "proxy/store/tokens/naming.h"

enum {
    STEP_CHANGES = 256
};

struct member {
    struct map_entry by_name;
    struct tenant_change *change;
    struct stored_tenant before; /* without its text; its `number` is 0 if there is none */
};

/* No two of its changes are to one tenant. */
static struct {
    struct store_job job;
    struct member members[STEP_CHANGES];
    size_t count;
    struct map by_name;
    struct buffer names;
    int64_t latest;
} batch;

static STAILQ_HEAD(, tenant_change) waiting = STAILQ_HEAD_INITIALIZER(waiting);

/* ---- On the store's thread ---- */

static void take_latest(struct database *database, struct store_job *job)
{
    (void)job;
    batch.latest = sql_next(database) ? sql_take_integer(database) : 0;
}

static void take_rows(struct database *database, struct store_job *job)
{
    (void)job;
    while (sql_next(database)) {
        struct member *member = MAP_FIND(&batch.by_name, sql_take_bytes(database), struct member, by_name);
        if (!member)
            continue;
        member->before.number = sql_take_integer(database);
        member->before.revision = sql_take_integer(database);
        member->before.created_at = sql_take_integer(database);
        member->before.is_deleted = member->before.created_at == 0;
    }
}

/* A repair may have lost the counter's row, and no revision must come twice. */
#define HIGHEST_IN(table) "coalesce((SELECT revision FROM " table " ORDER BY revision DESC LIMIT 1), 0)"

static void read_before(struct database *database, struct store_job *job)
{
    for (size_t i = 0; i < batch.count; i++)
        batch.members[i].before = (struct stored_tenant){0};
    SQL(database,
        "INSERT INTO tenant_revisions VALUES (1, $1 + " HIGHEST_IN("tenants") " + " HIGHEST_IN(
            "former_tenants") ")"
                              " ON CONFLICT (one) DO UPDATE SET latest = tenant_revisions.latest + $1 "
                              "RETURNING latest",
        sql_integer((int64_t)batch.count));
    sql_take_later(database, take_latest, job);
    SQL(database,
        "SELECT name, number, revision, created_at FROM tenants WHERE " TENANT_IS_LISTED " UNION ALL"
        " SELECT name, number, revision, 0 FROM former_tenants WHERE " TENANT_IS_LISTED
        " AND erased_at IS NULL",
        sql_text(buffer_slice(&batch.names)));
    sql_take_later(database, take_rows, job);
}

static void put(struct database *database, const struct stored_tenant *tenant)
{
    struct slice id = tenant->name;
    struct slice connection = slice_cut(&id, '@');
    SQL(database,
        "INSERT INTO tenants (name, connection, id, number, revision, suspension, created_at, updated_at,"
        " tenant_values) VALUES ($1, $2, $3, $4, $5, '', $6, $7, $8)"
        " ON CONFLICT (name) DO UPDATE SET revision = $5, suspension = '', updated_at = $7, tenant_values = "
        "$8",
        sql_text(tenant->name), sql_text(connection), sql_text(id), sql_integer(tenant->number),
        sql_integer(tenant->revision), sql_integer(tenant->created_at), sql_integer(tenant->updated_at),
        sql_sealed(database, tenant_spot(tenant->name), tenant->values.revealed));
}

static void suspend(struct database *database, const struct stored_tenant *tenant)
{
    SQL(database, "UPDATE tenants SET revision = $2, suspension = $3, updated_at = $4 WHERE name = $1",
        sql_text(tenant->name), sql_integer(tenant->revision), sql_text(tenant->suspension),
        sql_integer(tenant->updated_at));
}

/* The first statement waits for all that have said tenant_keep(). */
static void retire(struct database *database, const struct stored_tenant *tenant)
{
    SQL(database, "DELETE FROM tenants WHERE name = $1", sql_text(tenant->name));
    SQL(database,
        "INSERT INTO former_tenants (name, number, revision) VALUES ($1, $2, $3)"
        " ON CONFLICT (name) DO UPDATE SET number = $2, revision = $3, erased_at = NULL",
        sql_text(tenant->name), sql_integer(tenant->number), sql_integer(tenant->revision));
}

static enum tenant_outcome judge(const struct tenant_change *change, const struct stored_tenant *before,
                                 bool has_room)
{
    bool may_add = change->action == TENANT_PUT && !change->if_revision;
    if (before->is_deleted)
        return change->if_revision ? TENANT_NOT_FOUND : TENANT_BEING_ERASED;
    if (!before->number && may_add)
        return has_room ? TENANT_ADDED : TENANT_DISK_FULL;
    if (!before->number)
        return TENANT_NOT_FOUND;
    return change->if_revision && change->if_revision != before->revision ? TENANT_OVERTAKEN : TENANT_CHANGED;
}

static bool is_made(const struct tenant_change *change)
{
    return change->outcome == TENANT_ADDED || change->outcome == TENANT_CHANGED;
}

static void write_changes(struct database *database, struct store_job *job)
{
    static void (*const writers[])(struct database *, const struct stored_tenant *) = {
        [TENANT_PUT] = put, [TENANT_SUSPEND] = suspend, [TENANT_DELETE] = retire};
    (void)job;
    bool has_room = database->engine->has_room(database);
    for (size_t i = 0; i < batch.count; i++) {
        const struct stored_tenant *before = &batch.members[i].before;
        struct tenant_change *change = batch.members[i].change;
        struct stored_tenant *tenant = &change->tenant;
        change->outcome = judge(change, before, has_room);
        tenant->revision = batch.latest - (int64_t)(batch.count - 1 - i);
        tenant->number = before->number ? before->number : tenant->revision;
        tenant->is_deleted = change->action == TENANT_DELETE;
        tenant->updated_at = GREATER(wall_now(), 1);
        tenant->created_at = before->number ? before->created_at : tenant->updated_at;
        if (is_made(change))
            writers[change->action](database, tenant);
        if (change->outcome == TENANT_CHANGED && change->refresh_token.revealed.length)
            chains_name_only(database, tenant->number, change->refresh_token);
    }
}

/* ---- On the loop ---- */

static void gather(void);

static void on_written(struct store_job *job)
{
    map_clear(&batch.by_name);
    buffer_release(&batch.names);
    for (size_t i = 0; i < batch.count; i++) {
        struct tenant_change *change = batch.members[i].change;
        change->result = job->result;
        if (job->result == STORE_OK && is_made(change))
            feed_tell_changed(&change->tenant);
        else if (job->result == STORE_IN_DOUBT)
            feed_tell_in_doubt(change->tenant.name);
        change->done(change);
    }
    if (job->result != STORE_FAILED)
        feed_tell_replicas();
    batch.count = 0;
    gather();
}

static void gather(void)
{
    if (batch.count)
        return;
    struct tenant_change *change = NULL;
    while (batch.count < STEP_CHANGES && (change = STAILQ_FIRST(&waiting)) &&
           !map_find(&batch.by_name, change->tenant.name)) {
        STAILQ_REMOVE_HEAD(&waiting, link);
        struct member *member = &batch.members[batch.count++];
        member->change = change;
        map_add(&batch.by_name, &member->by_name, change->tenant.name);
        tenant_names_add(&batch.names, change->tenant.name);
    }
    if (!batch.count)
        return;
    batch.job = (struct store_job){.done = on_written, .follow = write_changes};
    store_submit(&batch.job, STORE_SYNCED, read_before);
}

void store_change_tenant(struct tenant_change *change)
{
    STAILQ_INSERT_TAIL(&waiting, change, link);
    gather();
}
