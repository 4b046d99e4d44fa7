/* Where requests go and how they get there, and what has been learnt of that server. Nothing of an origin, be
 * it a connection or a TLS session, serves another, which is what keeps TLS identities and guards apart. */
#pragma once

#include "proxy/http/client/upstream.h"
#include "proxy/net/dial.h"

struct origin {
    struct arena arena;
    struct slice key; /* equal for origins that may share connections */
    bool secure;
    struct slice address;   /* host and port */
    struct slice authority; /* as in a Host header */
    enum http_version http;
    struct tls_client tls; /* if it is secure */
    struct host host;
    const struct networks *guard; /* or NULL */
    struct host proxy;            /* its name is empty if there is none */
    struct secret proxy_user_info;
    /* Set if requests go to a proxy as they are, and not through a tunnel. */
    struct slice absolute_prefix;
    struct secret proxy_authorization;

    uint64_t served;     /* how many answers have begun */
    mono_ms http1_until; /* it has refused HTTP/2 */
    mono_ms apart_until; /* it has ended a connection for an error, so requests do not share one */
    char storage[256];   /* for `arena`, since each of thousands of tenants may have an origin of its own */
};

void origin_init(struct origin *origin, const struct origin_settings *settings);
void origin_release(struct origin *origin);

bool origin_may_speak_http2(const struct origin *origin);
/* Remembers for a while that the server insists on HTTP/1.1. */
void origin_refuses_http2(struct origin *origin);
/* Whether several requests may be on one connection at once. */
bool origin_may_multiplex(const struct origin *origin);
/* The request that caused it may be repeated, and must not take others with it again. */
void origin_ended_for_error(struct origin *origin);

struct dial_request origin_dial_request(struct origin *origin, span_ms timeout_ms);
/* The failure of an exchange that waited for such a dial. Its detail is written into `detail`. */
struct upstream_failure origin_unreached(const struct origin *origin, struct dial_failure failure,
                                         struct buffer *detail);
