#include "policy/delivery/answer_fault.h"

#include <inttypes.h>

#include "policy/delivery/acted.h"

static struct slice describe_status(const struct outcome *outcome, struct arena *arena)
{
    if (outcome->own_status)
        return arena_format(arena, "%d, treated as %d", outcome->own_status, outcome->status);
    return arena_format(arena, "%d", outcome->status);
}

struct fault answer_fault_unwanted(const struct outcome *last, const struct verdict *verdict,
                                   const struct policy *policy, bool safe, struct arena *arena)
{
    const char *status = describe_status(last, arena).data;
    if (verdict->key_in_use)
        return fault_make(
            arena, FAULT_UPSTREAM_CLOSED,
            "The API may have acted on an earlier ask, and has answered %s since: its idempotency "
            "key is still in use.",
            status);
    if (verdict->action == VERDICT_GIVE_UP && last->own_status && !safe &&
        may_have_acted(last, ANSWER_HEEDED))
        return fault_make(arena, FAULT_UNEXPECTED_STATUS,
                          "The API answered %s. The call is not safe to repeat, and the rule does not say "
                          "\"acted\": false.",
                          status);
    if (verdict->action != VERDICT_TOO_LONG)
        return fault_make(arena, FAULT_UNEXPECTED_STATUS, "The API answered %s, which is not %s.%s", status,
                          policy->expect.given ? "in expect" : "a success",
                          status_is_redirect(last->status) ? " The redirect was not followed." : "");
    struct fault fault =
        fault_make(arena, FAULT_WAIT_TOO_LONG,
                   "The API answered %s and asked for a wait of %" PRId64
                   " ms. A direct call waits at most %" PRId64 " ms (retry.maxMs); a run can wait longer.",
                   status, verdict->wait_ms, policy->retry.max_ms);
    fault.retry_in_ms = LESSER(verdict->wait_ms, LONGEST_PARK_MS);
    return fault;
}

struct fault answer_fault_too_large(int status, int64_t stored_bytes, struct arena *arena)
{
    struct fault fault = fault_make(arena, FAULT_TOO_LARGE,
                                    "The API answered %d with more than %" PRId64
                                    " bytes (limits.storedBytes), so only that much of its answer is kept.",
                                    status, stored_bytes);
    fault.upstream_status = status;
    return fault;
}

struct fault answer_fault_unread(int status, enum fault_code unread, struct arena *arena)
{
    struct fault fault = fault_make(
        arena, unread, "The API answered %d, but the rules of treat cannot read its body, which %s.", status,
        unread == FAULT_TOO_LARGE ? "is past limits.storedBytes once it is decompressed"
                                  : "is damaged gzip, or is compressed in another way");
    fault.upstream_status = status;
    return fault;
}
