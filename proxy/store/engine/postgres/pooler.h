/* Finds out what stands between a new connection and its server, and leaves no trace on any session. */
#pragma once

#include "proxy/store/engine/postgres/libpq.h"

enum pooling {
    POOLING_UNKNOWN, /* a connection failed, or did not answer */
    POOLING_NONE,
    POOLING_BY_SESSION,
    POOLING_BY_TRANSACTION, /* or by statement */
};

struct backend {
    int64_t process; /* its number on the server */
    enum pooling pooling;
};

/* Blocks. Behind a pooler it needs one more connection for a moment, which `connect` makes of `url`. */
struct backend pooler_detect(PGconn *connection, PGconn *(*connect)(const char *url), const char *url);
