/* A tenant as the store holds it. */
#pragma once

#include "policy/value/arena.h"
#include "policy/value/secret.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/seal/sealed.h"

struct stored_tenant {
    struct slice name; /* "shop@acme" */
    int64_t number;    /* the revision at which it was added, so none is ever used again */
    int64_t revision;  /* all changes to all tenants are counted, in the order in which they are committed */
    bool is_deleted;   /* the rest is then zero */
    struct slice suspension; /* why; empty while it is active */
    wall_ms created_at;
    wall_ms updated_at;
    struct secret values; /* a JSON object; empty if it does not open */
};

/* A zeroed list is empty. */
struct tenant_list {
    struct stored_tenant *items;
    size_t count;
    struct arena arena;
};

void tenant_list_release(struct tenant_list *list);

/* ---- For the store's thread ---- */

#define TENANT_COLUMNS "name, number, revision, suspension, created_at, updated_at, tenant_values"
#define FORMER_TENANT_COLUMNS "name, number, revision, '', 0, 0, NULL"
/* A condition, for a JSON array of names in $1. */
#define TENANT_IS_LISTED "name {among} SELECT value FROM {listed}($1{as_json}) {end}"

/* Takes all rows of a statement with one of those lists of columns, in place of what `list` had. */
void tenant_list_take(struct database *database, struct tenant_list *list);
struct spot tenant_spot(struct slice name);

/* For any thread. `names` begins empty, and is a JSON array after each call. No name needs escapes. */
void tenant_names_add(struct buffer *names, struct slice name);
