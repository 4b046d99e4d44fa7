#include "proxy/store/tenants/read.h"

static void take_latest(struct database *database, struct store_job *job)
{
    OWNER_OF(job, struct store_tenant_look, job)->latest =
        sql_next(database) ? sql_take_integer(database) : 0;
}

static void take_found(struct database *database, struct store_job *job)
{
    tenant_list_take(database, &OWNER_OF(job, struct store_tenant_look, job)->found);
}

static void look_for(struct database *database, struct store_job *job)
{
    struct store_tenant_look *look = OWNER_OF(job, struct store_tenant_look, job);
    if (look->wants_latest) {
        sql_run(database, "SELECT latest FROM tenant_revisions", NULL, 0);
        sql_take_later(database, take_latest, job);
    }
    SQL(database, "SELECT " TENANT_COLUMNS " FROM tenants WHERE " TENANT_IS_LISTED,
        sql_text(buffer_slice(&look->names)));
    sql_take_later(database, take_found, job);
}

void store_look_for_tenants(struct store_tenant_look *look)
{
    store_submit(&look->job, STORE_READ, look_for);
}

static void take_listed(struct database *database, struct store_job *job)
{
    tenant_list_take(database, &OWNER_OF(job, struct store_tenant_listing, job)->found);
}

static void list(struct database *database, struct store_job *job)
{
    struct store_tenant_listing *listing = OWNER_OF(job, struct store_tenant_listing, job);
    SQL(database,
        "SELECT " TENANT_COLUMNS " FROM tenants WHERE connection = $1 AND id > $2 ORDER BY id LIMIT $3",
        sql_text(listing->connection), sql_text(listing->after), sql_integer(listing->limit));
    sql_take_later(database, take_listed, job);
}

void store_list_tenants(struct store_tenant_listing *listing)
{
    store_submit(&listing->job, STORE_READ, list);
}

void tenant_keep(struct database *database, struct slice connection, struct slice id, store_step *take,
                 struct store_job *job)
{
    SQL(database,
        "SELECT number FROM tenants WHERE name = CAST($1 AS TEXT) || '@' || CAST($2 AS TEXT) {keep}",
        sql_text(connection), sql_text(id));
    sql_take_later(database, take, job);
}
