#include "proxy/http/server/peer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/message/problem.h"
#include "policy/value/memory.h"
#include "proxy/http/codec/request.h"
#include "proxy/http/server/response.h"
#include "proxy/net/linger.h"

/* What is read beyond a request has to be kept, so a head is read in small pieces. */
#define HEAD_READ_BYTES (16 * KIB)
#define BODY_READ_BYTES (128 * KIB)
/* A refused request's body of up to this is read and dropped, which keeps its connection usable. */
#define DROPPED_BODY_BYTES (64 * KIB)
/* The writer of a stream is asked to pause when this much has piled up. */
#define FULL_BYTES (128 * KIB)
/* About what a request holds with its call, its ask and its exchange, beside heads and bodies. */
#define REQUEST_BYTES (7 * KIB)
/* The same for an idle peer, with what the allocator leaves unused around it. */
#define PEER_BYTES 256
#define HEAD_TIMEOUT_MS MINUTE_MS

/* After so many reads or requests, other sockets get their turn. */
enum {
    STEPS_PER_TURN = 16
};

/* This is all that an idle caller holds. */
struct peer {
    struct watch socket;
    struct member member;
    const struct entrance *entrance;
    struct deferred going_on;
    struct request *request;
    struct unread *unread;
    struct own_tunnel *tunnel;
};

/* Bytes that came before their time: a pipelined request, or more body than the disk has taken. */
struct unread {
    struct slice rest;
    struct charge charge;
    char bytes[];
};

struct own_tunnel {
    struct tunnel tunnel;
    struct arena arena;
};

struct request {
    struct caller caller;
    struct peer *peer;
    enum request_phase {
        READING_HEAD,
        READING_BODY, /* to keep it or, once there is a response, to drop it */
        AWAITING_DISK,
        READ,     /* to its end */
        ABANDONED /* the rest of it, and whatever follows, is never read */
    } phase;
    bool admitted;
    bool keeps_alive;
    bool expects_continue;
    struct head_reader head;
    struct decoder body;
    int64_t body_limit;
    struct timer timer; /* for a head that is slow, and for a response that is not taken */

    const struct caller_events *events; /* NULL unless the handler holds the caller */
    void *owner;
    struct response response;
    bool writer_waits;

    struct charge charge;
    size_t fixed_bytes;                /* the part of that which is not the response's */
    TAILQ_ENTRY(request) partial_link; /* while it holds part of a head */
    bool is_partial;
    bool keeps_account;

    char storage[1280];
};

static struct spares spare_requests;
static struct charge peers_charge = {&unrouted_account};
static struct account heads_account = {.references = 1};
static TAILQ_HEAD(, request) partial_heads = TAILQ_HEAD_INITIALIZER(partial_heads); /* oldest first */

static struct request *request_of(struct caller *caller)
{
    return OWNER_OF(caller, struct request, caller);
}

static struct peers *peers_of(const struct peer *peer)
{
    return peer->entrance->owner;
}

static const struct server_handler *handler_of(const struct request *request)
{
    return peers_of(request->peer)->handler;
}

static void mark(struct peer *peer, bool busy)
{
    crowd_mark(&peers_of(peer)->crowd, &peer->member, busy);
}

static void go_on(struct deferred *deferred);

static void wake(struct peer *peer)
{
    defer(&peer->going_on, go_on);
}

static void recharge(struct request *request)
{
    charge_set(&request->charge, request->fixed_bytes + outbox_memory(&request->response.out));
}

static void release_head(struct request *request)
{
    if (request->is_partial)
        TAILQ_REMOVE(&partial_heads, request, partial_link);
    request->is_partial = false;
    head_reader_release(&request->head);
}

static void free_unread(struct peer *peer)
{
    if (!peer->unread)
        return;
    charge_set(&peer->unread->charge, 0);
    account_free(peer->unread->charge.account);
    free(peer->unread);
    peer->unread = NULL;
}

/* ---- The start and the end of a request, and of a peer ---- */

static struct request *request_new(struct peer *peer)
{
    struct request *request = spares_take(&spare_requests, sizeof *request);
    memset(request, 0, offsetof(struct request, storage));
    arena_init(&request->caller.arena, request->storage, sizeof request->storage);
    request->caller.over_tcp = peer->entrance->over_tcp;
    request->caller.own_connection = peer->entrance->tag;
    request->caller.tunnel = peer->tunnel ? &peer->tunnel->tunnel : NULL;
    request->caller.account = request->charge.account = &unrouted_account;
    request->peer = peer;
    return request;
}

static void drop_body(struct caller *caller)
{
    if (!caller->body)
        return;
    body_on_ready(caller->body, NULL, NULL);
    body_free(caller->body);
    caller->body = NULL;
}

static void request_free(struct request *request)
{
    const struct caller_events *events = request->events;
    request->events = NULL;
    if (events)
        events->gone(request->owner);
    charge_set(&request->charge, 0);
    if (request->keeps_account)
        account_free(request->charge.account);
    if (request->admitted)
        handler_of(request)->finished(&request->caller);
    request->peer->request = NULL;
    drop_body(&request->caller);
    timer_stop(&request->timer);
    release_head(request);
    outbox_release(&request->response.out);
    arena_release(&request->caller.arena);
    spares_give(&spare_requests, request);
}

/* Leaves the socket to whoever calls this. */
static void peer_free(struct peer *peer)
{
    if (peer->request)
        request_free(peer->request);
    if (peer->tunnel)
        arena_release_secret(&peer->tunnel->arena);
    crowd_leave(&peers_of(peer)->crowd, &peer->member);
    defer_cancel(&peer->going_on);
    free(peer->tunnel);
    free_unread(peer);
    charge_set(&peers_charge, peers_charge.bytes - PEER_BYTES);
    free(peer);
}

/* A response that has begun and is not all out ends in a reset, so that it cannot be taken for the whole. */
static void close_peer(struct peer *peer)
{
    const struct response *response = peer->request ? &peer->request->response : NULL;
    if (response && response->state && (response->state != RESPONSE_WHOLE || response->out.count))
        socket_reset_on_close(&peer->socket, true);
    watch_close(&peer->socket);
    peer_free(peer);
}

static void close_after_response(struct peer *peer)
{
    const struct request *request = peer->request;
    if (request->response.framing == FRAMED_BY_CLOSE)
        socket_reset_on_close(&peer->socket, false);
    bool may_still_send = request->phase != READ || peer->unread || peer->socket.readable;
    if (!may_still_send) {
        close_peer(peer);
        return;
    }
    watch_stop(&peer->socket);
    linger_on(peer->socket.descriptor);
    peer_free(peer);
}

/* ---- Reading ---- */

static bool has_response(const struct request *request)
{
    return request->response.state != RESPONSE_UNBEGUN;
}

static void refuse(struct request *request, struct fault fault)
{
    if (!has_response(request))
        handler_of(request)->refuse(&request->caller, &fault);
}

/* For a request whose end is not known, so that nothing after it can be trusted. */
static void refuse_and_close(struct request *request, struct fault fault)
{
    request->phase = ABANDONED;
    if (request->is_partial) {
        release_head(request);
        charge_move(&request->charge, &unrouted_account);
        request->fixed_bytes = sizeof *request;
        recharge(request);
    }
    refuse(request, fault);
}

static void refuse_malformed(struct request *request, const char *error)
{
    refuse_and_close(request, (struct fault){.code = FAULT_BAD_REQUEST, .detail = slice_of(error)});
}

static void refuse_large_fields(struct request *request, const char *which)
{
    struct fault fault = fault_make(&request->caller.arena, FAULT_TOO_LARGE,
                                    "The request's %s larger than %zu bytes (limits.headBytes).", which,
                                    handler_of(request)->limits().head_bytes);
    fault.status = 431;
    refuse_and_close(request, fault);
}

static void refuse_large_body(struct request *request)
{
    refuse(request, fault_make(&request->caller.arena, FAULT_TOO_LARGE,
                               "The request's body is larger than %" PRId64 " bytes (limits.%s).",
                               request->body_limit, request->caller.run ? "storedBytes" : "bodyBytes"));
}

static void refuse_chunks(struct request *request)
{
    if (request->body.error == DECODER_LONG_TRAILERS)
        refuse_large_fields(request, "trailers are");
    else
        refuse_and_close(request, fault_make(&request->caller.arena, FAULT_BAD_REQUEST,
                                             "The body is declared as chunked, but %s.",
                                             decoder_error_phrase(request->body.error)));
}

static void refuse_slow_head(struct timer *timer)
{
    struct slice detail = SLICE("The request's head was not whole a minute after it began.");
    refuse_and_close(OWNER_OF(timer, struct request, timer),
                     (struct fault){.code = FAULT_BAD_REQUEST, .status = 408, .detail = detail});
}

static void on_disk_ready(void *owner)
{
    struct request *request = owner;
    if (request->phase == AWAITING_DISK)
        request->phase = READING_BODY;
    wake(request->peer);
}

/* Returns whether the body has taken all so far. */
static bool heed_body(struct request *request, enum body_state state)
{
    if (state == BODY_BUSY)
        request->phase = AWAITING_DISK;
    if (state == BODY_FAILED)
        refuse(request, (struct fault){.code = FAULT_OVERLOADED,
                                       .detail = slice_of(body_error(request->caller.body))});
    return state == BODY_READY;
}

static void take_end(struct request *request)
{
    struct caller *caller = &request->caller;
    if (!has_response(request) && caller->body && !heed_body(request, body_finish(caller->body)))
        return;
    request->phase = READ;
    if (body_length(caller->body) == 0)
        drop_body(caller);
    if (!has_response(request))
        handler_of(request)->handle(caller);
    /* No limit counts a request that got its response at once, so a caller that leaves it unread is idle. */
    mark(request->peer, !has_response(request));
}

static void take_piece(struct request *request, struct slice piece)
{
    mark(request->peer, false); /* for content only, so that endless framing does not keep a caller alive */
    if (has_response(request))
        return;
    if ((int64_t)piece.length > request->body_limit - body_length(request->caller.body))
        refuse_large_body(request);
    else
        heed_body(request, body_append(request->caller.body, piece));
}

static void take_body(struct request *request, struct slice *bytes)
{
    for (struct slice piece;
         request->phase == READING_BODY && (piece = decoder_take(&request->body, bytes)).length;)
        take_piece(request, piece);
    if (request->body.error)
        refuse_chunks(request);
    else if (request->phase == READING_BODY && decoder_has_ended(&request->body))
        take_end(request);
}

static void admit(struct request *request, int64_t length, bool body_has_begun)
{
    struct caller *caller = &request->caller;
    request->admitted = true;
    request->body_limit = handler_of(request)->admit(caller);
    charge_move(&request->charge, caller->account);
    if (length > request->body_limit)
        refuse_large_body(request);
    if (has_response(request) || length == 0)
        return;
    caller->body = body_new(caller->account, length);
    body_on_ready(caller->body, on_disk_ready, request);
    if (request->expects_continue && !body_has_begun)
        outbox_add(&request->response.out, SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
}

static void take_whole_head(struct request *request, struct head_text text, size_t limit, bool has_more)
{
    struct caller *caller = &request->caller;
    struct request_head head;
    const char *error = request_parse(&head, text, &caller->arena);
    release_head(request);
    /* A field is listed as it came, as it is forwarded and as it is asked with, and is sent from a copy. */
    request->fixed_bytes = REQUEST_BYTES + 2 * text.bytes.length + 3 * text.lines * sizeof(struct header);
    charge_set(&request->charge, request->fixed_bytes);
    timer_stop(&request->timer);
    caller->method = head.method;
    if (error) {
        refuse_malformed(request, error);
        return;
    }
    caller->target = head.target;
    caller->headers = head.headers;
    caller->http_1_0 = head.http_1_0;
    caller->declares_length = head.declares_length;
    request->keeps_alive = head.keeps_alive;
    request->expects_continue = head.expects_continue;
    request->body = request_decoder(&head, limit);
    request->phase = READING_BODY;
    admit(request, head.length, has_more);
}

/* Nothing says yet whose they are. The oldest give way, since a sound caller's head is whole in a moment. */
static void keep_partial_head(struct request *request)
{
    if (!request->is_partial)
        TAILQ_INSERT_TAIL(&partial_heads, request, partial_link);
    request->is_partial = true;
    charge_move(&request->charge, &heads_account);
    request->fixed_bytes = sizeof *request + request->head.partial.capacity;
    recharge(request);
    struct slice detail =
        SLICE("Unfinished heads hold too much of limits.memoryBytes, and this was the oldest.");
    while (heads_account.memory > budget.small && !budget_spares(&heads_account, 0) &&
           TAILQ_FIRST(&partial_heads) != request)
        refuse_and_close(TAILQ_FIRST(&partial_heads),
                         (struct fault){.code = FAULT_OVERLOADED, .detail = detail});
}

static void take_head(struct request *request, struct slice *bytes)
{
    size_t limit = handler_of(request)->limits().head_bytes;
    struct head_text text;
    const char *error = NULL;
    switch (head_read(&request->head, bytes, limit, &text)) {
    case HEAD_WHOLE:
        take_whole_head(request, text, limit, bytes->length > 0);
        break;
    case HEAD_TOO_LARGE:
        refuse_large_fields(request, "head is");
        break;
    case HEAD_PARTIAL:
        if ((error = request_check_start(text.bytes))) {
            refuse_malformed(request, error);
        } else if (text.bytes.length) {
            if (!timer_is_running(&request->timer))
                timer_start(&request->timer, HEAD_TIMEOUT_MS, refuse_slow_head);
            keep_partial_head(request);
        }
        break;
    }
}

static void take_bytes(struct peer *peer, struct slice *bytes)
{
    if (!peer->request)
        peer->request = request_new(peer);
    if (peer->request->phase == READING_HEAD)
        take_head(peer->request, bytes);
    if (peer->request->phase == READING_BODY)
        take_body(peer->request, bytes);
}

static void keep_unread(struct peer *peer, struct slice bytes)
{
    peer->unread = memory_take(sizeof *peer->unread + bytes.length);
    peer->unread->rest = (struct slice){memcpy(peer->unread->bytes, bytes.data, bytes.length), bytes.length};
    peer->unread->charge = (struct charge){account_retain(peer->request->charge.account)};
    charge_set(&peer->unread->charge, bytes.length);
}

static void take_unread(struct peer *peer)
{
    take_bytes(peer, &peer->unread->rest);
    if (peer->unread->rest.length == 0)
        free_unread(peer);
}

enum progress {
    PROGRESS_MADE,
    PROGRESS_WAITS,
    PROGRESS_CLOSED /* and the peer is gone */
};

static enum progress read_socket(struct peer *peer, char *input, size_t count)
{
    ssize_t length = socket_read(&peer->socket, input, count);
    if (length < 0)
        close_peer(peer);
    if (length <= 0)
        return length ? PROGRESS_CLOSED : PROGRESS_WAITS;
    struct slice bytes = {input, (size_t)length};
    take_bytes(peer, &bytes);
    if (bytes.length)
        keep_unread(peer, bytes);
    return PROGRESS_MADE;
}

static char shared_input[BODY_READ_BYTES];

static enum progress read_head(struct peer *peer)
{
    return read_socket(peer, shared_input,
                       budget.used < budget.limit / 4 ? HEAD_READ_BYTES : HEAD_READ_BYTES / 8);
}

/* Where it can, straight into the body's own memory. */
static enum progress read_body(struct request *request)
{
    size_t count = 0;
    struct body *body = request->caller.body;
    bool is_plain = body && request->body.state == IN_SIZED_BODY && !has_response(request);
    char *space = is_plain ? body_space(body, &count) : NULL;
    if (space)
        return read_socket(request->peer, space, LESSER(count, (size_t)request->body.left));
    return read_socket(request->peer, shared_input, budget_piece(request->charge.account, BODY_READ_BYTES));
}

static enum progress read_more(struct peer *peer)
{
    struct request *request = peer->request;
    if (request && request->phase > READING_BODY)
        return PROGRESS_WAITS;
    bool in_body = request && request->phase == READING_BODY;
    if (in_body && decoder_has_ended(&request->body))
        take_end(request); /* the disk has caught up */
    else if (peer->unread)
        take_unread(peer);
    else
        return in_body ? read_body(request) : read_head(peer);
    return PROGRESS_MADE;
}

/* ---- Sending ---- */

static void on_stalled(struct timer *timer)
{
    close_peer(OWNER_OF(timer, struct request, timer)->peer);
}

/* Returns whether all has gone out. */
static bool flush(struct request *request)
{
    struct response *response = &request->response;
    uint64_t sent_before = response->out.total_sent;
    response_flush(response, &request->peer->socket);
    if (!has_response(request))
        return true;
    recharge(request);
    if (response->out.count == 0)
        timer_stop(&request->timer);
    else if (response->out.total_sent > sent_before || !timer_is_running(&request->timer))
        timer_start(&request->timer, STALLED_CALLER_MS, on_stalled);
    return response->out.count == 0;
}

/* Sends what is waiting, and ends the request if that was the last of it. */
static enum progress respond(struct request *request)
{
    struct peer *peer = request->peer;
    const struct response *response = &request->response;
    bool is_out = flush(request);
    if (response->failed || (peer->socket.hung_up && request->events) ||
        (is_out && response->state == RESPONSE_CUT)) {
        close_peer(peer);
        return PROGRESS_CLOSED;
    }
    if (is_out && request->writer_waits && request->events && response->state == RESPONSE_OPEN) {
        request->writer_waits = false;
        request->events->drained(request->owner);
    }
    if (!is_out || response->state != RESPONSE_WHOLE || response->out.count || request->phase < READ)
        return PROGRESS_WAITS;
    if (response->closes) {
        close_after_response(peer);
        return PROGRESS_CLOSED;
    }
    request_free(request);
    mark(peer, false);
    return PROGRESS_MADE;
}

static void serve(struct peer *peer)
{
    for (int steps = 0; steps < STEPS_PER_TURN; steps++) {
        if (peer->request && respond(peer->request) == PROGRESS_CLOSED)
            return;
        if (read_more(peer) != PROGRESS_MADE)
            return;
    }
    wake(peer);
}

static void go_on(struct deferred *deferred)
{
    serve(OWNER_OF(deferred, struct peer, going_on));
}

static void on_socket_ready(struct watch *socket)
{
    serve(OWNER_OF(socket, struct peer, socket));
}

/* ---- What the server does ---- */

static bool is_owed(struct member *member)
{
    const struct peer *peer = OWNER_OF(member, struct peer, member);
    return !(peer->request && has_response(peer->request)) &&
           (peer->unread || socket_has_input(peer->socket.descriptor));
}

static void dismiss(struct member *member)
{
    struct peer *peer = OWNER_OF(member, struct peer, member);
    if (peer->request)
        flush(peer->request);
    close_peer(peer);
}

void peers_init(struct peers *peers, const struct server_handler *handler)
{
    static const struct crowd_events events = {is_owed, dismiss};
    peers->handler = handler;
    crowd_init(&peers->crowd, &events);
}

void peer_accept(const struct entrance *entrance, int descriptor)
{
    struct peers *peers = entrance->owner;
    struct peer *peer = NEW(struct peer);
    if (!watch_start(&peer->socket, descriptor, on_socket_ready)) {
        close(descriptor);
        free(peer);
        return;
    }
    peer->entrance = entrance;
    charge_set(&peers_charge, peers_charge.bytes + PEER_BYTES);
    crowd_join(&peers->crowd, &peer->member, peers->handler->limits().connections);
    peer->socket.readable = true; /* it was accepted with its first bytes */
    serve(peer);
}

/* ---- What the handler does ---- */

void caller_wait(struct caller *caller, const struct caller_events *events, void *owner)
{
    struct request *request = request_of(caller);
    request->events = events;
    request->owner = owner;
}

void caller_charge_to(struct caller *caller, struct account *account)
{
    struct request *request = request_of(caller);
    assert(!request->keeps_account);
    request->keeps_account = true;
    caller->account = account_retain(account);
    charge_move(&request->charge, account);
}

/* Whether a response that comes before the request's end can be followed by another request. */
static bool may_drop_body(const struct request *request)
{
    const struct decoder *body = &request->body;
    return request->phase == READING_BODY &&
           (decoder_has_ended(body) ||
            (body->state == IN_SIZED_BODY && (size_t)body->left <= DROPPED_BODY_BYTES &&
             request->keeps_alive && !request->expects_continue));
}

static void begin_response(struct request *request, int status, const struct headers *headers, int64_t length,
                           size_t expected)
{
    struct response *response = &request->response;
    if (request->phase != READ && !may_drop_body(request))
        request->phase = ABANDONED;
    response->closes = request->phase == ABANDONED || !request->keeps_alive;
    timer_stop(&request->timer);
    request->caller.status = status;
    response_begin(response, &request->caller, status, headers, length, expected);
    /* Such a body ends where the connection does. Until it is whole, even a crash must reset the connection.
     */
    if (response->framing == FRAMED_BY_CLOSE)
        socket_reset_on_close(&request->peer->socket, true);
}

static void let_go(struct request *request)
{
    request->events = NULL;
    wake(request->peer);
}

/* A HEAD's answer and a 304 have no body, but may say how long it would be. */
static int64_t described_length(const struct headers *headers)
{
    const struct header *header = headers_find_kind(headers, HEADER_CONTENT_LENGTH);
    int64_t length = 0;
    return header && slice_to_number(header->value, &length) ? length : LENGTH_UNKNOWN;
}

void caller_reply(struct caller *caller, int status, const struct headers *headers, struct buffer *body)
{
    struct request *request = request_of(caller);
    headers = headers ? headers : &(struct headers){0};
    body = body ? body : &(struct buffer){0};
    bool describes = body->length == 0 && (status == 304 || slice_equals(caller->method, SLICE("HEAD")));
    begin_response(request, status, headers, describes ? described_length(headers) : (int64_t)body->length,
                   body->length);
    response_give(&request->response, body);
    response_end(&request->response);
    response_flush(&request->response, &request->peer->socket);
    if (request->response.out.count)
        recharge(request);
    let_go(request);
}

void caller_reply_json(struct caller *caller, int status, const struct headers *headers, cJSON *json)
{
    struct headers all = {0};
    headers_add(&all, &caller->arena, SLICE("Content-Type"), SLICE("application/json"));
    if (headers)
        HEADERS_FOREACH (header, headers)
            headers_append(&all, &caller->arena, *header);
    struct buffer body = {0};
    json_append_line(&body, json);
    cJSON_Delete(json);
    caller_reply(caller, status, &all, &body);
}

void caller_refuse(struct caller *caller, const struct fault *fault)
{
    struct headers headers = {0};
    struct buffer body = {0};
    caller->attempts = GREATER(caller->attempts, fault->attempts);
    caller->relays = false;
    caller->fault = fault->code;
    caller_reply(caller, problem_write(fault, wall_now(), &headers, &body, &caller->arena), &headers, &body);
}

/* The connection goes on whatever the CONNECT said of it, as a real tunnel would. */
void caller_open_tunnel(struct caller *caller, struct tunnel tunnel)
{
    struct request *request = request_of(caller);
    assert(!request->peer->tunnel && request->phase == READ);
    struct own_tunnel *own = request->peer->tunnel = NEW(struct own_tunnel);
    own->tunnel.host = arena_copy(&own->arena, tunnel.host);
    own->tunnel.client_token.revealed = arena_copy(&own->arena, tunnel.client_token.revealed);
    response_open_tunnel(&request->response);
    let_go(request);
}

/* What comes in one turn goes out in one write, if memory can spare the wait. */
static bool gather(struct request *request)
{
    struct response *response = &request->response;
    bool is_short = !budget_spares(request->charge.account, FULL_BYTES);
    if (is_short)
        response_flush(response, &request->peer->socket);
    recharge(request);
    defer_last(&request->peer->going_on, go_on);
    /* A writer that was asked to pause may go on for a while, and is still owed its `drained`. */
    request->writer_waits |= response->state != RESPONSE_OPEN || response->failed ||
                             outbox_length(&response->out) >= (is_short ? 1 : FULL_BYTES);
    return !request->writer_waits;
}

void caller_stream_begin(struct caller *caller, int status, const struct headers *headers, int64_t length)
{
    struct request *request = request_of(caller);
    begin_response(request, status, headers ? headers : &(struct headers){0}, length, 0);
    /* Then its owner hears `gone` once the head is out. */
    if (request->response.framing == FRAMED_WITHOUT_BODY)
        response_end(&request->response);
    gather(request);
}

bool caller_stream_write(struct caller *caller, struct slice bytes)
{
    struct request *request = request_of(caller);
    response_write(&request->response, &request->peer->socket, bytes);
    return gather(request);
}

bool caller_stream_give(struct caller *caller, struct buffer *bytes)
{
    struct request *request = request_of(caller);
    response_give(&request->response, bytes);
    return gather(request);
}

void caller_stream_end(struct caller *caller)
{
    struct request *request = request_of(caller);
    response_end(&request->response);
    let_go(request);
}

void caller_stream_abort(struct caller *caller)
{
    struct request *request = request_of(caller);
    caller->is_cut = request->response.state == RESPONSE_OPEN;
    if (caller->is_cut)
        request->response.state = RESPONSE_CUT;
    let_go(request);
}
