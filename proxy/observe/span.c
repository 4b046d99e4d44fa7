#include "proxy/observe/span.h"

#include <time.h>

#include "policy/trace/otlp.h"
#include "policy/value/memory.h"
#include "proxy/io/random.h"
#include "proxy/observe/exporter.h"

enum {
    MOST_EVENTS = 64
};

static struct spares spare_spans;

/* The loop's clock is too coarse: most calls would begin and end in the same millisecond. */
static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

struct span *span_begin(const struct traceparent *parent)
{
    if (!exporter_settings() || !traceparent_is_sampled(parent))
        return NULL;
    struct span *span = spares_take(&spare_spans, sizeof *span);
    *span = (struct span){
        .own = traceparent_child(parent, random_bits()), .parent = *parent, .start_ns = now_ns()};
    return span;
}

struct span *span_join(struct slice parent, struct slice id)
{
    const struct traces_settings *traces = exporter_settings();
    struct traceparent read;
    if (!traces)
        return NULL;
    if (traceparent_read(parent, &read))
        return span_begin(&read);
    if (!trace_is_drawn(id, traces->sample))
        return NULL;
    struct traceparent started = traceparent_start(id, true);
    struct span *span = span_begin(&started);
    span->is_root = true;
    return span;
}

struct buffer *span_begin_event(struct span *span, struct slice name)
{
    if (++span->event_count > MOST_EVENTS)
        return NULL;
    struct buffer *out = &span->events;
    buffer_append(out, SLICE("{\"timeUnixNano\":\""));
    buffer_append_number(out, now_ns(), 10);
    buffer_append(out, SLICE("\",\"name\":\""));
    buffer_append(out, name);
    buffer_append(out, SLICE("\",\"attributes\":["));
    return out;
}

void span_end_event(struct span *span)
{
    otlp_end_list(&span->events);
    buffer_append(&span->events, SLICE("},"));
}

void span_fail(struct span *span, enum fault_code fault, struct slice detail)
{
    span->fault = fault;
    buffer_truncate(&span->detail, 0);
    buffer_append(&span->detail, detail);
}

void span_stop(struct span *span)
{
    if (span->end_ns)
        return;
    uint64_t now = now_ns();
    span->end_ns = GREATER(now, span->start_ns); /* the clock may have been set back */
}

static void span_free(struct span *span)
{
    if (span->event_count)
        buffer_release(&span->events);
    if (span->fault)
        buffer_release(&span->detail);
    spares_give(&spare_spans, span);
}

struct buffer *span_begin_writing(struct span *span, enum span_kind kind, const struct slice *pieces,
                                  size_t count)
{
    struct buffer *out = exporter_take_span();
    if (!out) {
        span_free(span);
        return NULL;
    }
    span_stop(span);
    buffer_append(out, SLICE("{\"traceId\":\""));
    buffer_append(out, traceparent_trace_id(&span->own));
    buffer_append(out, SLICE("\",\"spanId\":\""));
    buffer_append(out, traceparent_span_id(&span->own));
    if (!span->is_root) {
        buffer_append(out, SLICE("\",\"parentSpanId\":\""));
        buffer_append(out, traceparent_span_id(&span->parent));
    }
    buffer_append(out, SLICE("\",\"name\":\""));
    otlp_join(out, pieces, count);
    buffer_append(out, SLICE("\",\"kind\":"));
    buffer_append_number(out, kind, 10);
    buffer_append(out, SLICE(",\"startTimeUnixNano\":\""));
    buffer_append_number(out, span->start_ns, 10);
    buffer_append(out, SLICE("\",\"endTimeUnixNano\":\""));
    buffer_append_number(out, span->end_ns, 10);
    buffer_append(out, SLICE("\",\"attributes\":["));
    return out;
}

static void write_events(const struct span *span, struct buffer *out)
{
    buffer_append(out, SLICE(",\"events\":["));
    buffer_append(out, buffer_slice(&span->events));
    otlp_end_list(out);
    if (span->event_count <= MOST_EVENTS)
        return;
    buffer_append(out, SLICE(",\"droppedEventsCount\":"));
    buffer_append_number(out, span->event_count - MOST_EVENTS, 10);
}

static void write_failure(const struct span *span, struct buffer *out)
{
    struct slice detail = buffer_slice(&span->detail);
    buffer_append(out, SLICE(",\"status\":{\"code\":2,\"message\":\""));
    otlp_join(out, &detail, 1);
    buffer_append(out, SLICE("\"}"));
}

void span_end_writing(struct span *span, struct buffer *out, struct slice error_type)
{
    if (error_type.length)
        OTLP_TEXT(out, "error.type", error_type);
    otlp_end_list(out);
    if (span->event_count)
        write_events(span, out);
    if (error_type.length)
        write_failure(span, out);
    buffer_append(out, SLICE("},"));
    span_free(span);
}
