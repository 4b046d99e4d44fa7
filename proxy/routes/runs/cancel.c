/* POST /_runs/cancel. It goes step by step, and stops where it is if its caller goes. */
#include "proxy/store/runs/cancel.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/routes/runs/common.h"
#include "proxy/runs/changes.h"
#include "proxy/store/clock.h"

struct cancelling {
    struct store_cancelling step;
    struct caller *caller;
    store_ms at;
    int64_t count;
    struct arena arena;
};

/* Returns how many it cancelled. */
static size_t take_step(struct cancelling *cancelling)
{
    struct store_cancelling *step = &cancelling->step;
    size_t count = step->job.result == STORE_OK ? step->cancelled.count : 0;
    for (size_t i = 0; i < count; i++) {
        runs_cancelled(&step->cancelled.items[i], cancelling->at);
        step->before = LESSER(step->before, step->cancelled.items[i].number);
    }
    cancelling->count += (int64_t)count;
    run_list_release(&step->cancelled);
    return count;
}

static void on_step(struct store_job *job)
{
    struct cancelling *cancelling = OWNER_OF(job, struct cancelling, step.job);
    size_t count = take_step(cancelling);
    if (may_respond(cancelling->caller, job)) {
        if (count) {
            store_cancel_many(&cancelling->step);
            return;
        }
        cJSON *json = cJSON_CreateObject();
        json_add_integer(json, "cancelled", cancelling->count);
        caller_reply_json(cancelling->caller, 200, NULL, json);
    }
    arena_release(&cancelling->arena);
    free(cancelling);
}

void runs_route_cancel_many(struct caller *caller)
{
    struct run_filter filter = {0};
    if (!read_filter(caller, &filter))
        return;
    if (!filter.connection.length) {
        refuse_with(
            caller, FAULT_BAD_REQUEST,
            "Runs are cancelled together only for one connection: give the parameter \"connection\".");
        return;
    }
    struct cancelling *cancelling = NEW(struct cancelling);
    filter.connection = arena_copy(&cancelling->arena, filter.connection);
    filter.tenant = arena_copy(&cancelling->arena, filter.tenant);
    cancelling->step = (struct store_cancelling){.job.done = on_step, .filter = filter, .before = INT64_MAX};
    cancelling->caller = caller;
    cancelling->at = store_now();
    caller_wait(caller, &forget_caller, &cancelling->caller);
    store_cancel_many(&cancelling->step);
}
