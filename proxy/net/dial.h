/* Makes a wire to an API: DNS, the guard, racing its addresses and a proxy's tunnel through libcurl, and then
 * TLS. */
#pragma once

#include "proxy/net/lookup.h"
#include "proxy/net/tls.h"
#include "proxy/net/wire.h"

/* The slices are C strings. All of it is borrowed for as long as the dial lasts. */
struct dial_request {
    struct host *host;
    const struct networks *guard; /* what is open beside the public internet; NULL if there is no guard */
    struct host *proxy;           /* to tunnel through, or NULL */
    struct secret proxy_user_info;
    struct tls_client *tls; /* or NULL */
    struct slice protocols; /* for ALPN */
    span_ms timeout_ms;     /* from the end of the DNS lookup */
};

struct dial_failure {
    /* DNS_FAILED, FORBIDDEN_ADDRESS, CONNECT_FAILED, CONNECT_TIMEOUT, TLS_FAILED, or OVERLOADED for want of a
     * descriptor */
    enum fault_code code;
    const char *cause; /* a phrase, valid during the event */
    bool was_cut;      /* the server accepted the connection, and then closed it */
};

#define DIAL_TIMEOUT ((struct dial_failure){FAULT_CONNECT_TIMEOUT, "it took longer than connectTimeoutMs"})

struct dial;

/* None fires from inside one of these functions. Free the dial in either of the last two, or to give it up.
 */
struct dial_events {
    /* From inside this event, the dial may not be freed. */
    void (*looked_up)(void *owner);
    void (*connected)(void *owner, struct wire *wire);
    void (*failed)(void *owner, struct dial_failure failure);
};

/* A lookup is waited for beyond `timeout_ms`, since its answer serves the next dial too. */
struct dial *dial_start(const struct dial_request *request, const struct dial_events *events, void *owner);
void dial_free(struct dial *dial);

/* Why a wire on which nothing was asked yet has ended. The cause may be written into `text`. */
struct dial_failure dial_failure_of(const struct wire *wire, struct buffer *text);
