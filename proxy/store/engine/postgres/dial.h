/* Connects to PostgreSQL on a thread of its own. libpq blocks on DNS, and tries a URL's further hosts after a
 * timeout only when it is allowed to block. */
#pragma once

#include "policy/value/secret.h"
#include "proxy/store/engine/postgres/pooler.h"

/* False, with a phrase in `error` that shows no part of the password, if libpq would not take it. */
MUST_USE bool postgres_check_url(struct secret url, struct buffer *error);

struct postgres_dial;

/* `url` is copied. */
struct postgres_dial *postgres_dial_start(struct secret url);
/* Blocks, and may connect twice more. Whether a dial that gave the connection `failed` met a wrong password,
 * permission, database or option, as against a server that is away. It spoils the connection's message. */
bool postgres_dial_was_refused(PGconn *failed, struct secret url);
/* Waits up to `patience`. Once the dial is over it is freed, and the result is its connection, which may be a
 * failed one. Until then it is NULL. */
PGconn *postgres_dial_finish(struct postgres_dial *dial, span_ms patience, struct backend *backend);
/* For the loop's thread. It does not wait, and libpq cannot be interrupted, so the dial may go on. */
void postgres_dial_abandon(struct postgres_dial *dial);
bool postgres_dial_was_abandoned(void);
