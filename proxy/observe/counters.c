#include "proxy/observe/counters.h"

#include <stdlib.h>

#include "policy/status/failure.h"
#include "policy/value/memory.h"
#include "proxy/io/loop.h"
#include "proxy/observe/tally.h"

enum {
    DETAIL_BYTES = 512
};

struct connection_counters {
    struct connection_counters *pattern; /* of a tenant, whose tally is that one's */
    struct tally *tally;                 /* NULL until something is counted */
    struct vitals vitals;
};

const span_ms latency_bounds_ms[LATENCY_BUCKETS] = {5,    10,   25,   50,    100,   250,    500,
                                                    1000, 2500, 5000, 10000, 30000, 120000, INT64_MAX};

static uint64_t refusals[FAULT_CODES];
static struct spell unknown_connections;
static struct timeline all_calls;

struct connection_counters *counters_new(struct connection_counters *pattern)
{
    struct connection_counters *counters = NEW(struct connection_counters);
    counters->pattern = pattern;
    return counters;
}

void counters_free(struct connection_counters *counters)
{
    if (counters && counters->tally) {
        buffer_release(&counters->tally->last_failure.detail);
        buffer_release(&counters->tally->last_refusal.detail);
        buffer_release(&counters->tally->last_shortage.detail);
        timeline_release(&counters->tally->timeline);
        free(counters->tally);
    }
    free(counters);
}

static struct tally *tally_of(struct connection_counters *counters)
{
    if (counters->pattern)
        counters = counters->pattern;
    if (!counters->tally)
        counters->tally = NEW(struct tally);
    return counters->tally;
}

/* RFC 9110, 15: a status that is out of range is handled as a 5xx. */
static enum ending ending_of(int status, enum fault_code fault)
{
    if (fault != FAULT_NONE)
        return ENDING_FAULT;
    if (status == 401 || status == 429)
        return status == 401 ? ENDING_401 : ENDING_429;
    return status >= 200 && status < 500 ? (enum ending)(ENDING_2XX + status / 100 - 2) : ENDING_5XX;
}

static void histogram_add(struct histogram *histogram, span_ms duration_ms)
{
    size_t bucket = 0;
    while (duration_ms > latency_bounds_ms[bucket])
        bucket++;
    histogram->buckets[bucket]++;
    histogram->count++;
    histogram->sum_ms += (uint64_t)duration_ms;
}

static void add_to_timelines(struct tally *tally, struct happenings counts, span_ms duration_ms)
{
    mono_ms now = loop_now();
    timeline_add(&tally->timeline, now, counts, duration_ms);
    timeline_add(&all_calls, now, counts, duration_ms);
}

static void keep(struct failure *failure, int status, enum fault_code fault, struct slice detail)
{
    failure->at = loop_now();
    failure->status = status;
    failure->fault = fault;
    buffer_truncate(&failure->detail, 0);
    buffer_append(&failure->detail, slice_take(detail, DETAIL_BYTES));
}

/* ---- Calls ---- */

/* Comes before the call is added to the timeline. What a failed ask told of the cause is worth keeping. */
static void note_failed_call(struct connection_counters *counters, int status, enum fault_code fault)
{
    struct tally *tally = tally_of(counters);
    struct vitals *vitals = &counters->vitals;
    struct failure *last = &tally->last_failure;
    tally->failed++;
    bool names_status = fault == FAULT_NONE || fault == FAULT_UNEXPECTED_STATUS;
    if (last->fault == fault && (!names_status || last->status == status))
        last->at = loop_now();
    else
        keep(last, status, fault, (struct slice){0});
    bool was_failing =
        counters->pattern ? vitals->failed_calls > 0 : health_has_many_failures(&tally->timeline, loop_now());
    vitals_call_failed(vitals, status, fault, was_failing, loop_now());
}

/* An open circuit is only the effect of the last failure. Other details may quote what a caller sent. */
static void note_refused_call(struct tally *tally, enum fault_code fault, struct slice detail)
{
    tally->refused++;
    if (fault == FAULT_CIRCUIT_OPEN)
        return;
    bool is_shortage = failure_is_shortage(fault);
    keep(&tally->last_refusal, 0, fault, is_shortage ? detail : (struct slice){0});
    if (!is_shortage)
        return;
    spell_add(&tally->shortages, loop_now());
    keep(&tally->last_shortage, 0, fault, detail);
}

void count_call(struct connection_counters *counters, int status, enum fault_code fault, struct slice detail,
                span_ms duration_ms)
{
    struct tally *tally = tally_of(counters);
    enum ending ending = ending_of(status, fault);
    duration_ms = GREATER(duration_ms, 0);
    tally->calls[ending]++;
    tally->faults[fault]++;
    histogram_add(&tally->call_latency, duration_ms);
    bool is_refused = fault && failure_is_refusal(status, fault);
    bool has_failed = !is_refused && ending_is_failure(ending);
    if (is_refused)
        note_refused_call(tally, fault, detail);
    else if (has_failed)
        note_failed_call(counters, status, fault);
    else
        vitals_call_succeeded(&counters->vitals);
    if (ending == ENDING_2XX)
        tally->denials = (struct spell){0};
    else if (ending == ENDING_4XX && status == 403)
        spell_add(&tally->denials, loop_now());
    add_to_timelines(tally, (struct happenings){1, has_failed, is_refused},
                     is_refused ? UNTIMED : duration_ms);
}

void count_page_fault(struct connection_counters *counters, enum fault_code fault)
{
    struct tally *tally = tally_of(counters);
    tally->faults[fault]++;
    if (failure_is_refusal(0, fault)) {
        note_refused_call(tally, fault, (struct slice){0});
        return;
    }
    note_failed_call(counters, 0, fault);
    timeline_blame(&tally->timeline, loop_now());
    timeline_blame(&all_calls, loop_now());
}

void count_abandoned(struct connection_counters *counters, bool while_asking)
{
    struct tally *tally = tally_of(counters);
    tally->calls[ENDING_ABANDONED]++;
    tally->asks[ENDING_ABANDONED] += while_asking;
    add_to_timelines(tally, (struct happenings){.abandoned = 1}, UNTIMED);
    if (while_asking)
        vitals_ask_left(&counters->vitals);
}

void count_given_up(struct connection_counters *counters, bool while_asking)
{
    /* Or the silence would date from the last answer, however long ago that was. */
    if (!while_asking) {
        vitals_ask_began(&counters->vitals, loop_now());
        vitals_ask_left(&counters->vitals);
    }
    vitals_given_up(&counters->vitals, loop_now());
    if (counters->vitals.unanswered > 1)
        return;
    struct tally *tally = tally_of(counters);
    spell_add(&tally->hangs, loop_now());
    add_to_timelines(tally, (struct happenings){.hangs = 1}, UNTIMED);
}

/* ---- Asks ---- */

void count_asking(struct connection_counters *counters)
{
    vitals_ask_began(&counters->vitals, loop_now());
}

void count_ask(struct connection_counters *counters, const struct outcome *outcome, span_ms duration_ms)
{
    struct tally *tally = tally_of(counters);
    enum ending ending = ending_of(outcome->status, outcome->fault);
    mono_ms now = loop_now();
    tally->asks[ending]++;
    histogram_add(&tally->ask_latency, GREATER(duration_ms, 0));
    vitals_ask_ended(&counters->vitals, outcome, duration_ms, now);
    if (!ending_is_failure(ending))
        vitals_succeeded(&counters->vitals, now);
}

void count_repeat(struct connection_counters *counters, enum repeat_reason reason)
{
    struct tally *tally = tally_of(counters);
    tally->repeats[reason]++;
    if (reason != REPEAT_THROTTLED)
        return;
    vitals_throttled(&counters->vitals, loop_now());
    keep(&tally->last_failure, counters->vitals.last_status, FAULT_NONE, (struct slice){0});
    add_to_timelines(tally, (struct happenings){.throttled = 1}, UNTIMED);
}

void count_token_fetch(struct connection_counters *counters, bool succeeded)
{
    if (succeeded)
        tally_of(counters)->tokens_fetched++;
    else
        tally_of(counters)->tokens_failed++;
}

void count_failure(struct connection_counters *counters, const struct outcome *outcome, struct slice detail)
{
    keep(&tally_of(counters)->last_failure, outcome->status, outcome->fault, detail);
    vitals_failed(&counters->vitals, outcome->status, outcome->fault, loop_now());
}

void count_refusal(enum fault_code fault)
{
    refusals[fault]++;
    if (fault == FAULT_UNKNOWN_CONNECTION)
        spell_add(&unknown_connections, loop_now());
}

/* ---- For readers ---- */

const struct tally *counters_tally(const struct connection_counters *counters)
{
    static struct tally empty;
    return counters->tally ? counters->tally : &empty;
}

const struct vitals *counters_vitals(const struct connection_counters *counters)
{
    return &counters->vitals;
}

const struct timeline *all_calls_timeline(void)
{
    return &all_calls;
}

const struct spell *unknown_connections_counted(void)
{
    return &unknown_connections;
}

const uint64_t *refusals_counted(void)
{
    return refusals;
}
