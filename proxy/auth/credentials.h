/* The value of a connection's `auth` header: fixed, read from a file, or fetched from an issuer and cached.
 */
#pragma once

#include <sys/queue.h>

#include "policy/delivery/outcome.h"
#include "policy/settings/settings.h"
#include "policy/trace/traceparent.h"
#include "policy/value/uuid.h"

struct credentials;
struct connection_counters;

/* NULL if the connection has no `auth`. If `previous`, which may be NULL, came from equal settings, the
 * result is one more reference to it, so that its token carries over a reload. Takes a reference to
 * `settings`; `counters` outlives it. */
struct credentials *credentials_new(const struct connection_settings *settings, struct credentials *previous,
                                    struct connection_counters *counters);
void credentials_free(struct credentials *credentials);
/* After a reload that left its settings as they were: forgets a value that a 401 made it read, which the file
 * has lost again. */
void credentials_restore(struct credentials *credentials);

/* A wait that an issuer named, apart from the credentials that met it. Zeroed, there is none. */
struct issuer_wait {
    mono_ms until;
    struct uuid client; /* see client_at_issuer() */
};

/* For both, `credentials` may be NULL. They keep to a wait only if it was named to their client and issuer.
 */
struct issuer_wait credentials_issuer_wait(const struct credentials *credentials);
void credentials_keep_to(struct credentials *credentials, struct issuer_wait wait);

struct authorization {
    struct secret value; /* empty if a token must be fetched first; copy it before the turn ends */
    uint64_t serial;     /* tells this value from its successors */
};

struct authorization credentials_current(struct credentials *credentials);

struct credentials_result {
    bool ready; /* credentials_current() has a value to send; after a rejection, one that is worth a resend */
    /* If not, and a token request failed: FAULT_TOKEN_FAILED with nothing sent, and whatever wait the issuer
     * asked for. Zeroed if a file is merely unchanged. */
    struct outcome outcome;
    struct slice detail; /* valid during the callback */
    bool is_revoked;     /* the issuer has refused the refresh token for good */
};

/* One call's wait. Embed it, zeroed, in its owner. */
struct credentials_waiter {
    /* Set by the owner. It never fires from inside one of these functions. */
    void (*done)(struct credentials_waiter *waiter, const struct credentials_result *result);

    struct credentials *credentials; /* NULL unless it is waiting */
    TAILQ_ENTRY(credentials_waiter) link;
    uint64_t telling; /* which result it waits for */
};

/* Fetches a token, or joins the request that is under way. The timeouts follow from `policy`. During a wait
 * that the issuer named, it fails with what is left of that. A request belongs to the trace of the call that
 * is its `cause`. */
void credentials_fetch(struct credentials *credentials, const struct policy *policy, struct traceparent cause,
                       struct credentials_waiter *waiter);

enum rejection {
    REJECTION_FINAL,    /* nothing else could be sent, so the 401 is the answer */
    REJECTION_RESEND,   /* the token is dropped or replaced: send again, fetching first if need be */
    REJECTION_LATER,    /* renewals have not helped, and the next is credentials_renewal_wait() away */
    REJECTION_CHECKING, /* a file is being read again, and `waiter` will hear whether it changed */
};

/* An ask that shows whether renewing helps met `status`, or 0 for a fault, with the value of this serial. */
void credentials_tried(struct credentials *credentials, uint64_t serial, int status);
/* How long until a 401 can bring a new token; 0 if it can now. */
span_ms credentials_renewal_wait(const struct credentials *credentials);
/* The API answered 401 to the value with this serial. If that is the fetched token in use, it is dropped,
 * unless renewals have to wait. */
void credentials_drop(struct credentials *credentials, uint64_t serial);
/* The same, for a call that may be sent again. */
MUST_USE enum rejection credentials_rejected(struct credentials *credentials, uint64_t serial,
                                             struct credentials_waiter *waiter);
/* Stops waiting. Does nothing if it is not. */
void credentials_cancel(struct credentials_waiter *waiter);

/* Token requests, and rotated refresh tokens that are not stored yet. A stop should wait for these. */
size_t credentials_under_way(void);
/* Cancels what is still under way, without telling any waiter. Call it before the store and the pool close.
 * Credentials may be freed before or after. */
void credentials_close(void);
