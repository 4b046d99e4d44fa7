/* POST /_runs/rekey. Each request works for about a second and says how far that got, and the next goes on
 * from there. So whoever asks sees progress, and stops the work by asking no more. */
#include "proxy/store/seal/rekey.h"

#include "proxy/io/timer.h"
#include "proxy/routes/runs/common.h"

enum {
    HELD_UP_MS = 20
};

static struct {
    struct rekey rekey;
    struct caller *caller;
    bool working;
    mono_ms answer_at;
    struct timer pause;
} asked;

static void answer(const struct rekey *rekey)
{
    if (rekey->obstacle.length) {
        refuse_with(asked.caller, FAULT_RUN_CONFLICT, "Not everything is sealed: %s.", rekey->obstacle.data);
        return;
    }
    cJSON *json = cJSON_CreateObject();
    cJSON_AddBoolToObject(json, "done", rekey->stage == REKEY_OVER);
    cJSON_AddStringToObject(json, "key",
                            arena_format(&asked.caller->arena, KEY_ID_FORMAT, keys_first()).data);
    cJSON_AddStringToObject(json, "at", rekey_what(rekey));
    json_add_integer(json, "rows", rekey->counts.rows);
    json_add_integer(json, "sealed", rekey->counts.sealed);
    caller_reply_json(asked.caller, 200, NULL, json);
}

static void on_step(struct store_job *job);

static void take_step(struct timer *timer)
{
    timer_stop(timer);
    asked.working = asked.caller != NULL;
    if (!asked.working)
        return;
    struct store_job *job = &asked.rekey.job;
    rekey_prepare(&asked.rekey);
    job->done = on_step;
    store_submit(job, job->access, job->work);
}

static void on_step(struct store_job *job)
{
    struct rekey *rekey = &asked.rekey;
    if (job->result == STORE_OK)
        rekey_advance(rekey);
    if (may_respond(asked.caller, job)) {
        if (rekey->stage != REKEY_OVER && loop_now() < asked.answer_at) {
            timer_start(&asked.pause, rekey->held_up ? HELD_UP_MS : 0, take_step);
            return;
        }
        answer(rekey);
    }
    asked.working = false;
    asked.caller = NULL;
    if (rekey->stage == REKEY_OVER)
        rekey_release(rekey);
}

static bool may_rekey(struct caller *caller)
{
    struct slice wanted = read_parameter(caller, "key");
    struct slice first = arena_format(&caller->arena, KEY_ID_FORMAT, keys_first());
    if (caller->own_connection.length)
        refuse_with(caller, FAULT_BAD_REQUEST, "A rekey is of the whole store, so ask on the main listener.");
    else if (keys_first() == NO_KEY)
        refuse_with(caller, FAULT_RUN_CONFLICT,
                    "Postern started without storeKey. Set it, and restart Postern.");
    else if (wanted.length && !slice_equals(wanted, first))
        refuse_with(
            caller, FAULT_RUN_CONFLICT,
            "The running Postern still seals with the key %s. Restart it, so that it takes up storeKey.",
            first.data);
    else if (asked.working)
        refuse_with(caller, FAULT_RUN_CONFLICT, "Another request is rekeying the store.");
    else
        return true;
    return false;
}

void runs_route_rekey(struct caller *caller)
{
    if (!may_rekey(caller))
        return;
    asked.caller = caller;
    asked.answer_at = loop_now() + SECOND_MS;
    caller_wait(caller, &forget_caller, &asked.caller);
    take_step(&asked.pause);
}
