/* Getting one access token: a token request and, under the refresh_token grant, the store's work around it.
 */
#pragma once

#include <sys/queue.h>

#include "policy/value/uuid.h"
#include "proxy/auth/refresh_chain.h"
#include "proxy/auth/token_request.h"
#include "proxy/io/timer.h"

struct fetch_result {
    struct secret access_token; /* empty if there is a problem */
    struct token_life life;
    struct slice problem;
    struct outcome met; /* by the token request */
    bool is_revoked;    /* the issuer has refused the refresh token for good */
};

/* What stands in for a token request while `wait_ms` is left of a wait that the issuer named. */
struct fetch_result fetch_held_back(span_ms wait_ms);

/* Embed it, zeroed, in its owner, which must live until `done` has fired or the fetch is cancelled. */
struct fetch {
    /* Set by the owner. */
    struct issuer issuer;
    struct refresh_chain *chain; /* NULL under the other grants */
    /* A rotated refresh token has been stored by now. `result` is valid during the call, in which the next
     * fetch may start. It is NULL if the fetch was cancelled. */
    void (*done)(struct fetch *fetch, const struct fetch_result *result);
    /* A refresh, ours or one that it waits behind, has gone unanswered for another `patience_ms`. It goes on,
     * since the reply holds the only copy of the next refresh token. */
    void (*overdue)(struct fetch *fetch);

    /* Of the fetch under way. */
    LIST_ENTRY(fetch) link;
    struct token_timeouts timeouts;
    span_ms patience_ms;
    struct timer patience;
    struct token_lock *lock;
    struct token_request *request;
    struct fetch_result result;

    /* From one fetch to the next. */
    struct uuid last_access_token; /* a digest of the one that it gave last, which was rejected or is old */
    span_ms trial_ms;              /* see token_life() */
};

/* The timeouts follow from `policy`. */
void fetch_start(struct fetch *fetch, const struct policy *policy);

size_t fetches_under_way(void);
/* For a stop. Nothing else cancels a fetch: the issuer may have spent the refresh token already. */
void fetches_cancel(void);
