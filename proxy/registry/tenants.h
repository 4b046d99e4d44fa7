/* The tenants in use. Each is a `struct connection`, built from its pattern and its values when it is first
 * needed, kept up to date with the store, and dropped when it is idle.
 *
 * Its `settings->name` is the pattern's, `settings->tenant` says who it is, and `settings->part.name` is
 * "shop@acme". Whenever any tenant is added, changed or deleted, at any replica, the registry's `ready` is
 * called with that name. */
#pragma once

#include "proxy/registry/pin.h"

enum tenant_standing {
    TENANT_AWAITED, /* the store must be asked: see tenant_await() */
    TENANT_READY,
    TENANT_UNKNOWN,
    TENANT_SUSPENDED,
    TENANT_FAILING, /* its values do not fit the configuration in force, or do not open */
    TENANT_STORE_AWAY,
};

/* Valid until the loop goes on to other work. Pin the connection to keep it. */
struct tenant_found {
    enum tenant_standing standing;
    struct connection *connection; /* if it is ready */
    struct slice detail;           /* why it is suspended or failing */
};

struct tenant_key {
    struct slice connection;
    struct slice id;
    /* 0 for whichever tenant has the id now. A stored run gives its `tenant_number`, and so gets neither an
     * earlier tenant of that id, whose end this replica has yet to hear of, nor a later one. */
    int64_t number;
};

/* From memory alone. It is unknown too if the configuration in force has no such pattern. */
struct tenant_found tenant_find(struct tenant_key key);
/* What has become of the tenant whose connection this is, or was. */
struct tenant_found tenant_follow(const struct connection *connection);

/* Embed it, zeroed, in its owner. */
struct tenant_waiter {
    /* Set by the owner. It never fires from inside one of these functions, and never with TENANT_AWAITED. */
    void (*done)(struct tenant_waiter *waiter, struct tenant_found found);

    struct tenant *tenant; /* NULL unless it is waiting */
    int64_t number;
    TAILQ_ENTRY(tenant_waiter) link;
};

/* Right after tenant_find() has said TENANT_AWAITED. All who wait share one look in the store. */
void tenant_await(struct tenant_key key, struct tenant_waiter *waiter);
/* Does nothing if it is not waiting. */
void tenant_cancel(struct tenant_waiter *waiter);

/* Why a call cannot be made for a tenant that is not ready. */
struct fault tenant_fault(struct tenant_found found, struct tenant_key key, struct arena *arena);

/* An ask that was made with `connection` showed that the tenant's account or URL is gone. It is suspended,
 * here at once, unless it has been changed since. `why` is a sentence without secrets. Does nothing for other
 * connections. */
void tenant_suspend(const struct connection *connection, struct slice why);

/* A tenant that is in memory: one in use, or one whose circuit, pause or pace has outlived that. */
struct tenant_view {
    struct slice connection;
    struct slice id;
    const struct connection_state *state; /* or NULL */
    bool is_in_use;
    bool is_suspended;
    struct slice misfit; /* why its values do not fit the configuration in force, if they do not */
    mono_ms misfit_since;
};

/* Visits all that are in use, and the latest few thousand of the others. */
void tenants_visit(void (*visit)(void *owner, const struct tenant_view *tenant), void *owner);

/* For the registry. */
void tenants_open(void);
void tenants_start_sharing(void);
void tenants_close(void);
