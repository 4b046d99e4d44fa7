/* Short messages between replicas. For the loop's thread.
 *
 * A notice is a hint to look at the store. It reaches the other replicas that are connected, and may be lost,
 * so every use needs a slow poll behind it. Send it once the write that it tells of is done. */
#pragma once

#include <sys/queue.h>

#include "policy/runs/times.h"
#include "proxy/store/engine/sql.h"

/* Heard, with no text, when the connection to the database is back. Notices may have been lost. */
#define NOTICE_RECONNECTED "reconnected"
/* These two tell of what a transaction of our own did beyond its jobs, on any store. */
#define NOTICE_QUEUED "queued" /* a time, and the lane that has gained a run that begins then */
#define NOTICE_HELD "held"     /* see order_hold() */

/* `topic` is one word, and the text is up to 1,000 bytes of UTF-8 on one line. It leaves at once after a
 * quiet spell, and otherwise with the others, within 40 ms. Does nothing unless the store is shared. */
PRINTF_LIKE(2, 3) void notice_send(const char *topic, const char *format, ...);

struct notice_listener {
    const char *topic;
    /* Comes after the `done` of every job that was worked before the notice arrived. */
    void (*heard)(struct slice text);
    SLIST_ENTRY(notice_listener) link;
};

/* For as long as the store is open. */
void notice_listen(struct notice_listener *listener);

/* For the store's thread: this process hears it after the jobs of the batch, even if they fail. */
PRINTF_LIKE(3, 4) void notice_post(struct database *database, const char *topic, const char *format, ...);
void notice_post_queued(struct database *database, struct slice lane, store_ms due_at);

/* For the store itself. */
void notices_deliver(struct slice lines);
/* Sends what is waiting. From then on none is sent or heard. */
void notices_close(void);
