#include "proxy/auth/credentials.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/aws/source.h"
#include "policy/token/brakes.h"
#include "policy/token/client.h"
#include "policy/value/memory.h"
#include "proxy/auth/fetch.h"
#include "proxy/auth/reread.h"
#include "proxy/io/log.h"
#include "proxy/io/loop.h"
#include "proxy/net/guard.h"
#include "proxy/observe/counters.h"

struct credentials {
    /* What every ask reads. */
    struct buffer authorization; /* empty if there is no token */
    uint64_t serial;
    mono_ms renew_at;

    size_t owners;
    size_t open_rounds; /* a fetch or a reading goes on when its owners have gone */
    const struct connection_settings
        *settings;                        /* the latest with this `auth`, unless a round was open then */
    struct connection_counters *counters; /* may be gone once there are no owners */

    struct fetch fetch;
    struct token_brakes brakes;
    struct deferred held_back; /* ends a round in which the issuer may not be asked */
    bool busy;
    bool overdue; /* the log has said so of this round */
    uint64_t tellings;
    TAILQ_HEAD(, credentials_waiter) waiters;
};

/* Serials are unique across all credentials, so one from before a reload is never taken for a current one. */
static void hold(struct credentials *credentials, struct secret authorization, mono_ms renew_at)
{
    static uint64_t serials;
    buffer_release_secret(&credentials->authorization);
    buffer_append(&credentials->authorization, authorization.revealed);
    credentials->serial = ++serials;
    credentials->renew_at = renew_at;
}

/* Takes up `bearer` or `basic` settings. Returns whether they gave something new to send. */
static bool hold_fixed(struct credentials *credentials, const struct auth_settings *auth)
{
    SCOPED(arena_release_secret) struct arena scratch = {0};
    struct secret value = authorization_fixed(auth, &scratch);
    if (value.revealed.length == 0 || secret_matches(value, buffer_slice(&credentials->authorization)))
        return false;
    hold(credentials, value, TOKEN_ENDLESS);
    return true;
}

struct authorization credentials_current(struct credentials *credentials)
{
    if (loop_now() >= credentials->renew_at)
        return (struct authorization){0};
    return (struct authorization){{buffer_slice(&credentials->authorization)}, credentials->serial};
}

static void free_if_unused(struct credentials *credentials)
{
    if (credentials->owners || credentials->open_rounds)
        return;
    refresh_chain_free(credentials->fetch.chain);
    signing_key_free(credentials->fetch.issuer.key);
    if (credentials->fetch.issuer.origin)
        origin_free(credentials->fetch.issuer.origin);
    buffer_release_secret(&credentials->authorization);
    part_free(&credentials->settings->part);
    free(credentials);
}

/* Returns true if nothing is under way yet, and so the caller must start it. */
static bool join_round(struct credentials *credentials, struct credentials_waiter *waiter)
{
    bool first = !credentials->busy;
    if (first) {
        credentials->busy = true;
        credentials->overdue = false;
        credentials->open_rounds++;
    }
    waiter->credentials = credentials;
    waiter->telling = credentials->tellings;
    TAILQ_INSERT_TAIL(&credentials->waiters, waiter, link);
    return first;
}

void credentials_cancel(struct credentials_waiter *waiter)
{
    if (waiter->credentials)
        TAILQ_REMOVE(&waiter->credentials->waiters, waiter, link);
    waiter->credentials = NULL;
}

/* Tells each waiter once, unless `result` is NULL. One that waits again at once is not told again. */
static void tell_waiters(struct credentials *credentials, const struct credentials_result *result)
{
    uint64_t telling = credentials->tellings++;
    struct credentials_waiter *waiter;
    while ((waiter = TAILQ_FIRST(&credentials->waiters)) && waiter->telling == telling) {
        credentials_cancel(waiter);
        if (result)
            waiter->done(waiter, result);
    }
}

static void end_round(struct credentials *credentials, const struct credentials_result *result)
{
    credentials->busy = false;
    tell_waiters(credentials, result);
    credentials->open_rounds--;
    free_if_unused(credentials);
}

#define EXPIRED "The issuer's token had expired by the time it arrived"

/* Returns why there is no token to use, or nothing. */
static struct slice take_token(struct credentials *credentials, const struct fetch_result *result)
{
    if (result->problem.length)
        return result->problem;
    if (result->life.renew_at <= loop_now())
        return credentials->settings->auth.type == AUTH_OAUTH2 ? SLICE(EXPIRED "; see its expires_in.")
                                                               : SLICE(EXPIRED ".");
    SCOPED(arena_release_secret) struct arena scratch = {0};
    hold(credentials, authorization_bearer(&credentials->settings->auth, result->access_token, &scratch),
         result->life.renew_at);
    return (struct slice){0};
}

static void warn(const struct credentials *credentials, const char *event, struct slice message)
{
    cJSON *fields = cJSON_CreateObject();
    log_add_connection(fields, credentials->settings->part.name);
    json_add_text(fields, "message", message);
    if (credentials->fetch.issuer.cause.text[0])
        json_add_text(fields, "traceId", traceparent_trace_id(&credentials->fetch.issuer.cause));
    log_event(LOG_LEVEL_WARNING, event, fields);
}

static void on_fetched(struct fetch *fetch, const struct fetch_result *result)
{
    struct credentials *credentials = OWNER_OF(fetch, struct credentials, fetch);
    if (!result) {
        end_round(credentials, NULL);
        return;
    }
    brakes_note_reply(&credentials->brakes, &result->met, loop_now());
    struct credentials_result told = {.detail = take_token(credentials, result),
                                      .is_revoked = result->is_revoked};
    told.ready = told.detail.length == 0;
    if (credentials->owners)
        count_token_fetch(credentials->counters, told.ready);
    if (!told.ready) {
        told.outcome = token_failure(&result->met, brakes_request_wait(&credentials->brakes, loop_now()));
        warn(credentials, "token_request_failed", told.detail);
    }
    end_round(credentials, &told);
}

/* The round stays open, so whoever comes next waits for the same refresh. */
static void on_overdue(struct fetch *fetch)
{
    struct credentials *credentials = OWNER_OF(fetch, struct credentials, fetch);
    SCOPED(arena_release) struct arena scratch = {0};
    struct credentials_result told = {
        .outcome = token_failure(&(struct outcome){.fault = FAULT_READ_TIMEOUT}, 0),
        .detail = arena_format(&scratch,
                               "The token's refresh has been silent for %" PRId64
                               " ms. It goes on, since its reply may hold the next refresh token.",
                               fetch->patience_ms),
    };
    if (!credentials->overdue)
        warn(credentials, "token_request_failed", told.detail);
    credentials->overdue = true;
    tell_waiters(credentials, &told);
}

static void on_held_back(struct deferred *deferred)
{
    struct credentials *credentials = OWNER_OF(deferred, struct credentials, held_back);
    span_ms wait = brakes_request_wait(&credentials->brakes, loop_now());
    struct fetch_result held = fetch_held_back(wait);
    end_round(credentials, &(struct credentials_result){.outcome = token_failure(&held.met, wait),
                                                        .detail = held.problem});
}

void credentials_fetch(struct credentials *credentials, const struct policy *policy, struct traceparent cause,
                       struct credentials_waiter *waiter)
{
    assert(auth_fetches_token(&credentials->settings->auth));
    if (!join_round(credentials, waiter))
        return;
    struct issuer *issuer = &credentials->fetch.issuer;
    issuer->cause = cause;
    if (!issuer->key && issuer->auth->private_key.value.revealed.length)
        issuer->key = signing_key_get(issuer->auth->private_key.value);
    if (brakes_request_wait(&credentials->brakes, loop_now()))
        defer(&credentials->held_back, on_held_back);
    else
        fetch_start(&credentials->fetch, policy);
}

static void on_reread(void *owner, const struct auth_settings *auth)
{
    struct credentials *credentials = owner;
    end_round(credentials, &(struct credentials_result){.ready = hold_fixed(credentials, auth)});
}

span_ms credentials_renewal_wait(const struct credentials *credentials)
{
    return LESSER(brakes_drop_wait(&credentials->brakes, loop_now()),
                  GREATER(credentials->renew_at - loop_now(), 0));
}

void credentials_tried(struct credentials *credentials, uint64_t serial, int status)
{
    if (brakes_note_trial(&credentials->brakes, serial, status))
        warn(credentials, "token_renewals_slowed",
             SLICE(
                 "The API answered 401 to three new tokens in a row. Until a new one helps, a 401 renews the "
                 "token at most once in two minutes."));
}

void credentials_drop(struct credentials *credentials, uint64_t serial)
{
    if (serial != credentials->serial || !auth_fetches_token(&credentials->settings->auth) ||
        credentials_renewal_wait(credentials))
        return;
    brakes_note_drop(&credentials->brakes, loop_now());
    hold(credentials, (struct secret){0}, 0);
}

enum rejection credentials_rejected(struct credentials *credentials, uint64_t serial,
                                    struct credentials_waiter *waiter)
{
    credentials_drop(credentials, serial);
    if (serial != credentials->serial)
        return REJECTION_RESEND;
    if (auth_fetches_token(&credentials->settings->auth))
        return REJECTION_LATER;
    if (!reread_applies(&credentials->settings->auth))
        return REJECTION_FINAL;
    if (join_round(credentials, waiter))
        reread_start(&credentials->settings->auth, on_reread, credentials);
    return REJECTION_CHECKING;
}

/* NULL unless tokens are fetched. */
static struct origin *issuer_origin(const struct connection_settings *settings)
{
    if (!auth_fetches_token(&settings->auth))
        return NULL;
    static const struct proxy_settings no_proxy;
    return origin_get(&(struct origin_settings){
        .url = &settings->auth.token_url,
        .tls = &settings->tls,
        .use = IDENTITY_FOR_ISSUER,
        .http =
            settings->http == HTTP_1_1 ? HTTP_1_1 : HTTP_AUTO, /* that the API speaks HTTP/2 says nothing */
        .proxy = aws_asks_agent(&settings->auth) ? &no_proxy : &settings->proxy,
        .guard = guard_of_issuer(settings),
    });
}

static void keep_settings(struct credentials *credentials, const struct connection_settings *settings)
{
    part_retain(&settings->part);
    if (credentials->settings)
        part_free(&credentials->settings->part);
    credentials->settings = settings;
    credentials->fetch.issuer.connection = settings;
    credentials->fetch.issuer.auth = &settings->auth;
}

static struct credentials *make(const struct connection_settings *settings, struct origin *issuer)
{
    struct credentials *credentials = NEW(struct credentials);
    credentials->fetch = (struct fetch){.issuer.origin = issuer, .done = on_fetched, .overdue = on_overdue};
    keep_settings(credentials, settings);
    TAILQ_INIT(&credentials->waiters);
    if (!issuer)
        hold_fixed(credentials, &settings->auth);
    else if (settings->auth.grant == GRANT_REFRESH_TOKEN)
        credentials->fetch.chain = refresh_chain_get(settings->pattern ? settings->tenant.number : NO_SCOPE,
                                                     settings->auth.refresh_token.value);
    return credentials;
}

void credentials_restore(struct credentials *credentials)
{
    if (!auth_fetches_token(&credentials->settings->auth))
        hold_fixed(credentials, &credentials->settings->auth);
}

struct issuer_wait credentials_issuer_wait(const struct credentials *credentials)
{
    if (!credentials || !brakes_request_wait(&credentials->brakes, loop_now()))
        return (struct issuer_wait){0};
    return (struct issuer_wait){credentials->brakes.issuer_ready_at,
                                client_at_issuer(&credentials->settings->auth)};
}

void credentials_keep_to(struct credentials *credentials, struct issuer_wait wait)
{
    if (!credentials || wait.until <= credentials->brakes.issuer_ready_at)
        return;
    struct uuid client = client_at_issuer(&credentials->settings->auth);
    if (slice_equals(uuid_slice(&client), uuid_slice(&wait.client)))
        credentials->brakes.issuer_ready_at = wait.until;
}

struct credentials *credentials_new(const struct connection_settings *settings, struct credentials *previous,
                                    struct connection_counters *counters)
{
    if (settings->auth.type == AUTH_NONE)
        return NULL;
    struct origin *issuer = issuer_origin(settings);
    bool unchanged = previous && previous->fetch.issuer.origin == issuer &&
                     client_equals(&previous->settings->auth, &settings->auth);
    struct credentials *credentials = unchanged ? previous : make(settings, issuer);
    if (unchanged && issuer)
        origin_free(issuer);
    if (unchanged && !credentials->open_rounds)
        keep_settings(credentials, settings);
    if (unchanged)
        credentials_restore(credentials);
    credentials_keep_to(credentials, credentials_issuer_wait(previous));
    credentials->counters = counters;
    credentials->owners++;
    return credentials;
}

void credentials_free(struct credentials *credentials)
{
    if (!credentials)
        return;
    credentials->owners--;
    free_if_unused(credentials);
}

size_t credentials_under_way(void)
{
    return fetches_under_way() + tokens_unsaved();
}

void credentials_close(void)
{
    fetches_cancel();
}
