/* A command that lists what Postern gives in pages, as a table or as lines of JSON. */
#pragma once

#include "proxy/cli/invocation.h"
#include "proxy/cli/table.h"

struct listing {
    struct invocation command; /* its target is the first page's */
    const char *member;        /* that holds a page's items, and names them */
    void (*add_row)(struct table *table, const cJSON *item);
    struct table table; /* the command adds its heading */

    const char *limit;
    bool all;
};

#define LISTING_FLAGS(listing)                                                        \
    {"limit", "COUNT", "At most this many (default: 50)", .value = &(listing).limit}, \
    {                                                                                 \
        "all", NULL, "With no limit", .set = &(listing).all                           \
    }

/* Returns the exit status. `command` is as in a usage. */
int listing_print(struct listing *listing, const char *command);
void listing_release(struct listing *listing);
