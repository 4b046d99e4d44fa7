/* An answer's headers, as they say how long to wait. */
#include "integration/fuzz/input.h"
#include "policy/delivery/asked_wait.h"
#include "policy/pace/quota.h"

#define NOW ((wall_ms)1800000000000)

static struct outcome read_at(int status, const struct headers *headers, wall_ms now)
{
    struct outcome outcome = {.status = status};
    asked_wait_read(&outcome, headers, now);
    assert(outcome.asked_wait_ms >= 0 && outcome.asked_wait_ms < INT64_MAX / 4);
    assert(outcome.names_wait || outcome.asked_wait_ms == 0);
    return outcome;
}

/* Whatever an answer publishes, a spent quota holds the next ask, and none holds it for more than a day. */
static void check_quota(const struct headers *headers)
{
    struct published_quotas quotas;
    quota_fields_read(headers, answer_time(headers, NOW), &quotas);
    const struct published_quota *tightest = quota_tightest(&quotas);
    struct quota quota = {.followed = true};
    struct quota_claim claim;
    quota_claim(&quota, &claim, 0);
    quota_answered(&quota, &claim, tightest, 0);
    mono_ms next = quota_next_chance(&quota, 0);
    assert(next <= DAY_MS + 1 && (next > 0) == (tightest && tightest->remaining == 0));
}

static bool is_published(const struct headers *headers, wall_ms now, span_ms wait_ms)
{
    struct published_quotas quotas;
    quota_fields_read(headers, answer_time(headers, now), &quotas);
    for (size_t i = 0; i < quotas.count; i++)
        if (quotas.items[i].has_reset && quotas.items[i].reset.ms == wait_ms)
            return true;
    return quotas.has_retry_after && quotas.retry_after.ms == wait_ms;
}

/* A wait shrinks by at most the time that has passed. It grows only once it is over, and yields to the next.
 */
static void check_a_minute_later(const struct headers *headers, const struct outcome *first)
{
    struct outcome later = read_at(429, headers, NOW + MINUTE_MS);
    span_ms shortened = first->asked_wait_ms - later.asked_wait_ms;
    assert(later.names_wait == first->names_wait && shortened <= MINUTE_MS + 1);
    if (shortened < 0)
        assert(first->asked_wait_ms <= MINUTE_MS &&
               is_published(headers, NOW + MINUTE_MS, later.asked_wait_ms));
}

/* Of several values the longest holds, and zero yields to a spent quota. Twelve digits are not yet an
 * instant. */
static void check_milliseconds(const struct headers *headers, const struct outcome *outcome)
{
    int64_t longest = 0;
    bool are_all_numbers = true;
    HEADERS_FOREACH (header, headers) {
        if (!slice_equals_caseless(header->name, SLICE("Retry-After-Ms")))
            continue;
        int64_t ms = 0;
        if (header->value.length <= 12 && slice_to_number(header->value, &ms)) {
            assert(outcome->names_wait && outcome->asked_wait_ms >= ms);
            longest = GREATER(longest, ms);
        } else {
            are_all_numbers = false;
        }
    }
    assert(!are_all_numbers || !longest || outcome->asked_wait_ms == longest);
}

void fuzz(struct slice input, struct arena *arena)
{
    struct headers headers = input_headers(&input, arena);
    check_quota(&headers);
    struct outcome throttled = read_at(429, &headers, NOW);
    struct outcome failed = read_at(503, &headers, NOW);
    assert(!throttled.told_not_to_repeat && (throttled.names_wait || !failed.names_wait));

    check_a_minute_later(&headers, &throttled);
    check_milliseconds(&headers, &failed);
}
