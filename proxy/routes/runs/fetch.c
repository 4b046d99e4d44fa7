#include "proxy/routes/runs/fetch.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/routes/runs/common.h"

struct fetching {
    struct store_lookup lookup;
    struct fetch fetch;
};

static void respond(const struct fetch *fetch, const struct store_lookup *lookup)
{
    if (!is_found_for(fetch->caller, lookup)) {
        refuse_unknown_run(fetch->caller);
        return;
    }
    charge_to_connection(fetch->caller, &lookup->run);
    fetch->respond(fetch, lookup);
}

static void on_looked(struct store_job *job)
{
    struct fetching *fetching = OWNER_OF(job, struct fetching, lookup.job);
    if (may_respond(fetching->fetch.caller, job))
        respond(&fetching->fetch, &fetching->lookup);
    arena_release(&fetching->lookup.arena);
    free(fetching);
}

void fetch_run(struct fetch fetch, struct slice id)
{
    struct fetching *fetching = NEW(struct fetching);
    struct store_lookup *lookup = &fetching->lookup;
    fetching->fetch = fetch;
    lookup->job.done = on_looked;
    lookup->id = arena_copy(&lookup->arena, id);
    lookup->with_answer = fetch.with_answer;
    lookup->with_request = fetch.with_request;
    caller_wait(fetch.caller, &forget_caller, &fetching->fetch.caller);
    store_lookup(lookup);
}
