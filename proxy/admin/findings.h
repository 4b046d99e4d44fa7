/* Gathers the facts from all of Postern, and has policy/status/ judge them. They hold no payload, path or
 * credential, and are valid for this turn of the loop. */
#pragma once

#include "policy/status/problems.h"
#include "proxy/observe/tally.h"
#include "proxy/registry/registry.h"
#include "proxy/runs/census.h"
#include "proxy/runs/runs.h"

/* Of one connection in the configuration. */
struct finding {
    const struct connection *connection;
    const struct tally *tally;
    struct timeline_step recent;
    struct limiter_statistics asks; /* its tenants' too */
    struct tenants_health *tenants; /* NULL unless it has tenants */
    struct condition condition;
    enum severity severity; /* of its worst problem */
};

struct findings {
    const struct settings *settings;
    struct finding *connections; /* as many as the settings have, in their order */
    struct runs_statistics runs;
    const struct census *census;
    struct problems problems; /* ranked */
    struct slice headline;
    struct arena arena;
};

MUST_USE struct findings findings_gather(bool is_ready);
void findings_release(struct findings *findings);
