#include "policy/status/latency.h"

enum {
    FINE_BITS = 2,
    PER_DOUBLING = 1 << FINE_BITS
};

/* As in a floating-point number: the exponent, and the first bits after the leading one. */
static size_t bucket_of(uint64_t ms)
{
    if (ms < PER_DOUBLING)
        return ms;
    size_t dropped = (size_t)(63 - __builtin_clzll(ms) - FINE_BITS);
    return LESSER(dropped * PER_DOUBLING + (ms >> dropped), LATENCIES_BUCKETS - 1);
}

static int32_t middle_of(int bucket)
{
    if (bucket < PER_DOUBLING)
        return bucket;
    int width = 1 << (bucket / PER_DOUBLING - 1);
    return (PER_DOUBLING + bucket % PER_DOUBLING) * width + width / 2;
}

void latencies_add(struct latencies *latencies, span_ms duration_ms)
{
    latencies->buckets[bucket_of((uint64_t)GREATER(duration_ms, 0))]++;
}

void latencies_merge(struct latencies *sum, const struct latencies *more)
{
    for (size_t i = 0; i < LATENCIES_BUCKETS; i++)
        sum->buckets[i] += more->buckets[i];
}

static int32_t percentile(const struct latencies *latencies, uint64_t count, uint64_t percent)
{
    uint64_t so_far = 0;
    for (int bucket = 0; count && bucket < LATENCIES_BUCKETS; bucket++) {
        so_far += latencies->buckets[bucket];
        if (so_far * 100 >= count * percent)
            return middle_of(bucket);
    }
    return -1;
}

struct percentiles latencies_percentiles(const struct latencies *latencies)
{
    uint64_t count = 0;
    for (size_t i = 0; i < LATENCIES_BUCKETS; i++)
        count += latencies->buckets[i];
    return (struct percentiles){percentile(latencies, count, 50), percentile(latencies, count, 95),
                                percentile(latencies, count, 99)};
}
