/* Adds, replaces, suspends and deletes tenants. For the loop's thread. */
#pragma once

#include "proxy/store/tenants/tenant.h"

enum tenant_action {
    TENANT_PUT,
    TENANT_SUSPEND,
    TENANT_DELETE, /* leaves its remains to be erased: see erase.h */
};

enum tenant_outcome {
    TENANT_ADDED,
    TENANT_CHANGED,
    TENANT_NOT_FOUND,
    TENANT_OVERTAKEN,    /* it is no longer at `if_revision` */
    TENANT_BEING_ERASED, /* the last one of this name is, whose number the result has */
    TENANT_DISK_FULL,
};

/* It belongs to the store until `done`, which comes after the feed has told of it. Changes are made in the
 * order in which they were submitted, and are on disk when they are done. */
struct tenant_change {
    void (*done)(struct tenant_change *change);
    enum tenant_action action;
    int64_t if_revision; /* unless it is 0 */
    /* The owner sets `name`, and `values` to put or `suspension` to suspend. The store sets the numbers and
     * times. */
    struct stored_tenant tenant;
    struct secret refresh_token; /* that the values give it, if any */

    enum store_result result;
    enum tenant_outcome outcome;
    STAILQ_ENTRY(tenant_change) link;
};

void store_change_tenant(struct tenant_change *change);
