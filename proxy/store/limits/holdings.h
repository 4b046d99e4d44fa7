/* The holdings of shared windows and paces, and the pauses of whole connections. These jobs go through
 * worker.h, and only a PostgreSQL store has them. */
#pragma once

#include "policy/share/holdings.h"
#include "policy/value/arena.h"
#include "proxy/store/engine/job.h"

/* Each is followed by a space and the name of the allowance or connection. */
#define NOTICE_RECALL "recall"
#define NOTICE_RELIEF "relief"
#define NOTICE_PAUSE "pause"

/* An allowance's name begins with one of these and a colon. Those of windows sort last, so the overview reads
 * none of the others, of which each tenant may have some. */
#define ALLOWANCE_OF_PACE "pace"
#define ALLOWANCE_OF_QUARTER "quarter"
#define ALLOWANCE_OF_WINDOW "window"

struct store_settlement {
    struct store_job job;
    struct buffer allowance;
    struct share_report report;
    struct share_grant grant; /* the result */

    /* The store's own. */
    STAILQ_ENTRY(store_settlement) link;
    struct holdings holdings;
};

/* Those that come while a transaction is under way share the next. */
void store_settle(struct store_settlement *settlement);
/* Hands the worker all that are waiting, before it closes. */
void store_settle_all(void);

/* A pause that is in force is never shortened. */
struct store_pause {
    struct store_job job;
    struct buffer connection;
    span_ms ms;
};

void store_pause(struct store_pause *pause);

/* What every replica has used of its window, and the pauses in force that are new. */
struct store_overview {
    struct store_job job;
    store_ms read_at; /* by the last overview that this struct was used for; 0 to have all pauses read */
    /* The results. */
    struct arena arena;
    struct overview_row {
        struct overview_row *next;
        struct slice name;
        int64_t replica;
        int64_t used;
        store_ms at;      /* when the window opened, or the pause ends */
        span_ms from_now; /* the same */
    } * windows, *pauses;
};

void store_overview(struct store_overview *overview);

/* Deletes what is long over, which is left when a name is no longer configured, or a tenant no longer in use.
 */
void store_forget_holdings(struct store_job *job);
