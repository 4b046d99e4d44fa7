/* Each origin's pool: its channels, its dials, and the exchanges that wait for either. */
#include <stdlib.h>

#include "policy/pool/idle.h"
#include "policy/share/conduct.h"
#include "policy/value/map.h"
#include "policy/value/memory.h"
#include "proxy/http/client/channel.h"
#include "proxy/io/descriptors.h"
#include "proxy/net/transfers.h"

/* With the time for which a DNS answer is kept, this stays under five minutes. */
#define CHANNEL_LIFETIME_MS (4 * MINUTE_MS)
/* Waits that end with time alone are looked at this often. */
#define REVIEW_EVERY_MS 250

enum {
    MOST_DIALS = 64,
    CHANNELS_WORTH_KEEPING = 4096, /* of all pools; past that, each dial displaces an idle one */
    SEARCHED_FOR_IDLE = 64,        /* channels, each time that a dial needs the room of one */
    /* Only an API that serves others and turns this one exchange away gets this far. */
    MOST_MOVES = 100
};

struct pool {
    struct origin origin;
    struct map_entry by_key;
    size_t references;
    struct deferred burial;

    LIST_HEAD(, channel) channels;
    TAILQ_HEAD(, channel) available; /* the most recently used first, so that the rest grow old and go */
    size_t capacity;                 /* what the latest channel could take at once; 0 if that is not known */
    struct idle_habit idle_habit;

    LIST_HEAD(, pending_dial) dials;
    size_t dial_count;
    struct pending_dial *looking_up;
    mono_ms no_dial_until;
    uint64_t served_at_pardon;

    struct portion descriptors; /* one for each channel and each dial */
    bool lacks_descriptor;
    uint64_t served_when_seen;
    mono_ms seen_serving_at;

    struct exchanges waiting; /* in the order in which they were started */
    size_t waiting_count;
    struct deferred review;
    struct timer next_review;
};

struct pending_dial {
    LIST_ENTRY(pending_dial) link;
    struct pool *pool;
    struct dial *dial;
    span_ms timeout_ms;
};

static struct map pools;
static TAILQ_HEAD(, channel) all_channels = TAILQ_HEAD_INITIALIZER(all_channels);
static struct commons descriptors;
static struct pool_statistics statistics;
static bool is_open;

static struct pool *pool_of(struct origin *origin)
{
    return OWNER_OF(origin, struct pool, origin);
}

static void review(struct deferred *deferred);

static void review_soon(struct pool *pool)
{
    if (pool->waiting_count)
        defer(&pool->review, review);
}

/* ---- Exchanges that wait ---- */

static void stop_waiting(struct exchange *exchange)
{
    struct pool *pool = pool_of(exchange->request.origin);
    timer_stop(&exchange->patience);
    TAILQ_REMOVE(&pool->waiting, exchange, link);
    pool->waiting_count--;
}

static void fail_unreached(struct exchange *exchange, struct dial_failure failure)
{
    SCOPED(buffer_release) struct buffer detail = {0};
    exchange_fail(exchange, origin_unreached(exchange->request.origin, failure, &detail));
}

static void on_patience_over(struct timer *timer)
{
    struct exchange *exchange = OWNER_OF(timer, struct exchange, patience);
    const struct pool *pool = pool_of(exchange->request.origin);
    bool was_kept_from_dialling = pool->lacks_descriptor && pool->dial_count == 0;
    fail_unreached(exchange, was_kept_from_dialling ? (struct dial_failure){FAULT_OVERLOADED} : DIAL_TIMEOUT);
}

static void start_waiting(struct pool *pool, struct exchange *exchange)
{
    static const struct carrier queue = {stop_waiting};
    struct exchange *later = exchange->moves ? TAILQ_FIRST(&pool->waiting) : NULL;
    while (later && later->serial < exchange->serial)
        later = TAILQ_NEXT(later, link);
    if (later)
        TAILQ_INSERT_BEFORE(later, exchange, link);
    else
        TAILQ_INSERT_TAIL(&pool->waiting, exchange, link);
    pool->waiting_count++;
    exchange->carrier = &queue;
    exchange->patience = (struct timer){0};
    timer_start(&exchange->patience, exchange->request.connect_timeout_ms, on_patience_over);
    review_soon(pool);
}

/* ---- Choosing a channel ---- */

static enum room room_of(struct pool *pool, struct channel *channel)
{
    enum idle_verdict verdict =
        channel->idle_since
            ? idle_judge(&pool->idle_habit, channel->announced_idle_ms, loop_now() - channel->idle_since)
            : IDLE_USABLE;
    if (verdict == IDLE_EXPIRED)
        channel->protocol->retire(channel);
    return verdict == IDLE_USABLE ? channel->protocol->room(channel) : ROOM_NONE;
}

/* If there is none, `coming` has grown by the number that are worth waiting for. */
static struct channel *channel_with_room(struct pool *pool, size_t *coming)
{
    for (struct channel *channel = TAILQ_FIRST(&pool->available), *next; channel; channel = next) {
        next = TAILQ_NEXT(channel, available_link);
        enum room room = room_of(pool, channel);
        if (room == ROOM_NOW)
            return channel;
        *coming += room == ROOM_SOON;
    }
    return NULL;
}

static void give(struct channel *channel, struct exchange *exchange)
{
    exchange->channel = channel;
    channel->protocol->carry(channel, exchange);
}

/* Gives what room there is to those who wait. Returns how many channels are worth waiting for after that. */
static size_t serve_waiting(struct pool *pool)
{
    size_t coming = 0;
    for (struct channel *channel; pool->waiting_count && (channel = channel_with_room(pool, &coming));) {
        struct exchange *exchange = TAILQ_FIRST(&pool->waiting);
        exchange_detach(exchange);
        give(channel, exchange);
        coming = 0;
    }
    return coming;
}

/* How many exchanges a new channel is expected to take at once; 0 until a handshake has told. */
static size_t expected_capacity(const struct pool *pool)
{
    return origin_may_multiplex(&pool->origin) ? pool->capacity : 1;
}

struct exchange *exchange_start(const struct upstream_request *request, struct arena *arena,
                                const struct upstream_events *events, void *owner)
{
    struct exchange *exchange = exchange_new(request, arena, events, owner);
    struct pool *pool = pool_of(request->origin);
    struct channel *channel = pool->waiting_count ? NULL : channel_with_room(pool, &(size_t){0});
    if (channel)
        give(channel, exchange);
    else
        start_waiting(pool, exchange);
    return exchange;
}

/* ---- Dials that fail ---- */

static bool has_working_http2(const struct pool *pool)
{
    struct channel *channel;
    TAILQ_FOREACH (channel, &pool->available, available_link)
        if (channel->protocol == &http2_protocol && channel->has_served && !channel->idle_since)
            return true;
    return false;
}

/* A server that is reloading closes connections that it has only just accepted. That is let pass once each
 * time that it has served somebody. */
static bool pardon(struct pool *pool)
{
    bool has_served = pool->origin.served != pool->served_at_pardon;
    pool->served_at_pardon = pool->origin.served;
    return has_served;
}

static void note_failed_dial(struct pool *pool, struct dial_failure failure)
{
    review_soon(pool);
    /* Each exchange has its own time. */
    if (failure.code == FAULT_CONNECT_TIMEOUT || (failure.was_cut && pardon(pool)))
        return;
    if (has_working_http2(pool)) {
        pool->no_dial_until = loop_now() + REVIEW_EVERY_MS;
        return;
    }
    /* The last dial fails all who wait, and any other those whom only it would have served. Whoever is
     * started by one of their events joins the back of the queue, and gets a dial of its own. */
    size_t coming = serve_waiting(pool) + pool->dial_count;
    size_t capacity = expected_capacity(pool);
    size_t count = pool->waiting_count - LESSER(coming * capacity, pool->waiting_count);
    if (coming)
        count = LESSER(count, capacity);
    else
        pool->capacity = 0;
    for (; count && pool->waiting_count; count--)
        fail_unreached(TAILQ_FIRST(&pool->waiting), failure);
}

/* ---- What channels tell ---- */

static void on_unavailable(struct channel *channel)
{
    struct pool *pool = pool_of(channel->origin);
    if (channel->is_available)
        TAILQ_REMOVE(&pool->available, channel, available_link);
    channel->is_available = false;
    review_soon(pool);
}

static void on_available(struct channel *channel)
{
    struct pool *pool = pool_of(channel->origin);
    if (!channel->is_available)
        TAILQ_INSERT_HEAD(&pool->available, channel, available_link);
    channel->is_available = true;
    if (channel->capacity)
        pool->capacity = channel->capacity;
    review_soon(pool);
}

/* Once may be chance. After that, a new connection that serves nobody shows a server that is failing. */
static bool may_move(const struct channel *channel, const struct exchange *exchange)
{
    bool serves = channel->has_served || channel->origin->served != exchange->served_at_move;
    return exchange->moves == 0 || (serves && exchange->moves < MOST_MOVES);
}

static void on_turned_away(struct channel *channel, struct exchange *exchange, const char *cause)
{
    if (!may_move(channel, exchange)) {
        SCOPED(buffer_release) struct buffer detail = {0};
        buffer_format(&detail, "The API turned the request away unread, on %d connections in a row: %s.",
                      exchange->moves + 1, cause);
        exchange_fail(exchange, (struct upstream_failure){FAULT_UPSTREAM_CLOSED, false, detail.data});
        return;
    }
    exchange_detach(exchange);
    exchange->moves++;
    exchange->served_at_move = channel->origin->served;
    if (exchange_report_unsent(exchange))
        start_waiting(pool_of(channel->origin), exchange);
}

static void on_stale(struct channel *stale, span_ms idle_ms)
{
    struct pool *pool = pool_of(stale->origin);
    if (stale->has_served)
        idle_note_close(&pool->idle_habit, idle_ms);
    for (struct channel *channel = TAILQ_FIRST(&pool->available), *next; channel; channel = next) {
        next = TAILQ_NEXT(channel, available_link);
        if (channel != stale && channel->idle_since && loop_now() - channel->idle_since >= idle_ms)
            channel->protocol->retire(channel);
    }
}

static int64_t *open_count(const struct protocol *protocol)
{
    return protocol == &http2_protocol ? &statistics.http2_open : &statistics.http1_open;
}

static void on_closed(struct channel *channel, const struct dial_failure *failure)
{
    struct pool *pool = pool_of(channel->origin);
    on_unavailable(channel);
    LIST_REMOVE(channel, link);
    TAILQ_REMOVE(&all_channels, channel, all_link);
    portion_give_back(&descriptors, &pool->descriptors, 1);
    --*open_count(channel->protocol);
    timer_stop(&channel->lifetime);
    wire_free(channel->wire);
    free(channel);
    if (failure)
        note_failed_dial(pool, *failure);
}

static void on_lifetime_over(struct timer *timer)
{
    struct channel *channel = OWNER_OF(timer, struct channel, lifetime);
    channel->protocol->retire(channel);
}

static void open_channel(struct pool *pool, const struct protocol *protocol, struct wire *wire,
                         span_ms timeout_ms)
{
    static const struct channel_events events = {on_available, on_unavailable, on_turned_away, on_stale,
                                                 on_closed};
    struct channel *channel = memory_new(protocol->size);
    *channel = (struct channel){.protocol = protocol,
                                .events = &events,
                                .origin = &pool->origin,
                                .wire = wire,
                                .announced_idle_ms = -1};
    LIST_INSERT_HEAD(&pool->channels, channel, link);
    TAILQ_INSERT_TAIL(&all_channels, channel, all_link);
    portion_take(&descriptors, &pool->descriptors, 1);
    ++*open_count(protocol);
    timer_start(&channel->lifetime, CHANNEL_LIFETIME_MS, on_lifetime_over);
    protocol->open(channel, timeout_ms);
}

/* ---- Dialling ---- */

static void forget_dial(struct pending_dial *pending)
{
    struct pool *pool = pending->pool;
    LIST_REMOVE(pending, link);
    pool->dial_count--;
    portion_give_back(&descriptors, &pool->descriptors, 1);
    if (pool->looking_up == pending)
        pool->looking_up = NULL;
}

static void free_dial(struct pending_dial *pending)
{
    dial_free(pending->dial);
    free(pending);
}

static void on_looked_up(void *owner)
{
    struct pending_dial *pending = owner;
    pending->pool->looking_up = NULL;
    review_soon(pending->pool);
}

static void on_dial_failed(void *owner, struct dial_failure failure)
{
    struct pending_dial *pending = owner;
    forget_dial(pending);
    note_failed_dial(pending->pool, failure);
    free_dial(pending);
}

static void on_connected(void *owner, struct wire *wire)
{
    struct pending_dial *pending = owner;
    const struct origin *origin = &pending->pool->origin;
    bool wants_http2 = origin->http == HTTP_2 && origin_may_speak_http2(origin);
    bool is_http2 = origin->secure ? slice_equals(wire_protocol(wire), SLICE("h2")) : wants_http2;
    if (wants_http2 && !is_http2) {
        wire_free(wire);
        on_dial_failed(
            pending,
            (struct dial_failure){FAULT_TLS_FAILED, "the API does not offer HTTP/2, which `http` asks for"});
        return;
    }
    if (is_http2 && wire->tls)
        SSL_set_options(wire->tls, SSL_OP_NO_RENEGOTIATION); /* RFC 9113, 9.2.1 */
    forget_dial(pending);
    open_channel(pending->pool, is_http2 ? &http2_protocol : &http1_protocol, wire, pending->timeout_ms);
    free_dial(pending);
}

/* A dial serves whoever waits when it is through. The first and the last of them stand for all. */
static span_ms dial_timeout(const struct pool *pool)
{
    span_ms first = TAILQ_FIRST(&pool->waiting)->request.connect_timeout_ms;
    span_ms last = TAILQ_LAST(&pool->waiting, exchanges)->request.connect_timeout_ms;
    return GREATER(first, last);
}

static void start_dial(struct pool *pool)
{
    static const struct dial_events events = {on_looked_up, on_connected, on_dial_failed};
    struct pending_dial *pending = pool->looking_up = NEW(struct pending_dial);
    *pending = (struct pending_dial){.pool = pool, .timeout_ms = dial_timeout(pool)};
    struct dial_request request = origin_dial_request(&pool->origin, pending->timeout_ms);
    pending->dial = dial_start(&request, &events, pending);
    LIST_INSERT_HEAD(&pool->dials, pending, link);
    pool->dial_count++;
    portion_take(&descriptors, &pool->descriptors, 1);
    statistics.dials++;
}

/* Until a handshake has told the protocol and its number of streams, one dial may be enough for all. */
static size_t channels_needed(const struct pool *pool)
{
    size_t capacity = expected_capacity(pool);
    return capacity ? (pool->waiting_count - 1) / capacity + 1 : 1;
}

/* Judged only when it dials, which costs the calls nothing. */
static enum repute repute_of(struct pool *pool)
{
    if (pool->origin.served != pool->served_when_seen)
        pool->seen_serving_at = loop_now();
    pool->served_when_seen = pool->origin.served;
    bool serves = pool->origin.served && loop_now() - pool->seen_serving_at < OVERDUE_MS;
    return serves ? REPUTE_SOUND : REPUTE_UNTRIED;
}

/* Each search goes on where the last one stopped. */
static bool close_an_idle_channel(span_ms least_idle_ms)
{
    for (int i = 0; i < SEARCHED_FOR_IDLE && !TAILQ_EMPTY(&all_channels); i++) {
        struct channel *channel = TAILQ_FIRST(&all_channels);
        TAILQ_REMOVE(&all_channels, channel, all_link);
        TAILQ_INSERT_TAIL(&all_channels, channel, all_link);
        if (channel->is_available && channel->idle_since &&
            loop_now() - channel->idle_since >= least_idle_ms) {
            channel->protocol->close(channel);
            return true;
        }
    }
    return false;
}

static bool has_too_many_channels(void)
{
    return statistics.http1_open + statistics.http2_open >= CHANNELS_WORTH_KEEPING ||
           own_account.memory > budget.limit / 4;
}

static bool find_descriptor(struct pool *pool)
{
    /* A channel that is only between two calls is left alone, except by a pool that has none: there may be
     * thousands of those in a second. */
    span_ms least_idle_ms = pool->descriptors.held ? OVERDUE_MS : 0;
    while (has_too_many_channels() && close_an_idle_channel(least_idle_ms))
        continue;
    descriptors.size = (int64_t)descriptors_allowed(DESCRIPTORS_FOR_APIS);
    portion_judge(&descriptors, &pool->descriptors, repute_of(pool));
    do
        pool->lacks_descriptor = !portion_room(&descriptors, &pool->descriptors);
    while (pool->lacks_descriptor && close_an_idle_channel(least_idle_ms));
    /* However many origins there are, each may try for one. */
    pool->lacks_descriptor &= pool->descriptors.held > 0;
    return !pool->lacks_descriptor;
}

static void on_review_time(struct timer *timer)
{
    review_soon(OWNER_OF(timer, struct pool, next_review));
}

static void review(struct deferred *deferred)
{
    struct pool *pool = OWNER_OF(deferred, struct pool, review);
    size_t coming = serve_waiting(pool);
    if (pool->waiting_count == 0)
        return;
    bool may_dial = !pool->looking_up && pool->dial_count < MOST_DIALS && loop_now() >= pool->no_dial_until;
    if (may_dial && coming + pool->dial_count < channels_needed(pool) && find_descriptor(pool))
        start_dial(pool);
    if (!timer_is_running(&pool->next_review))
        timer_start(&pool->next_review, REVIEW_EVERY_MS, on_review_time);
}

/* ---- The pools ---- */

static void empty(struct pool *pool)
{
    assert(pool->waiting_count == 0);
    for (struct channel *channel; (channel = LIST_FIRST(&pool->channels));)
        channel->protocol->close(channel);
    for (struct pending_dial *pending; (pending = LIST_FIRST(&pool->dials));) {
        forget_dial(pending);
        free_dial(pending);
    }
    defer_cancel(&pool->review);
    timer_stop(&pool->next_review);
}

static void destroy(struct pool *pool)
{
    defer_cancel(&pool->burial);
    empty(pool);
    map_remove(&pools, &pool->by_key);
    origin_release(&pool->origin);
    free(pool);
}

/* Not at once, because the last reference may go inside an event of one of its own channels. */
static void bury(struct deferred *burial)
{
    struct pool *pool = OWNER_OF(burial, struct pool, burial);
    if (pool->references == 0)
        destroy(pool);
}

struct origin *origin_get(const struct origin_settings *settings)
{
    struct pool *wanted = NEW(struct pool);
    origin_init(&wanted->origin, settings);
    struct pool *pool = MAP_FIND(&pools, wanted->origin.key, struct pool, by_key);
    if (pool) {
        origin_release(&wanted->origin);
        free(wanted);
    } else {
        pool = wanted;
        TAILQ_INIT(&pool->available);
        TAILQ_INIT(&pool->waiting);
        map_add(&pools, &pool->by_key, pool->origin.key);
    }
    pool->references++;
    return &pool->origin;
}

void origin_free(struct origin *origin)
{
    if (!origin || --pool_of(origin)->references > 0)
        return;
    if (is_open)
        defer(&pool_of(origin)->burial, bury);
    else
        destroy(pool_of(origin));
}

void upstream_open(void)
{
    transfers_open();
    is_open = true;
}

void upstream_close(void)
{
    MAP_FOREACH (pool, &pools, struct pool, by_key)
        (pool->references ? empty : destroy)(pool);
    is_open = false;
    lookups_close();
    transfers_close();
}

struct pool_statistics upstream_statistics(void)
{
    return statistics;
}
