/* Replaying, cancelling and deleting: one run, or all that a filter names. */
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/registry/registry.h"
#include "proxy/routes/runs/common.h"
#include "proxy/runs/changes.h"
#include "proxy/store/clock.h"
#include "proxy/store/runs/change.h"

struct one {
    struct store_change stored;
    struct caller *caller;
    struct registry *registry;
    store_ms at;
};

static const char *what_is_allowed(const struct store_change *stored)
{
    if (stored->spares_finished)
        return "an unfinished run can be cancelled";
    if (stored->spares_unfinished)
        return "a finished run can be deleted";
    if (stored->run.state == RUN_DONE && stored->run.pages)
        return "a walk that has failed can be replayed, since its rows would change under their readers";
    return "a failed run can be replayed, or with done=true (--done) one that is done";
}

static void respond(struct caller *caller, const struct store_change *stored)
{
    switch (stored->change) {
    case CHANGE_NOT_FOUND:
        refuse_unknown_run(caller);
        break;
    case CHANGE_NOT_ALLOWED:
        refuse_with(caller, FAULT_RUN_CONFLICT, "Only %s, and this one is %s.", what_is_allowed(stored),
                    run_state_name(stored->run.state));
        break;
    case CHANGE_REPLAYED:
        reply_with_run(caller, 202, &stored->run);
        break;
    case CHANGE_CANCELLED:
        reply_with_run(caller, 200, &stored->run);
        break;
    case CHANGE_DELETED:
        caller_reply(caller, 204, NULL, NULL);
        break;
    }
}

static void on_changed(struct store_job *job)
{
    struct one *one = OWNER_OF(job, struct one, stored.job);
    if (job->result != STORE_FAILED && one->stored.change == CHANGE_REPLAYED)
        runs_replayed_one(&one->stored.run, one->at);
    if (job->result == STORE_OK && one->stored.change == CHANGE_CANCELLED)
        runs_cancelled(&one->stored.run, one->at);
    if (may_respond(one->caller, job))
        respond(one->caller, &one->stored);
    arena_release(&one->stored.arena);
    registry_free(one->registry);
    free(one);
}

static struct store_change *change_one(struct caller *caller, struct slice id)
{
    struct one *one = NEW(struct one);
    *one = (struct one){.stored.job.done = on_changed, .caller = caller, .at = store_now()};
    one->registry = registry_retain(registry_current());
    one->stored.settings = one->registry->settings;
    one->stored.id = arena_copy(&one->stored.arena, id);
    one->stored.connection = arena_copy(&one->stored.arena, caller->own_connection);
    caller_wait(caller, &forget_caller, &one->caller);
    return &one->stored;
}

void runs_route_replay(struct caller *caller, struct slice id)
{
    bool takes_done = false;
    if (!read_flag(caller, "done", &takes_done))
        return;
    struct store_change *change = change_one(caller, id);
    change->takes_done = takes_done;
    store_replay(change);
}

void runs_route_remove(struct caller *caller, struct slice id)
{
    struct slice only = read_parameter(caller, "only");
    bool only_finished = slice_equals(only, SLICE("finished"));
    bool only_unfinished = slice_equals(only, SLICE("unfinished"));
    if (only.length && !only_finished && !only_unfinished) {
        refuse_with(caller, FAULT_BAD_REQUEST, "The parameter \"only\" must be finished or unfinished.");
        return;
    }
    struct store_change *change = change_one(caller, id);
    change->spares_unfinished = only_finished;
    change->spares_finished = only_unfinished;
    store_remove(change);
}

/* It goes step by step, and stops where it is if its caller goes. */
struct many {
    struct store_bulk step;
    struct caller *caller;
    struct registry *registry;
    bool replaying;     /* or else deleting */
    struct arena arena; /* of the filter */
    store_ms at;
    int64_t changed;
    int64_t skipped;
};

static void take_step(struct many *many)
{
    if (many->replaying)
        store_replay_many(&many->step);
    else
        store_delete_many(&many->step);
}

static void reply_with_counts(const struct many *many)
{
    cJSON *json = cJSON_CreateObject();
    json_add_integer(json, many->replaying ? "replayed" : "deleted", many->changed);
    if (many->replaying)
        json_add_integer(json, "skipped", many->skipped);
    caller_reply_json(many->caller, 200, NULL, json);
}

static void on_step(struct store_job *job)
{
    struct many *many = OWNER_OF(job, struct many, step.job);
    if (many->replaying && job->result != STORE_FAILED)
        runs_replayed(many->at);
    if (may_respond(many->caller, job)) {
        many->changed += many->step.changed;
        many->skipped += many->step.skipped;
        many->step.filter.after = many->step.reached;
        if (!many->step.last) {
            take_step(many);
            return;
        }
        reply_with_counts(many);
    }
    arena_release(&many->arena);
    registry_free(many->registry);
    free(many);
}

static void change_many(struct many wanted)
{
    struct many *many = NEW(struct many);
    *many = wanted;
    many->at = store_now();
    many->registry = registry_retain(registry_current());
    many->step.settings = many->registry->settings;
    many->step.job.done = on_step;
    many->step.filter.connection = arena_copy(&many->arena, wanted.step.filter.connection);
    many->step.filter.tenant = arena_copy(&many->arena, wanted.step.filter.tenant);
    caller_wait(many->caller, &forget_caller, &many->caller);
    take_step(many);
}

void runs_route_replay_many(struct caller *caller)
{
    struct many many = {.caller = caller, .replaying = true, .step.filter.state = RUN_FAILED};
    if (read_filter(caller, &many.step.filter) && read_flag(caller, "unsafe", &many.step.unsafe))
        change_many(many);
}

void runs_route_delete_many(struct caller *caller)
{
    struct many many = {.caller = caller};
    if (!read_filter(caller, &many.step.filter))
        return;
    if (many.step.filter.by_state && run_is_finished(many.step.filter.state))
        change_many(many);
    else
        refuse_with(caller, FAULT_BAD_REQUEST,
                    "Only finished runs are deleted together: \"state\" must be done, failed or cancelled.");
}
