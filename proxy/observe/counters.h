/* What has happened on one connection or tenant since the start. For the loop's thread. */
#pragma once

#include "policy/delivery/outcome.h"
#include "policy/delivery/reason.h"

struct connection_counters;

/* `pattern` is NULL unless they are a tenant's, who has a health of its own and adds to that one's counts. It
 * must outlast them. */
struct connection_counters *counters_new(struct connection_counters *pattern);
void counters_free(struct connection_counters *counters);

/* A call, a run or a page came to its end, with `fault` or else with `status`, which is the last answer's. */
void count_call(struct connection_counters *counters, int status, enum fault_code fault, struct slice detail,
                span_ms duration_ms);
/* A walk failed, though its last call was answered and counted as such. */
void count_page_fault(struct connection_counters *counters, enum fault_code fault);
/* A direct caller hung up, or a run was cancelled, before the end. */
void count_abandoned(struct connection_counters *counters, bool while_asking);
/* It was a direct caller, who had waited in vain for an answer to an ask, or else for a token. */
void count_given_up(struct connection_counters *counters, bool while_asking);
/* An ask goes out. count_ask() or count_abandoned() follows. */
void count_asking(struct connection_counters *counters);
/* An ask's answer began, or it failed before one did. */
void count_ask(struct connection_counters *counters, const struct outcome *outcome, span_ms duration_ms);
void count_repeat(struct connection_counters *counters, enum repeat_reason reason);
void count_token_fetch(struct connection_counters *counters, bool succeeded);
/* Keeps the latest cause of failure for the status page. `detail` holds no payload, path or credential. */
void count_failure(struct connection_counters *counters, const struct outcome *outcome, struct slice detail);

/* A request that belongs to no connection was answered with a fault. */
void count_refusal(enum fault_code fault);
