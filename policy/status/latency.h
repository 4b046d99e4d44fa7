/* Percentiles of durations, in a fixed space. Each doubling has four buckets, so a result is within an eighth
 * of the truth, up to 17 minutes. A zeroed one is empty. */
#pragma once

#include "policy/value/basics.h"

enum {
    LATENCIES_BUCKETS = 76
};

struct latencies {
    uint32_t buckets[LATENCIES_BUCKETS];
};

/* Each is -1 if there are no durations. */
struct percentiles {
    int32_t p50_ms;
    int32_t p95_ms;
    int32_t p99_ms;
};

void latencies_add(struct latencies *latencies, span_ms duration_ms);
void latencies_merge(struct latencies *sum, const struct latencies *more);
struct percentiles latencies_percentiles(const struct latencies *latencies);
