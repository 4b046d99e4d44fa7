/* A channel that speaks HTTP/2, on nghttp2. A stream whose exchange is over has no user data. */
#include <nghttp2/nghttp2.h>
#include <stdio.h>
#include <stdlib.h>

#include "policy/trace/traceparent.h"
#include "policy/value/memory.h"
#include "policy/value/uuid.h"
#include "proxy/http/client/channel.h"

/* A stream's window is what a caller that stalls can make us hold, so it starts at HTTP/2's own 64 KiB, and
 * then follows the budget. The connection's window holds nobody back. */
#define WIDEST_WINDOW_BYTES (512 * KIB)
/* Most answers end before this, and never need their window moved. */
#define SHORT_ANSWER_BYTES (16 * KIB)
#define CONNECTION_WINDOW_BYTES (1024 * MIB)
/* The request's head has passed `limits.headBytes` already. */
#define LARGEST_REQUEST_HEAD_BYTES (64 * MIB)
/* Uploads wait while this much is ready for the socket. */
#define UPLOAD_BATCH_BYTES (96 * KIB)
/* So only an API that makes us answer frames, and never reads, gets this far. */
#define LARGEST_BACKLOG_BYTES (32 * MIB)
#define RECORD_BYTES (16 * KIB)
/* What one turn reads should still be in the cache when it is passed on. */
#define READ_BYTES_PER_TURN (256 * KIB)

/* Silence, with exchanges under way, before a PING. An idle channel gets none, since some APIs take offence.
 */
#define PING_AFTER_MS (5 * SECOND_MS)
/* Generous, because giving up leaves the outcome of its requests unknown. Meanwhile it gets no new ones. */
#define PING_TIMEOUT_MS (10 * SECOND_MS)
/* How long new exchanges wait for a PING's answer before another connection is dialled. */
#define PING_GRACE_MS 200
/* A connection that was idle for this long may have been forgotten by a NAT or a balancer. */
#define DOUBTFUL_AFTER_MS (30 * SECOND_MS)
/* An exchange that is given up after this much silence may have timed out, and its repeat needs a live
 * channel. */
#define SUSPECT_AFTER_MS 100

enum {
    STREAM_CLOSED = -1,
    OWN_FIELD_COUNT = 5, /* four pseudo-headers and the length */
    USUAL_REQUEST_FIELDS = 48,
    USUAL_ANSWER_FIELDS = 12
};

struct http2 {
    struct channel channel;
    nghttp2_session *session;
    enum {
        GREETING,
        OPEN,
        DRAINING /* takes no new stream, and closes after its last */
    } state;
    bool greeted;
    bool turns_away;    /* the API has said GOAWAY, or refused a stream */
    bool uploads_held;  /* until the output has drained */
    char complaint[64]; /* a phrase, once a GOAWAY has named an error */
    struct deferred service;

    struct exchanges queued; /* to be submitted at the end of this turn */
    struct exchanges streams;
    size_t exchange_count; /* in both */

    struct timer timer; /* for the greeting, and then for silence */
    mono_ms heard_at;
    mono_ms busy_since;
    span_ms was_idle_ms; /* before `busy_since`; negative once the API has been heard since */
    mono_ms pinged_at;   /* 0 unless a PING is unanswered */
};

static struct http2 *http2_of(struct channel *channel)
{
    return OWNER_OF(channel, struct http2, channel);
}

static void serve(struct deferred *deferred);

/* Has what is waiting sent, in one write at the end of this turn. */
static void wake(struct http2 *http2)
{
    defer_last(&http2->service, serve);
}

static void tell_pool(struct http2 *http2)
{
    struct channel *channel = &http2->channel;
    (http2->state == DRAINING ? channel->events->unavailable : channel->events->available)(channel);
}

static void retire(struct channel *channel)
{
    struct http2 *http2 = http2_of(channel);
    http2->state = DRAINING;
    tell_pool(http2);
    wake(http2);
}

/* ---- The end of a channel ---- */

static void close_with(struct http2 *http2, const struct dial_failure *failure)
{
    assert(http2->exchange_count == 0);
    nghttp2_session_del(http2->session);
    timer_stop(&http2->timer);
    defer_cancel(&http2->service);
    http2->channel.events->closed(&http2->channel, failure);
}

static void close_channel(struct channel *channel)
{
    close_with(http2_of(channel), NULL);
}

/* The close or the reset that follows a GOAWAY says less than its error does. */
static const char *best_cause(const struct http2 *http2, const char *cause)
{
    return *http2->complaint ? http2->complaint : cause;
}

static void turn_away(struct http2 *http2, struct exchange *exchange, const char *cause)
{
    http2->channel.events->turned_away(&http2->channel, exchange, best_cause(http2, cause));
}

static void turn_away_queued(struct http2 *http2, const char *cause)
{
    while (!TAILQ_EMPTY(&http2->queued))
        turn_away(http2, TAILQ_FIRST(&http2->queued), cause);
}

/* Tells the pool if the API has ended a connection that it last heard from while it was idle. */
static bool report_if_stale(struct http2 *http2)
{
    struct channel *channel = &http2->channel;
    span_ms idle_ms = channel->idle_since ? loop_now() - channel->idle_since : http2->was_idle_ms;
    bool stale = http2->state == OPEN && channel->has_served && idle_ms >= 0;
    if (stale)
        channel->events->stale(channel, idle_ms);
    return stale;
}

/* Ends its exchanges, or gives back those of which nothing was written, and closes it. */
static void lose(struct http2 *http2, enum fault_code code, const char *cause)
{
    if (http2->state == GREETING) {
        close_with(http2, &(struct dial_failure){code, cause});
        return;
    }
    SCOPED(buffer_release) struct buffer detail = {0};
    buffer_format(&detail, "The connection was lost before the answer was whole: %s.",
                  best_cause(http2, cause));
    struct upstream_failure failure = {code, true, detail.data, report_if_stale(http2)};
    retire(&http2->channel);
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&http2->streams));) {
        if (exchange->whole)
            exchange_succeed(exchange);
        else if (http2->channel.wire->output.total_sent <= exchange->stream.wire_mark &&
                 !exchange->head.status)
            turn_away(http2, exchange, cause);
        else
            exchange_fail(exchange, failure);
    }
    turn_away_queued(http2, cause);
    close_with(http2, NULL);
}

static void lose_to_nonsense(struct http2 *http2)
{
    http2->was_idle_ms = -1;
    lose(http2, FAULT_BAD_RESPONSE, "what the API sent is not valid HTTP/2");
}

static void lose_wire(struct http2 *http2)
{
    SCOPED(buffer_release) struct buffer text = {0};
    struct dial_failure failure = dial_failure_of(http2->channel.wire, &text);
    if (!http2->greeted && !nghttp2_session_want_read(http2->session))
        lose_to_nonsense(http2); /* as from a server that speaks only HTTP/1.1 */
    else if (http2->state == GREETING)
        close_with(http2, &failure);
    else
        lose(http2, FAULT_UPSTREAM_CLOSED, failure.cause);
}

/* ---- Finding a connection that has gone silent ---- */

static void check_silence(struct timer *timer);

static void watch_silence(struct http2 *http2)
{
    if (!timer_is_running(&http2->timer) && (http2->exchange_count || http2->pinged_at))
        timer_start(&http2->timer, SECOND_MS, check_silence);
}

static void ping(struct http2 *http2)
{
    if (http2->pinged_at)
        return;
    if (nghttp2_submit_ping(http2->session, NGHTTP2_FLAG_NONE, NULL) != 0)
        memory_exhausted();
    http2->pinged_at = loop_now();
    wake(http2);
    watch_silence(http2);
}

static span_ms silence(const struct http2 *http2)
{
    return loop_now() - GREATER(http2->heard_at, http2->busy_since);
}

static void check_silence(struct timer *timer)
{
    struct http2 *http2 = OWNER_OF(timer, struct http2, timer);
    if (http2->pinged_at && loop_now() - http2->pinged_at >= PING_TIMEOUT_MS) {
        http2->channel.has_served = false; /* silence says nothing of how long the API keeps a connection */
        lose(http2, FAULT_UPSTREAM_CLOSED, "it went silent and did not answer a PING");
        return;
    }
    if (http2->exchange_count && silence(http2) >= PING_AFTER_MS)
        ping(http2);
    watch_silence(http2);
}

static void note_heard(struct http2 *http2)
{
    http2->heard_at = loop_now();
    if (!http2->pinged_at)
        return;
    http2->pinged_at = 0;
    tell_pool(http2);
}

/* ---- Requests ---- */

static void drop(struct exchange *exchange)
{
    struct http2 *http2 = http2_of(exchange->channel);
    int32_t id = exchange->stream.id;
    TAILQ_REMOVE(id ? &http2->streams : &http2->queued, exchange, link);
    body_reader_free(exchange->stream.reader);
    if (id > 0) {
        nghttp2_session_set_stream_user_data(http2->session, id, NULL);
        if (nghttp2_submit_rst_stream(http2->session, NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL) != 0)
            memory_exhausted();
        if (http2->state == OPEN && silence(http2) >= SUSPECT_AFTER_MS)
            ping(http2);
    }
    if (--http2->exchange_count == 0)
        http2->channel.idle_since = loop_now();
    wake(http2);
    tell_pool(http2);
}

static size_t wanted_window(const struct exchange *exchange)
{
    int64_t received = exchange->stream.received;
    int64_t expected = exchange->head.length > 0 ? exchange->head.length : 4 * received;
    return LESSER(WIDEST_WINDOW_BYTES, (size_t)GREATER(expected, 4 * (int64_t)SHORT_ANSWER_BYTES));
}

/* Returns whether the API is given leave to send more. */
static bool move_window(struct http2 *http2, struct exchange *exchange)
{
    int32_t id = exchange->stream.id;
    size_t open = (size_t)GREATER(nghttp2_session_get_stream_local_window_size(http2->session, id), 0);
    charge_set(&exchange->charge, 0);
    size_t window = budget_piece(exchange->charge.account, wanted_window(exchange));
    bool is_enough = open > window / 2 || (exchange->head.length > 0 &&
                                           (int64_t)open > exchange->head.length - exchange->stream.received);
    bool moves = !exchange->paused && !is_enough;
    if (moves &&
        nghttp2_submit_window_update(http2->session, NGHTTP2_FLAG_NONE, id, (int32_t)(window - open)))
        memory_exhausted();
    charge_set(&exchange->charge, moves ? window : open);
    return moves;
}

static void resume(struct exchange *exchange)
{
    struct http2 *http2 = http2_of(exchange->channel);
    if (exchange->stream.id > 0 && exchange->stream.received && move_window(http2, exchange))
        wake(http2);
}

/* One that has long been quiet must first answer a PING. */
static enum room room(struct channel *channel)
{
    struct http2 *http2 = http2_of(channel);
    if (http2->state == GREETING)
        return ROOM_SOON;
    if (!origin_may_speak_http2(channel->origin)) /* as another channel has been told */
        retire(channel);
    if (http2->state == DRAINING || http2->exchange_count >= channel->capacity ||
        (http2->exchange_count && !origin_may_multiplex(channel->origin)))
        return ROOM_NONE;
    if (loop_now() - http2->heard_at >= DOUBTFUL_AFTER_MS)
        ping(http2);
    if (!http2->pinged_at)
        return ROOM_NOW;
    return loop_now() - http2->pinged_at < PING_GRACE_MS ? ROOM_SOON : ROOM_NONE;
}

static void carry(struct channel *channel, struct exchange *exchange)
{
    static const struct carrier carrier = {drop, resume};
    struct http2 *http2 = http2_of(channel);
    exchange->carrier = &carrier;
    exchange->stream = (struct http2_stream){0};
    TAILQ_INSERT_TAIL(&http2->queued, exchange, link);
    if (http2->exchange_count++ == 0) {
        http2->busy_since = loop_now();
        http2->was_idle_ms = loop_now() - channel->idle_since;
        channel->idle_since = 0;
        if (http2->was_idle_ms && exchange_needs_last_look(exchange))
            wire_look_again(channel->wire);
        watch_silence(http2);
    }
    wake(http2);
}

static void on_body_ready(void *owner)
{
    struct exchange *exchange = owner;
    struct http2 *http2 = http2_of(exchange->channel);
    nghttp2_session_resume_data(http2->session, exchange->stream.id);
    wake(http2);
}

static ssize_t on_body_wanted(nghttp2_session *session, int32_t id, uint8_t *into, size_t count,
                              uint32_t *flags, nghttp2_data_source *source, void *owner)
{
    (void)source;
    struct http2 *http2 = owner;
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, id);
    if (!exchange) /* its reset is on the way */
        return NGHTTP2_ERR_DEFERRED;
    if (outbox_length(&http2->channel.wire->output) >= UPLOAD_BATCH_BYTES) {
        http2->uploads_held = true;
        return NGHTTP2_ERR_PAUSE;
    }
    ssize_t length = body_read(exchange->stream.reader, (char *)into, count);
    if (length == BODY_READ_FAILED)
        exchange_fail_to_read_body(exchange);
    if (length < 0 || !exchange_report_progress(exchange))
        return NGHTTP2_ERR_DEFERRED;
    exchange->stream.upload_mark = wire_mark(http2->channel.wire) + (uint64_t)length;
    exchange->stream.unsent -= length;
    if (exchange->stream.unsent == 0)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return length;
}

/* A key or an id never comes again, so in the HPACK table it would only push out the fields that do. */
static bool is_uuid(struct slice value)
{
    return value.length == UUID_LENGTH && value.data[8] == '-' && value.data[13] == '-';
}

static bool is_traceparent(struct slice value)
{
    return value.length == TRACEPARENT_LENGTH && value.data[TRACE_ID_AT - 1] == '-' &&
           value.data[SPAN_ID_AT - 1] == '-';
}

/* nghttp2 copies the field, and puts its name in lower case. */
static nghttp2_nv field(struct slice name, struct slice value)
{
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data, name.length, value.length,
                        is_uuid(value) || is_traceparent(value) ? NGHTTP2_NV_FLAG_NO_INDEX
                                                                : NGHTTP2_NV_FLAG_NONE};
}

/* `fields` has room for the request's and our own. Returns the stream's id, or an error. */
static int32_t submit_fields(struct http2 *http2, struct exchange *exchange, nghttp2_nv *fields)
{
    static const nghttp2_data_provider provider = {.read_callback = on_body_wanted};
    const struct upstream_request *request = &exchange->request;
    nghttp2_nv *next = fields;
    *next++ = field(SLICE(":method"), request->method);
    *next++ = field(SLICE(":scheme"), request->origin->secure ? SLICE("https") : SLICE("http"));
    *next++ = field(SLICE(":authority"), request->origin->authority);
    *next++ = field(SLICE(":path"), request->target);
    HEADERS_FOREACH (header, &request->headers)
        *next++ = field(header->name, slice_trim(header->value));
    SCOPED(buffer_release) struct buffer length = {0};
    if (exchange->stream.unsent || request->declares_length) {
        buffer_append_number(&length, (uint64_t)exchange->stream.unsent, 10);
        *next++ = field(SLICE("content-length"), buffer_slice(&length));
    }
    return nghttp2_submit_request(http2->session, NULL, fields, (size_t)(next - fields),
                                  exchange->stream.unsent ? &provider : NULL, exchange);
}

static void submit(struct http2 *http2, struct exchange *exchange)
{
    exchange->stream.wire_mark = wire_mark(http2->channel.wire);
    exchange->stream.unsent = body_length(exchange->request.body);
    if (exchange->stream.unsent)
        exchange->stream.reader = body_reader_new(exchange->request.body, on_body_ready, exchange);

    nghttp2_nv usual[USUAL_REQUEST_FIELDS];
    size_t count = exchange->request.headers.count + OWN_FIELD_COUNT;
    nghttp2_nv *unusual = count > COUNT_OF(usual) ? memory_new(count * sizeof *unusual) : NULL;
    int32_t id = submit_fields(http2, exchange, unusual ? unusual : usual);
    free(unusual);
    if (id < 0) /* the only other cause is a want of ids, and no connection lives to use a billion */
        memory_exhausted();
    exchange->stream.id = id;
    TAILQ_REMOVE(&http2->queued, exchange, link);
    TAILQ_INSERT_TAIL(&http2->streams, exchange, link);
}

/* Reports progress for those whose bodies are in the output. */
static void report_uploads(struct http2 *http2)
{
    /* An exchange that an event ends keeps its memory, and its link, to the end of the turn. */
    struct exchange *exchange;
    TAILQ_FOREACH (exchange, &http2->streams, link)
        if (!exchange->over && exchange->stream.upload_mark > http2->channel.wire->output.total_sent)
            exchange_report_progress(exchange);
}

/* ---- Answers ---- */

/* NULL for a trailer too, which is dropped. */
static struct exchange *exchange_awaiting_head(nghttp2_session *session, const nghttp2_frame *frame)
{
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    return exchange && !exchange->answered ? exchange : NULL;
}

static const char *take_field(struct exchange *exchange, struct slice name, struct slice value, bool is_valid)
{
    struct answer_head *head = &exchange->head;
    exchange->stream.head_bytes += name.length + value.length + sizeof ": \r\n" - 1;
    if (exchange->stream.head_bytes > exchange->request.head_bytes)
        return LARGE_ANSWER_HEAD;
    if (slice_equals(name, SLICE(":status")))
        return answer_take_status(head, value);
    if (head->status < 200)
        return NULL;
    if (!is_valid)
        return answer_drop_field(head, name, exchange->arena);
    headers_reserve(&head->headers, exchange->arena, head->headers.items ? 1 : USUAL_ANSWER_FIELDS);
    headers_add_copy(&head->headers, exchange->arena, name, slice_trim(value));
    return NULL;
}

static int on_any_field(nghttp2_session *session, const nghttp2_frame *frame, struct slice name,
                        struct slice value, bool is_valid)
{
    struct exchange *exchange = exchange_awaiting_head(session, frame);
    if (exchange && !exchange_check(exchange, take_field(exchange, name, value, is_valid)))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    return 0;
}

static int on_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags, void *owner)
{
    (void)flags, (void)owner;
    return on_any_field(session, frame, (struct slice){(const char *)name, name_length},
                        (struct slice){(const char *)value, value_length}, true);
}

static int on_invalid_field(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                            size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                            void *owner)
{
    (void)flags, (void)owner;
    return on_any_field(session, frame, (struct slice){(const char *)name, name_length},
                        (struct slice){(const char *)value, value_length}, false);
}

/* A body is whole only at the end of its stream, but a caller who has the declared length would take it for
 * whole. So the last byte waits. */
static struct slice hold_last_byte(struct exchange *exchange, struct slice bytes)
{
    if (!bytes.length || exchange->stream.received != exchange->head.length)
        return bytes;
    exchange->stream.holds_last_byte = true;
    exchange->stream.last_byte = bytes.data[bytes.length - 1];
    return slice_take(bytes, bytes.length - 1);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t id, const uint8_t *data, size_t length,
                   void *owner)
{
    (void)owner;
    /* The connection's window is given back at once, so that a slow caller holds up only its own stream. */
    nghttp2_session_consume_connection(session, length);
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, id);
    if (!exchange)
        return 0;
    struct slice bytes = {(const char *)data, length};
    exchange->stream.received += (int64_t)length;
    if (!(flags & NGHTTP2_FLAG_END_STREAM))
        bytes = hold_last_byte(exchange, bytes);
    exchange_report_data(exchange, bytes);
    return 0;
}

static void end_answer(struct exchange *exchange)
{
    struct http2_stream *stream = &exchange->stream;
    if (stream->holds_last_byte && !exchange_report_data(exchange, (struct slice){&stream->last_byte, 1}))
        return;
    exchange->whole = true;
    /* An API that has accepted an upload early may still want the rest. One that has refused it does not. */
    if (stream->unsent && !status_is_success(exchange->head.status))
        exchange_succeed(exchange);
}

static bool take_head(struct exchange *exchange)
{
    exchange->channel->has_served = true;
    return exchange_check(exchange,
                          answer_finish(&exchange->head, exchange->request.method, exchange->arena)) &&
           exchange_report_head(exchange);
}

static void on_stream_frame(struct exchange *exchange, const nghttp2_frame *frame)
{
    if (frame->hd.type == NGHTTP2_RST_STREAM) {
        exchange->stream.reset_by_api = true;
        return;
    }
    bool is_head = frame->hd.type == NGHTTP2_HEADERS;
    bool is_final_head = is_head && !exchange->answered && exchange->head.status >= 200;
    if (frame->hd.type != NGHTTP2_DATA &&
        !(is_final_head ? take_head(exchange) : exchange_report_progress(exchange)))
        return;
    bool may_end = is_head || frame->hd.type == NGHTTP2_DATA;
    if (may_end && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) && exchange->answered)
        end_answer(exchange);
    else if (frame->hd.type == NGHTTP2_DATA &&
             (frame->data.padlen || exchange->stream.received >= (int64_t)SHORT_ANSWER_BYTES))
        move_window(http2_of(exchange->channel), exchange);
}

static void take_no_more(struct http2 *http2, uint32_t error)
{
    if (error == NGHTTP2_HTTP_1_1_REQUIRED)
        origin_refuses_http2(http2->channel.origin);
    http2->turns_away = true;
    if (http2->state == OPEN)
        retire(&http2->channel);
}

static void on_goaway(struct http2 *http2, const nghttp2_goaway *goaway)
{
    report_if_stale(http2);
    /* The streams that it keeps may be slow to answer, and those that it turns away cannot wait to see. */
    if (goaway->last_stream_id > 0 &&
        (uint32_t)goaway->last_stream_id < nghttp2_session_get_next_stream_id(http2->session))
        http2->channel.has_served = true;
    if (goaway->error_code != NGHTTP2_NO_ERROR) {
        snprintf(http2->complaint, sizeof http2->complaint, "it sent GOAWAY with %s",
                 nghttp2_http2_strerror(goaway->error_code));
        if (!TAILQ_EMPTY(&http2->streams))
            origin_ended_for_error(http2->channel.origin);
    }
    take_no_more(http2, goaway->error_code);
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *owner)
{
    struct http2 *http2 = owner;
    struct exchange *exchange = NULL;
    if (frame->hd.type == NGHTTP2_GOAWAY) {
        on_goaway(http2, &frame->goaway);
    } else if (frame->hd.type == NGHTTP2_SETTINGS && !(frame->hd.flags & NGHTTP2_FLAG_ACK)) {
        http2->greeted = true;
        http2->channel.capacity =
            nghttp2_session_get_remote_settings(session, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
        tell_pool(http2);
    } else if (frame->hd.stream_id &&
               (exchange = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id))) {
        on_stream_frame(exchange, frame);
    }
    http2->was_idle_ms = -1;
    return 0;
}

/* nghttp2 also closes as refused the streams above a GOAWAY's last id (RFC 9113, 8.7). */
static void fail_stream(struct http2 *http2, struct exchange *exchange, uint32_t error)
{
    if (error == NGHTTP2_REFUSED_STREAM || error == NGHTTP2_HTTP_1_1_REQUIRED)
        take_no_more(http2, error);
    if (error == NGHTTP2_REFUSED_STREAM && !exchange->head.status) {
        turn_away(http2, exchange, "it refused the HTTP/2 stream");
    } else if (exchange->stream.reset_by_api || error == NGHTTP2_REFUSED_STREAM) {
        SCOPED(buffer_release) struct buffer detail = {0};
        buffer_format(&detail, "The API reset the request's HTTP/2 stream with %s%s%s.",
                      nghttp2_http2_strerror(error), *http2->complaint ? ", after " : "", http2->complaint);
        exchange_fail(exchange, (struct upstream_failure){FAULT_UPSTREAM_CLOSED, true, detail.data});
    } else {
        exchange_check(exchange, "The answer is not valid HTTP/2, or not as long as its Content-Length.");
    }
}

static int on_stream_closed(nghttp2_session *session, int32_t id, uint32_t error, void *owner)
{
    struct exchange *exchange = nghttp2_session_get_stream_user_data(session, id);
    if (!exchange)
        return 0;
    exchange->stream.id = STREAM_CLOSED;
    if (exchange->whole)
        exchange_succeed(exchange);
    else
        fail_stream(owner, exchange, error);
    return 0;
}

/* ---- Between nghttp2 and the wire. Functions that return a bool say whether the channel is still there.
 * ---- */

/* Frames are gathered into whole TLS records. Returns 0, or nghttp2's error. */
static ssize_t write_frames(struct http2 *http2)
{
    char record[RECORD_BYTES];
    size_t length = 0;
    const uint8_t *frames;
    ssize_t count;
    while ((count = nghttp2_session_mem_send(http2->session, &frames)) > 0) {
        struct slice rest = {(const char *)frames, (size_t)count};
        while (rest.length) {
            struct slice piece = slice_take(rest, sizeof record - length);
            rest = slice_skip(rest, piece.length);
            memcpy(record + length, piece.data, piece.length);
            length = (length + piece.length) % sizeof record;
            if (length == 0)
                wire_write(http2->channel.wire, (struct slice){record, sizeof record});
        }
    }
    wire_write(http2->channel.wire, (struct slice){record, length});
    return count;
}

static bool receive(struct http2 *http2)
{
    struct wire *wire = http2->channel.wire;
    for (size_t total = 0; total < READ_BYTES_PER_TURN && wire_is_readable(wire);) {
        struct slice bytes;
        if (wire_read(wire, &bytes) == WIRE_FAILED) {
            /* nghttp2 reports a malformed answer only as it writes the stream's reset. */
            write_frames(http2);
            lose_wire(http2);
            return false;
        }
        if (bytes.length == 0)
            break;
        note_heard(http2);
        if (nghttp2_session_mem_recv(http2->session, (const uint8_t *)bytes.data, bytes.length) < 0) {
            lose_to_nonsense(http2);
            return false;
        }
        total += bytes.length;
    }
    return true;
}

static bool open_for_streams(struct http2 *http2)
{
    if (http2->turns_away || http2->channel.capacity == 0) {
        bool has_other_way = !origin_may_speak_http2(http2->channel.origin);
        struct dial_failure failure = {FAULT_CONNECT_FAILED, "the API takes no request on a new connection",
                                       true};
        close_with(http2, has_other_way ? NULL : &failure);
        return false;
    }
    timer_stop(&http2->timer);
    http2->state = OPEN;
    http2->channel.idle_since = loop_now();
    tell_pool(http2);
    return true;
}

static void say_goodbye(struct http2 *http2)
{
    nghttp2_session_terminate_session(http2->session, NGHTTP2_NO_ERROR);
    write_frames(http2);
    wire_flush(http2->channel.wire);
    close_with(http2, NULL);
}

/* The API may have answered before it closed, so what it sent is read first. */
static void after_failed_write(struct http2 *http2)
{
    wire_look_again(http2->channel.wire);
    if (!receive(http2))
        return;
    if (wire_is_readable(http2->channel.wire))
        wake(http2);
    else
        lose_wire(http2);
}

static void transmit(struct http2 *http2)
{
    struct wire *wire = http2->channel.wire;
    http2->uploads_held = false;
    bool sound = write_frames(http2) == 0;
    enum wire_result result = wire_flush(wire);
    if (http2->state == DRAINING && http2->exchange_count == 0)
        say_goodbye(http2);
    else if (!sound || !nghttp2_session_want_read(http2->session) ||
             outbox_length(&wire->output) > LARGEST_BACKLOG_BYTES)
        lose_to_nonsense(http2);
    else if (result == WIRE_FAILED)
        after_failed_write(http2);
    else if (wire_is_readable(wire) || (result == WIRE_DONE && http2->uploads_held))
        wake(http2);
}

static void serve(struct deferred *deferred)
{
    struct http2 *http2 = OWNER_OF(deferred, struct http2, service);
    if (!receive(http2) || (http2->state == GREETING && http2->greeted && !open_for_streams(http2)))
        return;
    if (http2->state == DRAINING)
        turn_away_queued(http2, "its connection was ending");
    for (struct exchange *exchange; (exchange = TAILQ_FIRST(&http2->queued));)
        if (exchange_report_sending(exchange))
            submit(http2, exchange);
    transmit(http2);
}

static void on_wire_ready(void *owner)
{
    struct http2 *http2 = owner;
    const struct wire *wire = http2->channel.wire;
    if (!wire->socket.full && outbox_length(&wire->output)) { /* the API is taking what we send */
        note_heard(http2);
        report_uploads(http2);
    }
    if (receive(http2))
        wake(http2);
}

/* ---- The start of a channel ---- */

static const nghttp2_session_callbacks *callbacks(void)
{
    static nghttp2_session_callbacks *made;
    if (made)
        return made;
    if (nghttp2_session_callbacks_new(&made) != 0)
        memory_exhausted();
    nghttp2_session_callbacks_set_on_header_callback(made, on_field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(made, on_invalid_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(made, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(made, on_stream_closed);
    return made;
}

static nghttp2_session *session_new(struct http2 *http2)
{
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
    };
    nghttp2_option *options;
    if (nghttp2_option_new(&options) != 0)
        memory_exhausted();
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, LARGEST_REQUEST_HEAD_BYTES);
    /* Real APIs send values with a space at an end, and we trim them as in HTTP/1.1. */
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_session *session;
    if (nghttp2_session_client_new2(&session, callbacks(), http2, options) != 0 ||
        nghttp2_submit_settings(session, NGHTTP2_FLAG_NONE, settings, COUNT_OF(settings)) != 0 ||
        nghttp2_session_set_local_window_size(session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW_BYTES) != 0)
        memory_exhausted();
    nghttp2_option_del(options);
    return session;
}

static void on_greeting_overdue(struct timer *timer)
{
    close_with(OWNER_OF(timer, struct http2, timer), &DIAL_TIMEOUT);
}

static void open_channel(struct channel *channel, span_ms timeout_ms)
{
    struct http2 *http2 = http2_of(channel);
    channel->wire->ready = on_wire_ready;
    channel->wire->owner = http2;
    http2->session = session_new(http2);
    TAILQ_INIT(&http2->queued);
    TAILQ_INIT(&http2->streams);
    timer_start(&http2->timer, timeout_ms, on_greeting_overdue);
    tell_pool(http2);
    wake(http2);
}

const struct protocol http2_protocol = {sizeof(struct http2), open_channel, room, carry, retire,
                                        close_channel};
