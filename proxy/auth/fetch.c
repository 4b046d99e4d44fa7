#include "proxy/auth/fetch.h"

#include "policy/token/brakes.h"
#include "proxy/auth/handover.h"
#include "proxy/store/store.h"

/* An issuer answers at once or not at all, and every call of the connection waits for it. */
#define LONGEST_PATIENCE_MS (10 * SECOND_MS)

static const struct fetch_result store_away = {
    .problem = SLICE_INIT("The store, which holds the refresh token, cannot be read."),
    .met.fault = FAULT_STORE_UNAVAILABLE,
};

static LIST_HEAD(, fetch) under_way;

struct fetch_result fetch_held_back(span_ms wait_ms)
{
    return (struct fetch_result){
        .problem = SLICE("The issuer asked for a wait before the next token request."),
        .met = {.status = 429, .names_wait = true, .asked_wait_ms = wait_ms},
    };
}

static void finish(struct fetch *fetch, const struct fetch_result *result)
{
    struct token_request *request = fetch->request; /* which `result` lives in */
    timer_stop(&fetch->patience);
    if (fetch->lock)
        tokens_unlock(fetch->lock);
    fetch->lock = NULL;
    fetch->request = NULL;
    LIST_REMOVE(fetch, link);
    fetch->done(fetch, result);
    token_request_free(request);
}

static void on_saved(void *owner, bool synced)
{
    (void)synced; /* if not, the store keeps trying, and calls need not wait for it */
    struct fetch *fetch = owner;
    fetch->lock = NULL;
    finish(fetch, &fetch->result);
}

/* Returns whether it differs from the last. */
static bool note_access_token(struct fetch *fetch, struct secret token)
{
    struct uuid last = fetch->last_access_token;
    fetch->last_access_token = uuid_derive(token.revealed, 0);
    return !slice_equals(uuid_slice(&last), uuid_slice(&fetch->last_access_token));
}

static struct fetch_result result_of(struct fetch *fetch, const struct token_result *replied)
{
    const struct token_reply *reply = &replied->reply;
    struct fetch_result result = {
        .access_token = reply->access_token, .problem = reply->problem, .met = replied->met};
    result.is_revoked = fetch->chain && reply->grant_is_invalid;
    if (!reply->problem.length)
        result.life = token_life(reply->expiry, replied->arrival, &fetch->trial_ms);
    return result;
}

/* Puts what the other replicas should know of the result into `tokens`, and returns whether there is any. */
static bool hand_over(struct fetch *fetch, struct stored_tokens *tokens, struct buffer *sealed)
{
    const struct fetch_result *result = &fetch->result;
    if (!result->problem.length) {
        handover_pack(fetch->issuer.auth, result->access_token, result->life, tokens, sealed);
        note_access_token(fetch, result->access_token);
        return true;
    }
    span_ms wait_ms = issuers_wait(&result->met);
    if (wait_ms)
        handover_pack_wait(wait_ms, tokens);
    return wait_ms > 0;
}

static void on_replied(void *owner, const struct token_result *replied)
{
    struct fetch *fetch = owner;
    timer_stop(&fetch->patience);
    fetch->result = result_of(fetch, replied);
    struct stored_tokens tokens = {0};
    SCOPED(buffer_release) struct buffer sealed = {0};
    bool rotated = fetch->chain && refresh_chain_advance(fetch->chain, replied->reply.refresh_token);
    if (rotated)
        tokens.refresh_token = replied->reply.refresh_token;
    bool handed_over = fetch->chain && store_is_shared() && hand_over(fetch, &tokens, &sealed);
    if (rotated || handed_over)
        tokens_save(fetch->lock, &tokens);
    else
        finish(fetch, &fetch->result);
}

static void on_overdue(struct timer *timer)
{
    struct fetch *fetch = OWNER_OF(timer, struct fetch, patience);
    timer_start(timer, fetch->patience_ms, on_overdue);
    fetch->overdue(fetch);
}

static void on_sending(void *owner)
{
    struct fetch *fetch = owner;
    if (!fetch->lock)
        return;
    /* The process may have been frozen since it took the lock, and another replica have spent the token. */
    if (tokens_lock_holds(fetch->lock))
        timer_start(&fetch->patience, fetch->patience_ms, on_overdue);
    else
        finish(fetch, &store_away);
}

static void ask_issuer(struct fetch *fetch, struct secret refresh_token)
{
    static const struct token_request_events events = {.sending = on_sending, .done = on_replied};
    fetch->request = token_request_start(&fetch->issuer, fetch->timeouts, refresh_token, &events, fetch);
}

static void on_loaded(void *owner, bool available, const struct stored_tokens *stored)
{
    struct fetch *fetch = owner;
    timer_stop(&fetch->patience); /* connecting has a timeout of its own */
    struct secret refresh_token = refresh_chain_choose(fetch->chain, available, stored->refresh_token);
    span_ms wait_ms = handover_wait(stored);
    if (wait_ms) {
        fetch->result = fetch_held_back(wait_ms);
        finish(fetch, &fetch->result);
        return;
    }
    struct token_life life;
    SCOPED(buffer_release_secret) struct buffer opened = {0};
    if (handover_unpack(fetch->issuer.auth, stored, &life, &opened) &&
        note_access_token(fetch, (struct secret){buffer_slice(&opened)}))
        finish(fetch, &(struct fetch_result){.access_token = {buffer_slice(&opened)}, .life = life});
    else if (refresh_token.revealed.length)
        ask_issuer(fetch, refresh_token);
    else
        finish(fetch, &store_away);
}

void fetch_start(struct fetch *fetch, const struct policy *policy)
{
    static const struct token_events events = {.loaded = on_loaded, .saved = on_saved};
    fetch->patience_ms = LESSER(policy->timeout_ms, LONGEST_PATIENCE_MS);
    fetch->timeouts = (struct token_timeouts){policy->connect_timeout_ms, fetch->patience_ms};
    LIST_INSERT_HEAD(&under_way, fetch, link);
    if (!fetch->chain) {
        ask_issuer(fetch, (struct secret){0});
        return;
    }
    fetch->timeouts.silence_ms += policy->timeout_ms;
    timer_start(&fetch->patience, fetch->patience_ms, on_overdue);
    fetch->lock = refresh_chain_lock(fetch->chain, &events, fetch);
}

size_t fetches_under_way(void)
{
    size_t count = 0;
    const struct fetch *fetch;
    LIST_FOREACH (fetch, &under_way, link)
        count++;
    return count;
}

void fetches_cancel(void)
{
    while (!LIST_EMPTY(&under_way))
        finish(LIST_FIRST(&under_way), NULL);
}
