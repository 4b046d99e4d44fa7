/* Sends one request to an API and reports what comes back, over HTTP/2 or HTTP/1.1, through one shared pool.
 *
 * A request that may have reached the API is never sent again here. Events never fire from inside one of
 * these functions, and any of these functions may be called from inside an event. */
#pragma once

#include "certs/identity.h"
#include "policy/guard/address.h"
#include "proxy/http/codec/answer.h"
#include "proxy/io/body.h"

void upstream_open(void);
/* Closes the pool. No exchange may be under way. Origins may be freed before or after. */
void upstream_close(void);

/* Where requests go, and how. Equal ones are the same origin, and share pooled connections. */
struct origin;

struct origin_settings {
    const struct url *url; /* only its scheme, host and port count */
    const struct tls_settings *tls;
    enum identity_use use;
    enum http_version http;
    const struct proxy_settings *proxy;
    /* For a URL that a tenant supplied: what it may reach beside the public internet. Otherwise NULL. */
    const struct networks *guard;
};

/* Copies what it needs, and dials nothing yet. */
struct origin *origin_get(const struct origin_settings *settings);
void origin_free(struct origin *origin);

/* Everything here is borrowed until the exchange is over, and is valid HTTP already. */
struct upstream_request {
    struct origin *origin;
    struct slice method;
    struct slice target;
    struct headers headers; /* without Host, framing or hop-by-hop fields */
    struct body *body;
    bool declares_length; /* send Content-Length even if the body is empty */
    span_ms connect_timeout_ms;
    size_t head_bytes;       /* the most that the answer's head may have */
    struct account *account; /* which is charged for what the pool holds for this exchange */
};

struct upstream_failure {
    enum fault_code
        code;  /* DNS_FAILED, FORBIDDEN_ADDRESS, CONNECT_FAILED, CONNECT_TIMEOUT, TLS_FAILED, UPSTREAM_CLOSED,
                  BAD_RESPONSE, or OVERLOADED for want of a descriptor or a readable body */
    bool sent; /* false only when it is certain that the API did not act */
    const char *detail; /* names the cause and holds no path or query; valid during the event */
    bool stale;         /* a pooled connection turned out to be dead, which says nothing of the API */
};

struct upstream_events {
    /* The connection is up and the request is about to go out, so from here on the API may act. */
    void (*sending)(void *owner);
    /* Bytes of this exchange moved that no other event tells of. */
    void (*progress)(void *owner);
    /* The API turned the request away unread, so it waits for another connection. `sending` comes again. */
    void (*unsent)(void *owner);
    /* The final head. What it points to lives in the exchange's arena. */
    void (*head)(void *owner, const struct answer_head *head);
    void (*data)(void *owner, struct slice bytes);
    /* The exchange is over and gone. `failure` is NULL if the answer was whole. */
    void (*end)(void *owner, const struct upstream_failure *failure);
};

struct exchange;

/* `arena` is for the answer's head, and may be released as soon as the exchange is over or cancelled. */
struct exchange *exchange_start(const struct upstream_request *request, struct arena *arena,
                                const struct upstream_events *events, void *owner);
/* Stops asking for more of the answer. What is on its way, at most a few hundred KiB, may still arrive, and
 * so may the end. Other exchanges go on. */
void exchange_pause(struct exchange *exchange);
void exchange_resume(struct exchange *exchange);
/* Whether all of the answer has come, so that it lasts only while the API takes the rest of the upload. */
bool exchange_has_whole_answer(const struct exchange *exchange);
/* Sends no more, and frees the exchange. No event follows. */
void exchange_cancel(struct exchange *exchange);

struct pool_statistics {
    int64_t http1_open;
    int64_t http2_open;
    uint64_t dials;
};

struct pool_statistics upstream_statistics(void);
