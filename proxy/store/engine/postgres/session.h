/* Keeps a pipeline connected to PostgreSQL: dials, gives each new connection Postern's settings and the lock
 * of its role, and dials again after a loss. */
#pragma once

#include "proxy/store/engine/postgres/pipeline.h"

struct session {
    struct pipeline pipeline;
    struct buffer url;
    enum postgres_role role;
    bool refused; /* the first connection was, for a cause that will not pass */
    struct postgres_dial *dial;
    mono_ms dial_at;
};

/* `url` is copied. */
void session_init(struct session *session, struct database *database, struct secret url);
/* Waits as long as connecting takes, and fails the database if that does not work. */
void session_open(struct session *session);
/* Waits for nothing. It is as if a connection had just been lost. */
void session_open_later(struct session *session, enum postgres_role role);
void session_close(struct session *session);

/* Whether there is a connection. If not, it fails the database, without waiting for one that is away. */
MUST_USE bool session_is_ready(struct session *session);
/* Until `descriptor` is readable, a notice comes, or it is time to look at a dial. */
void session_wait(struct session *session, int descriptor);
/* Ends the sessions of that owner, in every role. */
void session_evict(struct session *session, int64_t owner);
