/* Erases what a deleted tenant has left. Its row in `former_tenants` says that this is due, so any replica
 * can finish it after a crash, and no new tenant takes the id before then. */
#pragma once

#include "proxy/store/runs/run.h"
#include "proxy/store/tenants/tenant.h"

/* One step, short enough to hold up no other job. Submit it again until it is `finished`. */
struct store_erasure {
    struct store_job job;
    struct slice name;
    int64_t number;

    struct run_list unfinished; /* of the runs that it erased: their numbers, ids and former states */
    bool finished;
};

void store_erase_tenant(struct store_erasure *erasure);

enum {
    STEP_FORMER_TENANTS = 64
};

/* Finds some former tenants for which store_erase_tenant() has work. */
struct store_former_tenants {
    struct store_job job;
    struct tenant_list found;
};

void store_find_former_tenants(struct store_former_tenants *former);
