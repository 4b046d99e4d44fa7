/* Signs an ask: with Standard Webhooks' headers for `sign`, and with Signature Version 4 for AWS.
 *
 * It comes in two halves. The first reads the body, which may take a while. The second adds the credential,
 * at the last moment, so that neither a key nor a signature has lapsed when it is sent. */
#pragma once

#include "certs/sigv4.h"
#include "policy/settings/settings.h"
#include "proxy/http/client/upstream.h"

struct signer;

/* NULL if the connection signs nothing. Cheap until it is used. `settings` must outlast it. */
struct signer *signer_new(const struct connection_settings *settings);
void signer_free(struct signer *signer);

/* For all the asks of one body. Embed it, zeroed, in its owner. */
struct signing {
    /* Set by the owner. `signed_well` is false if the body's file could not be read. */
    void (*done)(struct signing *signing, bool signed_well);

    struct signing_job *job;
    struct sigv4_hash body_hash; /* empty until an ask has needed it */
};

/* Does all that needs the body of `request`, whose headers it changes, in `arena`. Returns true if that is
 * done. A large body is read off the loop: then it returns false, and `done` follows. */
MUST_USE bool signer_begin(struct signer *signer, struct slice id, struct upstream_request *request,
                           struct arena *arena, struct signing *signing);
/* Then adds the connection's `credential`: as it is, or as a signature made with it. `signer` may be NULL. */
void signer_authorize(struct signer *signer, const struct auth_settings *auth, struct secret credential,
                      struct upstream_request *request, struct arena *arena, const struct signing *signing);
/* No callback follows. Does nothing if none is due. */
void signing_cancel(struct signing *signing);
