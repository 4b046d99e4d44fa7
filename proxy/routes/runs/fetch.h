/* Looks a run up for a request about it, and refuses the caller if that fails or finds none within its reach.
 */
#pragma once

#include "proxy/http/server/caller.h"
#include "proxy/store/runs/lookup.h"

struct fetch {
    struct caller *caller;
    bool with_answer;
    bool with_request;
    void (*respond)(const struct fetch *fetch, const struct store_lookup *lookup);

    /* For `respond`. */
    bool partial;  /* what is there will do */
    int64_t after; /* of items */
    int64_t limit;
};

void fetch_run(struct fetch fetch, struct slice id);
