/* One request from the service, read whole and checked, and the way to respond to it.
 *
 * A handler either responds at once, or calls caller_wait() and responds later. Its hold on the caller ends
 * with caller_reply(), caller_reply_json(), caller_refuse(), caller_open_tunnel(), caller_stream_end(),
 * caller_stream_abort() or the `gone` event; after that it must not touch the caller. Events never fire from
 * inside one of these functions. */
#pragma once

#include "policy/message/own_headers.h"
#include "policy/routing/route.h"
#include "policy/runs/state.h"
#include "policy/value/json.h"
#include "policy/value/uuid.h"
#include "proxy/io/body.h"

/* What a CONNECT has set up for the requests that follow it on its connection. */
struct tunnel {
    struct slice host;
    struct secret client_token; /* the one that it presented, if any */
};

struct caller {
    struct arena arena; /* dies with the request */
    struct slice method;
    struct slice target; /* as it was sent */
    struct headers headers;
    bool http_1_0;
    bool declares_length;
    struct body *body; /* NULL if it is empty */
    bool over_tcp;
    struct slice own_connection; /* the one whose own listener it came to, if any */
    const struct tunnel *tunnel; /* or NULL */

    /* The handler's. */
    struct pin *pin;         /* keeps the settings that it was routed under */
    struct account *account; /* which is charged for it from `admit` until `finished` */
    struct route route;
    struct secret client_token; /* the one that a CONNECT was let in with */
    bool run;                   /* a call that is to be stored */
    enum awaiting awaited;      /* of such a call */
    bool counted;               /* against `limits.calls` */
    struct uuid id;
    struct slice key; /* the idempotency key of a call */
    bool key_is_callers;
    struct headers forwarded; /* those of `headers` that go to the API, or are stored with a run */
    struct own_headers own;
    struct slice traceparent; /* that a call's asks, pages or run go under */
    struct span *span;        /* which that names, if the call is traced */

    /* If `id` is set when the response is made, these go out as Postern-Id and Postern-Attempts. */
    int attempts;
    bool relays; /* the response is an API's answer, so no Date is added */

    /* What has been responded, for the handler to read when it is `finished`. */
    int status;
    enum fault_code fault;
    bool is_cut;
};

struct caller_events {
    /* The caller hung up, stalled for too long, or Postern is stopping. */
    void (*gone)(void *owner);
    /* Only for streams: there is room again after caller_stream_write() returned false. */
    void (*drained)(void *owner);
};

void caller_wait(struct caller *caller, const struct caller_events *events, void *owner);

/* For a request that turns out, after `admit`, to be a connection's. The caller keeps the account alive. */
void caller_charge_to(struct caller *caller, struct account *account);

/* In all of these, `headers` may be NULL and is copied. Its framing fields are replaced by Postern's own. */

/* Takes over the memory of `body`, which may be NULL and is left empty. */
void caller_reply(struct caller *caller, int status, const struct headers *headers, struct buffer *body);
/* Frees `json`. */
void caller_reply_json(struct caller *caller, int status, const struct headers *headers, cJSON *json);
void caller_refuse(struct caller *caller, const struct fault *fault);
/* Says 200 to a CONNECT. `tunnel` is copied. */
void caller_open_tunnel(struct caller *caller, struct tunnel tunnel);

/* `length` is -1 if it is not known. */
void caller_stream_begin(struct caller *caller, int status, const struct headers *headers, int64_t length);
/* Takes all of `bytes`. False asks for no more until `drained`. */
bool caller_stream_write(struct caller *caller, struct slice bytes);
/* The same, taking over the memory of `bytes`, which is left empty, when that saves a copy. */
bool caller_stream_give(struct caller *caller, struct buffer *bytes);
void caller_stream_end(struct caller *caller);
/* Resets the connection, so that what was sent cannot be taken for the whole. */
void caller_stream_abort(struct caller *caller);
