/* Reads tenants. */
#pragma once

#include "proxy/store/tenants/tenant.h"

/* Finds many by their names, in one statement. */
struct store_tenant_look {
    struct store_job job;
    struct buffer names; /* from tenant_names_add() */
    bool wants_latest;

    int64_t latest;           /* if it is wanted: a revision that the result is no older than */
    struct tenant_list found; /* in any order */
};

void store_look_for_tenants(struct store_tenant_look *look);

/* Lists those of one connection, by id. */
struct store_tenant_listing {
    struct store_job job;
    struct slice connection;
    struct slice after;
    int64_t limit;

    struct tenant_list found;
};

void store_list_tenants(struct store_tenant_listing *listing);

/* For the first step of a job: `take` gets a row with the tenant's number, if it exists. No replica can then
 * delete the tenant until the transaction has ended, so whatever the job writes for it is there when its
 * remains are erased. */
void tenant_keep(struct database *database, struct slice connection, struct slice id, store_step *take,
                 struct store_job *job);
