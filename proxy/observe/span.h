/* A span, from its start until it is written for the exporter. Only what is sampled has one, so the rest
 * costs a test for NULL. For the loop's thread. */
#pragma once

#include "policy/trace/traceparent.h"
#include "policy/value/fault.h"

/* As OTLP numbers them. */
enum span_kind {
    SPAN_INTERNAL = 1,
    SPAN_SERVER = 2,
    SPAN_CLIENT = 3,
    SPAN_CONSUMER = 5,
};

struct span {
    struct traceparent own;
    struct traceparent parent;
    bool is_root;
    uint64_t start_ns;
    uint64_t end_ns; /* 0 until it is stopped */
    struct buffer events;
    size_t event_count; /* with those that were dropped */

    /* What has become of its work. */
    int status; /* of the answer or the response, or 0 */
    enum fault_code fault;
    struct buffer detail;
    bool is_abandoned;
};

/* Both give NULL if the trace is not recorded. `parent` decides that. If the second's is not valid, a trace
 * starts as traceparent_start() says, and `sample` decides. */
MUST_USE struct span *span_begin(const struct traceparent *parent);
MUST_USE struct span *span_join(struct slice parent, struct slice id);

/* Where to append the attributes of an event that happens now, before span_end_event(). NULL if the span has
 * too many. `name` needs no escapes. */
struct buffer *span_begin_event(struct span *span, struct slice name);
void span_end_event(struct span *span);

void span_fail(struct span *span, enum fault_code fault, struct slice detail);
/* Ends its time, for a span that is written later. */
void span_stop(struct span *span);

/* Writing takes two steps, with at least one attribute appended between them. The name is joined from its
 * `pieces`. If the first gives NULL the span was dropped, and is gone. */
struct buffer *span_begin_writing(struct span *span, enum span_kind kind, const struct slice *pieces,
                                  size_t count);
/* Frees the span. It counts as failed if there is an `error_type`. */
void span_end_writing(struct span *span, struct buffer *out, struct slice error_type);
