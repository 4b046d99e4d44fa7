/* The store and its thread. These functions are for the loop's thread. */
#pragma once

#include "policy/value/secret.h"
#include "proxy/store/engine/batch.h"

/* Blocks for as long as a healthy store takes, and then goes on trying in the background. Until `opened` is
 * called, every job fails at once. Returns false, with a sentence in `error`, if the store is refused before
 * this returns; nothing in it is then changed. */
MUST_USE bool store_open(struct secret location, void (*opened)(void), struct buffer *error);
/* Blocks until every job is done, those that are submitted meanwhile too. */
void store_close(void);
/* Whether a thread may still be inside libpq or SQLite, though the store is closed. If so, leave by _exit():
 * exit() has OpenSSL, Kerberos and GnuTLS free what that thread is using. */
bool store_left_a_thread(void);
/* `runs.maxBytes`, to which a folder fits its files. Call it before the opening, and after each reload. */
void store_limit_size(int64_t bytes);
/* Whether jobs may be submitted, though the store may be away. */
bool store_is_open(void);
/* Whether it is open, and other replicas may be using it too. */
bool store_is_shared(void);

/* Why the store takes no write, besides what its status says. */
struct store_outage {
    mono_ms since; /* 0 if it does */
    bool is_opening;
    bool is_damaged;
};

struct store_outage store_outage(void);

/* As of the jobs that are done so far. */
const struct store_status *store_status(void);
