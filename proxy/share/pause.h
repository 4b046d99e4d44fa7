/* Carries the pauses of a whole connection or tenant to and from other replicas. */
#pragma once

#include "policy/value/multimap.h"
#include "proxy/store/limits/holdings.h"

/* Embed it, zeroed, in its owner. */
struct shared_pause {
    /* Some replica has paused the connection. NULL unless it is open. */
    void (*begun)(struct shared_pause *pause, span_ms ms);
    struct buffer connection;
    mono_ms untold_until; /* a pause of our own that the store has yet to get */
    struct telling *telling;
    struct multimap_entry by_connection;
};

/* If a pause is known to be in force, `begun` fires from inside this. */
void shared_pause_open(struct shared_pause *pause, struct slice connection,
                       void (*begun)(struct shared_pause *pause, span_ms ms));
/* Does nothing unless it is open. */
void shared_pause_close(struct shared_pause *pause);
/* Tells the others, at once or when the database is back. */
void shared_pause_begin(struct shared_pause *pause, span_ms ms);

/* For share.c. */
void shared_pauses_show(const struct overview_row *rows);
void shared_pauses_forget(mono_ms over_by);
