/* A second connection to a shared store, with a thread of its own, for the small jobs that calls wait for.
 * They never queue behind the store's. These functions are for the loop's thread. */
#pragma once

#include "policy/value/secret.h"
#include "proxy/store/engine/job.h"

/* Follows store_open(). `heard` gets each notice of another replica, and NOTICE_RECONNECTED. */
MUST_USE bool limits_worker_open(struct secret url, void (*heard)(struct slice notice), struct buffer *error);
/* As store_submit(), but each write has a transaction to itself, and is worked only once. */
void limits_worker_submit(struct store_job *job, enum store_access access,
                          void (*work)(struct database *database, struct store_job *job));
/* Blocks until every job is done. */
void limits_worker_finish(void);
void limits_worker_close(void);

/* For a job's `work`. The notice is one line, and goes out if and when the job commits. */
PRINTF_LIKE(2, 3) void limits_worker_notify(struct database *database, const char *format, ...);
