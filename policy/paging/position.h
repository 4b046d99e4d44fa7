/* All that a walk needs to go on, and the form in which a run stores it. */
#pragma once

#include "policy/settings/settings.h"
#include "policy/value/arena.h"

/* A kept value is stored with every page, and shown in every list of runs. */
#define LONGEST_KEPT_BYTES (64 * KIB)

/* What a walk has noticed. The numbers are stored. */
enum walk_note {
    /* That setting has led to a value on some page, so it is not misspelt. */
    FOUND_ITEMS = 1 << 0,
    FOUND_NEXT = 1 << 1, /* `next`, `header` or `lastItem` */
    FOUND_MORE = 1 << 2,
    FOUND_ERRORS = 1 << 6,
    FOUND_KEEP = 1 << 7,
    /* The latest page said that there is more. */
    SAID_MORE = 1 << 3,
    SAID_HAS_MORE = 1 << 4,
    /* The latest page with rows had fewer than the one before it. */
    ROWS_DWINDLED = 1 << 5,
};

/* Enough to know a page's rows again. */
struct rows_print {
    int64_t count;
    int64_t digest; /* 0 if there are none */
};

/* Positive, or 0 for no text. */
int64_t walk_digest(struct slice text);
/* The digest of a `baseUrl` that a tenant supplies, or else 0. A walk must stay there, since another URL may
 * be another account. Its query is left out, where a key may rotate. */
int64_t walk_tenant_url(const struct connection_settings *connection);

/* A zeroed position is a walk's start. Its texts are UTF-8 with no control character and no configured
 * secret.
 */
struct walk_position {
    int64_t pages; /* read so far */
    int64_t items;
    struct slice cursor;      /* only the pager can read it */
    struct slice kept;        /* the JSON text that was last seen at `keep` */
    struct rows_print latest; /* of the latest page with rows */
    int64_t first_rows;       /* the digest of the first page with rows */
    int64_t tenant_url;       /* see walk_tenant_url() */
    unsigned notes;
};

/* All but `pages` and `items`, which a run shows and so stores by themselves. */
struct slice position_pack(const struct walk_position *position, struct arena *arena);
/* The result borrows from `packed`. */
struct walk_position position_unpack(int64_t pages, int64_t items, struct slice packed);
