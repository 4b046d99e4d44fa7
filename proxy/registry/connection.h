/* A connection at work: one version of its settings, what is built from them, and the state that all its
 * versions share. It is the unit that calls keep alive, and holds on to no other connection. */
#pragma once

#include "policy/delivery/circuit.h"
#include "policy/runs/waiting.h"
#include "policy/share/conduct.h"
#include "proxy/ask/limiter.h"
#include "proxy/auth/credentials.h"
#include "proxy/auth/signer.h"
#include "proxy/http/client/upstream.h"
#include "proxy/observe/counters.h"
#include "proxy/registry/environment.h"

/* State that lasts as long as its name stays in the configuration. A tenant's lasts while the tenant is in
 * use, and for as long as it holds anything back. */
struct connection_state {
    size_t references;
    struct circuit circuit;
    struct buffer last_cause; /* of the last failure that the circuit counted */
    struct limiter *limiter;
    struct account *account;
    struct connection_counters *counters;
    TAILQ_HEAD(, call) waiting; /* calls that must stop waiting to send when the circuit opens */
    struct conduct conduct;
    struct portion direct_calls; /* of `limits.calls` */
    int64_t awaiting_callers;    /* who wait for a run that they have handed over */
    bool runs_await_room;        /* under `maxConnections` */

    struct connection_state *pattern; /* of a tenant, whose `counters` add to that one's */
    int64_t tenant_revision;          /* of the values that asks may be made with; 0 if there are none */
    struct issuer_wait issuer_wait;   /* of a tenant, for while it has no credentials in memory */
    int64_t tried_revision;           /* the latest whose values a call has asked with */
    const struct call *trial;         /* see connection_is_on_trial() */
    bool tenant_is_deleted;
};

struct connection {
    size_t references;
    const struct connection_settings *settings;
    struct connection_state *state;
    struct environment_state *environment;
    struct origin *origin; /* a pattern has none of these three */
    struct credentials *credentials;
    struct signer *signer;

    /* The registry's. */
    struct map_entry by_name;
    uint64_t reloads; /* how many there had been when it was last looked up */
};

/* Takes references to `settings` and `environment`. `previous`, which may be NULL, is the version that this
 * one follows: its state is carried over and follows the new settings from now on, and so is its token, if
 * that still applies. */
MUST_USE struct connection *connection_new(const struct connection_settings *settings,
                                           struct environment_state *environment,
                                           const struct connection *previous);
/* The same for a tenant, whose state may be older than any version that is left. */
MUST_USE struct connection *connection_new_in(struct connection_state *state,
                                              const struct connection_settings *settings,
                                              struct environment_state *environment,
                                              const struct connection *previous);
/* Gives up one reference. */
void connection_free(struct connection *connection);

/* With one reference. `pattern` is NULL unless it is a tenant's. */
MUST_USE struct connection_state *connection_state_new(struct connection_state *pattern);
void connection_state_free(struct connection_state *state);

/* Whether it is a tenant's, and that has been changed, suspended or deleted since. */
static inline bool connection_is_superseded(const struct connection *connection)
{
    return connection->settings->tenant.revision != connection->state->tenant_revision;
}

/* Any change makes a suspended tenant active, though its URL may still be gone, and a 410 fails every event
 * that meets it. So the runs of one that has been changed go one at a time until a call has tried its values.
 */
static inline bool connection_is_on_trial(const struct connection *connection)
{
    const struct tenant_identity *tenant = &connection->settings->tenant;
    return tenant->revision > GREATER(tenant->number, connection->state->tried_revision) &&
           connection->settings->policy->profile == PROFILE_EVENT;
}

/* How long the window, or a tenant's quarter of it, is known to be full for runs. */
span_ms connection_window_wait(const struct connection *connection);
/* How long until a new run would get past its circuit, window and pause; 0 if one would now. */
span_ms connection_run_wait(const struct connection *connection);
/* What the asks in its queue wait for, or what one that came now would; WAIT_NONE if that is nothing. */
enum run_wait connection_queue_wait(const struct connection *connection);
