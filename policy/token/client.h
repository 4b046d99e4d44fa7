/* The part of a connection's settings that says who we are, kept beyond the configuration that it came from.
 */
#pragma once

#include "policy/settings/settings.h"
#include "policy/value/uuid.h"

struct auth_settings client_copy(const struct auth_settings *auth, struct arena *arena);
bool client_equals(const struct auth_settings *a, const struct auth_settings *b);
/* It is the same wherever the same client asks the same issuer, whatever it asks for. */
struct uuid client_at_issuer(const struct auth_settings *auth);
/* All that decides which token it gets, as one text in `arena`. */
struct secret client_spelled(const struct auth_settings *auth, struct arena *arena);

/* Values for the header of a credential, made in `arena`. */
struct secret authorization_bearer(const struct auth_settings *auth, struct secret token,
                                   struct arena *arena);
struct secret authorization_basic(struct slice username, struct secret password, struct arena *arena);
/* That of settings that fetch no token. Empty if the token would not stay on its line. */
struct secret authorization_fixed(const struct auth_settings *auth, struct arena *arena);
