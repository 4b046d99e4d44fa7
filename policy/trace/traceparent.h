/* W3C Trace Context: which trace something belongs to, under which span, and whether it is recorded. */
#pragma once

#include "policy/value/headers.h"

enum {
    TRACEPARENT_LENGTH = 55,
    TRACE_ID_AT = 3,
    TRACE_ID_LENGTH = 32,
    SPAN_ID_AT = 36,
    SPAN_ID_LENGTH = 16,
};

/* Always valid, and of version 00. It stays text, since headers, spans and the log all want it in hex. */
struct traceparent {
    char text[TRACEPARENT_LENGTH];
};

/* The value of that field, unchecked. Empty if there is none, or more than one. */
struct slice traceparent_find(const struct headers *headers);
/* False if `value` is malformed. A later version is read as far as 00 goes. */
MUST_USE bool traceparent_read(struct slice value, struct traceparent *parent);

/* A call with no valid traceparent starts a trace whose id is the call's own `id` without its hyphens. So
 * every replica, and the log, know that trace without its being stored. */
struct traceparent traceparent_start(struct slice id, bool sampled);
/* `value` if it is valid, and otherwise the trace that `id` starts, not sampled. */
struct traceparent traceparent_or_start(struct slice value, struct slice id);
/* Whether the trace that `id` starts is among the `share` of them that is recorded. */
bool trace_is_drawn(struct slice id, double share);

/* Another span of the same trace. */
struct traceparent traceparent_child(const struct traceparent *parent, uint64_t random);
bool traceparent_is_sampled(const struct traceparent *parent);

static inline struct slice traceparent_slice(const struct traceparent *parent)
{
    return (struct slice){parent->text, TRACEPARENT_LENGTH};
}

static inline struct slice traceparent_trace_id(const struct traceparent *parent)
{
    return (struct slice){parent->text + TRACE_ID_AT, TRACE_ID_LENGTH};
}

static inline struct slice traceparent_span_id(const struct traceparent *parent)
{
    return (struct slice){parent->text + SPAN_ID_AT, SPAN_ID_LENGTH};
}
