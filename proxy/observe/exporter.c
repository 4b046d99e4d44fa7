#include "proxy/observe/exporter.h"

#include <stdlib.h>

#include "policy/delivery/asked_wait.h"
#include "policy/trace/otlp.h"
#include "policy/trace/traceparent.h"
#include "policy/value/memory.h"
#include "proxy/http/client/upstream.h"
#include "proxy/io/log.h"
#include "proxy/io/random.h"
#include "proxy/io/timer.h"

#define LARGEST_BATCH_BYTES (256 * KIB)
#define ANSWER_BYTES (16 * KIB) /* of its head, and of what is read of its body */

#define GATHERING_MS 200
#define TRY_MS (10 * SECOND_MS)
#define BATCH_LIFE_MS MINUTE_MS
#define CLOSING_MS (2 * SECOND_MS) /* less what the rest of the stop has taken, but no less than: */
#define LEAST_CLOSING_MS 750       /* with the default grace and a silent database, still under 30 s */

enum {
    MOST_BATCHES = 16
};

/* Spans on their way, from their first try until they are accepted or dropped. */
struct batch {
    LIST_ENTRY(batch) link;
    struct body *body;
    int64_t spans;
    mono_ms expires_at;
    int tries;
    struct timer timer; /* for the end of a try, or the start of the next */

    /* Of one try. It borrows nothing from the settings, which a reload may take away. */
    struct arena arena;
    struct upstream_request request;
    struct exchange *exchange;
    struct outcome outcome;
    struct buffer answer;
};

static struct {
    struct settings *settings; /* NULL unless they have `traces` */
    struct origin *origin;     /* keeps the pool's connection from one batch to the next */
    struct account *account;
    struct uuid instance;

    struct buffer gathered; /* the next batch, without its end */
    int64_t gathered_spans;
    struct timer gathering;

    LIST_HEAD(, batch) batches;
    size_t batch_count;
    mono_ms quiet_until; /* the collector has asked for a wait */
    bool is_closing;
    struct exporter_statistics statistics;
} exporter;

/* ---- Losses, which are logged at once and then once a minute ---- */

static struct {
    int64_t spans;
    struct buffer cause; /* of the latest */
    struct timer quiet;
} unlogged;

static void log_losses(struct timer *timer)
{
    if (!unlogged.spans)
        return;
    cJSON *fields = cJSON_CreateObject();
    json_add_integer(fields, "count", unlogged.spans);
    json_add_text(fields, "message", buffer_slice(&unlogged.cause));
    log_event(LOG_LEVEL_WARNING, "spans_dropped", fields);
    unlogged.spans = 0;
    timer_start(timer, MINUTE_MS, log_losses);
}

static void lose(int64_t spans, struct slice cause)
{
    exporter.statistics.dropped += (uint64_t)spans;
    spell_add(&exporter.statistics.losses, loop_now());
    unlogged.spans += spans;
    buffer_truncate(&unlogged.cause, 0);
    buffer_append(&unlogged.cause, cause);
    if (!timer_is_running(&unlogged.quiet))
        log_losses(&unlogged.quiet);
}

/* ---- One batch ---- */

static void send_batch(struct timer *timer);
static void send_gathered(void);

static struct origin *collector_origin(const struct traces_settings *traces)
{
    static const struct proxy_settings no_proxy;
    return origin_get(
        &(struct origin_settings){.url = &traces->url, .tls = &traces->tls, .proxy = &no_proxy});
}

static void end_try(struct batch *batch)
{
    timer_stop(&batch->timer);
    if (batch->exchange)
        exchange_cancel(batch->exchange);
    batch->exchange = NULL;
    origin_free(batch->request.origin);
    batch->request.origin = NULL;
    batch->outcome = (struct outcome){0};
    buffer_release(&batch->answer);
    arena_release_secret(&batch->arena);
}

static void end_batch(struct batch *batch, int64_t lost, struct slice cause)
{
    exporter.statistics.exported += (uint64_t)(batch->spans - lost);
    if (lost)
        lose(lost, cause);
    end_try(batch);
    LIST_REMOVE(batch, link);
    exporter.batch_count--;
    body_free(batch->body);
    free(batch);
    if (exporter.is_closing || (!exporter.batch_count && !timer_is_running(&exporter.gathering)))
        send_gathered();
    if (exporter.is_closing && !exporter.batch_count)
        loop_stop();
}

/* The collector's own words are left out, since they may quote the request's credentials. */
static struct slice describe_refusal(int status, struct arena *arena)
{
    const char *hint = "";
    if (status == 404 || status == 405)
        hint = " The path in traces.url usually ends in /v1/traces.";
    else if (status == 401 || status == 403)
        hint = " Check traces.headers.";
    else if (status == 415)
        hint = " It has to take OTLP/HTTP as JSON.";
    return arena_format(arena, "The collector answered %d.%s", status, hint);
}

static void repeat_or_drop(struct batch *batch, struct slice cause)
{
    span_ms wait_ms = otlp_repeat_wait(&batch->outcome, batch->tries, random_fraction());
    if (wait_ms > 0 && batch->outcome.names_wait)
        exporter.quiet_until = loop_now() + LESSER(batch->outcome.asked_wait_ms, BATCH_LIFE_MS);
    bool has_time = exporter.is_closing ? wait_ms == 0 : wait_ms < batch->expires_at - loop_now();
    if (wait_ms < 0 || !has_time || !exporter.settings) {
        end_batch(batch, batch->spans, cause);
        return;
    }
    end_try(batch);
    timer_start(&batch->timer, wait_ms, send_batch);
}

/* A head says what became of the spans, even if its body is cut. */
static void on_end(void *owner, const struct upstream_failure *failure)
{
    struct batch *batch = owner;
    batch->exchange = NULL;
    int status = batch->outcome.status;
    if (status_is_success(status)) {
        end_batch(batch, otlp_rejected_spans(buffer_slice(&batch->answer), batch->spans),
                  SLICE("The collector rejected some spans of an export."));
    } else if (status) {
        repeat_or_drop(batch, describe_refusal(status, &batch->arena));
    } else {
        batch->outcome = (struct outcome){.fault = failure->code, .stale = failure->stale};
        repeat_or_drop(batch, arena_format(&batch->arena, "The export met %s: %s",
                                           fault_kind(failure->code)->code, failure->detail));
    }
}

static void on_try_overdue(struct timer *timer)
{
    struct batch *batch = OWNER_OF(timer, struct batch, timer);
    exchange_cancel(batch->exchange);
    on_end(batch, &(struct upstream_failure){FAULT_READ_TIMEOUT, true, "No answer came within 10 seconds."});
}

static void on_head(void *owner, const struct answer_head *head)
{
    struct batch *batch = owner;
    batch->outcome.status = head->status;
    if (!status_is_success(head->status))
        asked_wait_read(&batch->outcome, &head->headers, wall_now());
}

static void on_data(void *owner, struct slice bytes)
{
    struct batch *batch = owner;
    buffer_append(&batch->answer, slice_take(bytes, ANSWER_BYTES - batch->answer.length));
}

static void ignore(void *owner)
{
    (void)owner;
}

static struct headers export_headers(const struct traces_settings *traces, struct arena *arena)
{
    struct headers headers = {0};
    HEADERS_FOREACH (header, &traces->headers)
        headers_add_copy(&headers, arena, header->name, header->value);
    headers_add(&headers, arena, SLICE("Content-Type"), SLICE("application/json"));
    /* Or an export that passes through one of our connections would make spans for the next, for ever. */
    struct traceparent unsampled = traceparent_start(uuid_slice(&exporter.instance), false);
    headers_set(&headers, arena, SLICE("traceparent"), arena_copy(arena, traceparent_slice(&unsampled)));
    if (!headers_find(&headers, SLICE("User-Agent")))
        headers_add(&headers, arena, SLICE("User-Agent"), SLICE("postern/" POSTERN_VERSION));
    return headers;
}

/* Each try goes to the collector of its moment. */
static void send_batch(struct timer *timer)
{
    static const struct upstream_events events = {ignore, ignore, ignore, on_head, on_data, on_end};
    struct batch *batch = OWNER_OF(timer, struct batch, timer);
    const struct traces_settings *traces = exporter_settings();
    batch->tries++;
    batch->request = (struct upstream_request){
        .origin = collector_origin(traces),
        .method = SLICE("POST"),
        .target = otlp_target(&traces->url, &batch->arena),
        .headers = export_headers(traces, &batch->arena),
        .body = batch->body,
        .connect_timeout_ms = TRY_MS / 2,
        .head_bytes = ANSWER_BYTES,
        .account = exporter.account,
    };
    timer_start(timer, TRY_MS, on_try_overdue);
    batch->exchange = exchange_start(&batch->request, &batch->arena, &events, batch);
}

/* ---- Gathering spans ---- */

/* Does nothing if there are too many batches already. */
static void send_gathered(void)
{
    if (!exporter.gathered_spans || exporter.batch_count == MOST_BATCHES || !exporter.settings)
        return;
    timer_stop(&exporter.gathering);
    otlp_end_export(&exporter.gathered);
    struct batch *batch = NEW(struct batch);
    batch->body = body_from_buffer(exporter.account, &exporter.gathered);
    batch->spans = exporter.gathered_spans;
    batch->expires_at = loop_now() + BATCH_LIFE_MS;
    exporter.gathered_spans = 0;
    LIST_INSERT_HEAD(&exporter.batches, batch, link);
    exporter.batch_count++;
    timer_start(&batch->timer, GREATER(exporter.quiet_until - loop_now(), 0), send_batch);
}

/* A collector that is behind gets only full batches, so that small ones do not use up the places. */
static void on_gathered(struct timer *timer)
{
    (void)timer;
    if (!exporter.batch_count)
        send_gathered();
}

/* All of them together stay near a sixteenth of `limits.memoryBytes`, so that they never crowd out calls. The
 * last span has room to end without doubling the buffer. */
static bool is_full(void)
{
    size_t most = LESSER(LARGEST_BATCH_BYTES, budget.limit / 16 / MOST_BATCHES);
    return exporter.gathered.length >= most - most / 4;
}

struct buffer *exporter_take_span(void)
{
    if (!exporter.settings)
        return NULL;
    if (is_full())
        send_gathered();
    if (is_full()) {
        lose(1, SLICE("The collector is down or too slow, and the queue for it is full."));
        return NULL;
    }
    if (exporter.gathered_spans++ == 0) {
        otlp_begin_export(&exporter.gathered, exporter.settings->traces.service_name,
                          uuid_slice(&exporter.instance));
        timer_start(&exporter.gathering, GATHERING_MS, on_gathered);
    }
    return &exporter.gathered;
}

/* ---- Starting, reloading and stopping ---- */

static void hurry(void)
{
    exporter.quiet_until = 0;
    send_gathered();
    struct batch *batch;
    LIST_FOREACH (batch, &exporter.batches, link)
        if (!batch->exchange)
            send_batch(&batch->timer);
}

static void drop_gathered(struct slice cause)
{
    if (exporter.gathered_spans)
        lose(exporter.gathered_spans, cause);
    exporter.gathered_spans = 0;
    buffer_release(&exporter.gathered);
    timer_stop(&exporter.gathering);
}

static void take_settings(struct settings *settings)
{
    struct origin *origin = settings ? collector_origin(&settings->traces) : NULL;
    if (origin != exporter.origin)
        exporter.quiet_until = 0;
    origin_free(exporter.origin);
    exporter.origin = origin;
    if (exporter.settings)
        settings_free(exporter.settings);
    exporter.settings = settings ? settings_retain(settings) : NULL;
}

void exporter_configure(struct settings *settings)
{
    bool is_wanted = settings->traces.url.host.length > 0;
    if (is_wanted && !exporter.account) {
        exporter.account = account_new();
        exporter.instance = random_key();
    }
    if (!is_wanted && exporter.settings) {
        hurry();
        drop_gathered(SLICE("A reload turned traces off before the collector had taken them."));
    }
    take_settings(is_wanted ? settings : NULL);
}

static void on_closing_overdue(struct timer *timer)
{
    (void)timer;
    loop_stop();
}

static void flush(mono_ms stop_began)
{
    struct timer patience = {0};
    uv_update_time(loop_get()); /* closing the store has kept the loop from turning */
    if (exporter.settings)
        hurry();
    if (!exporter.batch_count)
        return;
    exporter.is_closing = true;
    timer_start(&patience, GREATER(stop_began + CLOSING_MS - loop_now(), LEAST_CLOSING_MS),
                on_closing_overdue);
    loop_run();
    timer_stop(&patience);
    exporter.is_closing = false;
}

void exporter_close(mono_ms stop_began)
{
    struct slice cause = SLICE("Postern stopped before the collector had taken them.");
    flush(stop_began);
    drop_gathered(cause);
    for (struct batch *batch = LIST_FIRST(&exporter.batches), *next; batch; batch = next) {
        next = LIST_NEXT(batch, link);
        end_batch(batch, batch->spans, cause);
    }
    take_settings(NULL);
    log_losses(&unlogged.quiet);
    timer_stop(&unlogged.quiet);
    buffer_release(&unlogged.cause);
    if (exporter.account)
        account_free(exporter.account);
}

const struct traces_settings *exporter_settings(void)
{
    return exporter.settings ? &exporter.settings->traces : NULL;
}

struct exporter_statistics exporter_statistics(void)
{
    return exporter.statistics;
}
