/* Tells of every change to a tenant: at once if it was made here, and otherwise by asking the store what has
 * changed since the last revision that was seen. That costs the same however many tenants are in use. For the
 * loop's thread. */
#pragma once

#include "proxy/store/tenants/tenant.h"

struct feed_events {
    /* A change may be told twice, or after a later one. `tenant` is valid during the call. */
    void (*changed)(const struct stored_tenant *tenant);
    /* What was known of the tenant of this name, or with no name of any, can no longer be relied on. */
    void (*in_doubt)(struct slice name);
};

void feed_listen(const struct feed_events *events);
/* From now on tells of other replicas' changes after `revision`. Does nothing if it has begun. */
void feed_begin(int64_t revision);
bool feed_has_begun(void);
void feed_stop(void);

/* For changes that are made here. */
void feed_tell_changed(const struct stored_tenant *tenant);
void feed_tell_in_doubt(struct slice name);
/* Once for those that were committed together. */
void feed_tell_replicas(void);
