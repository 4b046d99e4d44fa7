/* Finds the addresses of hosts, with the system's resolver.
 *
 * A lookup takes a thread, and cannot be stopped. So all who want one name share one lookup, and the number
 * of threads is bounded. Hosts that were slow the last time may have only a few of them, and some are kept
 * for hosts that were prompt. */
#pragma once

#include <sys/queue.h>

#include "policy/guard/address.h"
#include "policy/share/portion.h"
#include "policy/value/url.h"

/* Where a dial goes, and what is known of its name. Its owner sets the first two fields. */
struct host {
    struct slice name; /* as in a URL; borrowed */
    uint16_t port;

    struct address *addresses; /* in the resolver's order of preference */
    size_t address_count;
    mono_ms known_until;
    enum repute repute;
};

/* Whether `addresses` may be used with no lookup. */
bool host_is_known(struct host *host);
void host_release(struct host *host);

/* Embed it, zeroed, in its owner. */
struct lookup_wait {
    TAILQ_ENTRY(lookup_wait) link;
    struct lookup *lookup; /* NULL unless it is waiting */
    struct host *host;
    /* With NULL the host has addresses. Otherwise `error` is a static phrase. */
    void (*done)(struct lookup_wait *wait, const char *error);
};

/* `done` never fires from inside. Returns false for want of a descriptor. */
MUST_USE bool lookup_start(struct lookup_wait *wait, struct host *host,
                           void (*done)(struct lookup_wait *wait, const char *error));
/* Does nothing if it is not waiting. */
void lookup_cancel(struct lookup_wait *wait);
/* Nobody may be waiting. Threads that are still at work are left to end with the process. */
void lookups_close(void);
