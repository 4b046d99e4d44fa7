/* What the admin listener says about the configuration in force. It holds no payload, path or credential. */
#pragma once

#include "policy/value/json.h"
#include "proxy/admin/findings.h"

struct report {
    wall_ms started_at;
    span_ms uptime_ms;
    bool ready;
    struct findings findings;
};

/* For /metrics. */
void report_metrics(const struct report *report, struct buffer *out);
/* For /status. Unless `history` is NULL it adds the last hour: of all connections together, of those that are
 * of most interest, and of the one that has this name. */
void report_status(const struct report *report, const struct slice *history, struct buffer *out);

static inline const char *circuit_state_name(enum circuit_state state)
{
    static const char *const names[] = {
        [CIRCUIT_CLOSED] = "closed", [CIRCUIT_OPEN] = "open", [CIRCUIT_PROBING] = "probing"};
    return names[state];
}
