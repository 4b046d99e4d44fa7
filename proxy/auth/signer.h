/* Standard Webhooks headers for one ask. */
#pragma once

#include "policy/settings/settings.h"
#include "proxy/io/body.h"

struct signer;

/* NULL if the connection has no `sign`. Cheap until it is used. `settings` must outlast it. */
struct signer *signer_new(const struct connection_settings *settings);
void signer_free(struct signer *signer);

/* Embed it, zeroed, in its owner. */
struct signing {
    /* Set by the owner. `signed_well` is false if the body's file could not be read. */
    void (*done)(struct signing *signing, bool signed_well);

    struct signing_job *job;
};

/* Adds the three headers to `headers`, in `arena`, replacing any of their names. Returns true if that is
 * done. A large body is signed off the loop: then it returns false, and the headers are in when `done` fires.
 */
MUST_USE bool signer_sign(struct signer *signer, struct slice id, struct body *body, struct headers *headers,
                          struct arena *arena, struct signing *signing);
/* No callback follows. Does nothing if none is due. */
void signing_cancel(struct signing *signing);
