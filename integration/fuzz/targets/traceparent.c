/* The value of a traceparent field, which also stands in for the id of a run in a damaged store. */
#include "policy/trace/traceparent.h"
#include "integration/fuzz/input.h"

/* What Postern sends, it reads back unchanged. */
static void check_written(const struct traceparent *written)
{
    struct traceparent again;
    bool is_valid = traceparent_read(traceparent_slice(written), &again);
    assert(is_valid && slice_equals(traceparent_slice(&again), traceparent_slice(written)));
    assert(header_is_token(traceparent_slice(written)));
}

void fuzz(struct slice input, struct arena *arena)
{
    (void)arena;
    struct traceparent parent = traceparent_or_start(input, input);
    check_written(&parent);
    struct traceparent child = traceparent_child(&parent, input.length);
    check_written(&child);
    assert(slice_equals(traceparent_trace_id(&child), traceparent_trace_id(&parent)));
    assert(trace_is_drawn(input, 1) && !trace_is_drawn(input, 0));
    if (traceparent_read(input, &parent))
        assert(holds(input, traceparent_trace_id(&parent)) && holds(input, traceparent_span_id(&parent)));
}
