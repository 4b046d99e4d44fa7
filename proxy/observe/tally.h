/* The counters as their readers see them: the metrics and the status. */
#pragma once

#include "policy/status/health.h"
#include "policy/value/buffer.h"
#include "proxy/observe/counters.h"

/* How a call or an ask ended. Statuses are counted by class, so that an API cannot multiply the series. */
enum ending {
    ENDING_2XX,
    ENDING_3XX,
    ENDING_4XX, /* but for the next two, which are trouble with the connection rather than with one call */
    ENDING_401,
    ENDING_429,
    ENDING_5XX,
    ENDING_FAULT,
    ENDING_ABANDONED,
    ENDINGS
};

static inline bool ending_is_failure(enum ending ending)
{
    return ending >= ENDING_401 && ending <= ENDING_FAULT;
}

enum {
    LATENCY_BUCKETS = 14
};

/* The upper bound of each bucket. The last has room for anything. */
extern const span_ms latency_bounds_ms[LATENCY_BUCKETS];

struct histogram {
    uint64_t buckets[LATENCY_BUCKETS]; /* not cumulative */
    uint64_t count;
    uint64_t sum_ms;
};

struct failure {
    mono_ms at; /* 0 if there has been none */
    int status;
    enum fault_code fault;
    struct buffer detail;
};

/* Of a connection, with all its tenants. */
struct tally {
    uint64_t calls[ENDINGS];
    uint64_t asks[ENDINGS];
    struct histogram call_latency;
    struct histogram ask_latency;
    uint64_t faults[FAULT_CODES];
    uint64_t repeats[REPEAT_REASON_COUNT];
    uint64_t tokens_fetched;
    uint64_t tokens_failed;
    uint64_t failed;  /* of the calls, by the API's doing */
    uint64_t refused; /* of the calls, by Postern itself */
    struct failure last_failure;
    struct failure last_refusal;
    struct failure last_shortage; /* of the refusals: see failure_is_shortage() */
    struct spell shortages;
    struct spell hangs;
    struct spell denials; /* calls that ended in a 403 since the last success */
    struct timeline timeline;
};

const struct tally *counters_tally(const struct connection_counters *counters);
const struct vitals *counters_vitals(const struct connection_counters *counters);
const struct timeline *all_calls_timeline(void);

/* What count_refusal() has counted, by fault code. */
const uint64_t *refusals_counted(void);
/* Those of them that were unknown_connection. */
const struct spell *unknown_connections_counted(void);
