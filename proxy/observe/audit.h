/* Records of calls that were not delivered, for the log and the store. For the loop's thread. */
#pragma once

#include "policy/delivery/outcome.h"
#include "proxy/store/runs/audit_subject.h"

struct audit_record {
    struct slice id;
    struct slice trace_id;
    struct audit_subject subject;
    struct slice fallback; /* the connection where it ended, if not the subject's */
    struct slice method;
    struct slice path; /* without `baseUrl`'s path or a query */
    struct slice idempotency_key;
    int status; /* the outcome, unless there is a fault; with neither, the caller hung up */
    enum fault_code fault;
    struct slice detail;
    const struct ask_record *asks;
    size_t ask_count;
    span_ms duration_ms;
};

/* For the observer. Each of these copies what it needs. */
void audit_write(const struct audit_record *record);
/* For what comes in floods: records of one connection, tenant and outcome share one record a second, and
 * so do those of all a connection's unknown tenants. */
void audit_write_shared(const struct audit_record *record);
/* The line that `log.calls` adds for every call. */
void audit_log_call(const struct audit_record *record);

/* Writes the members that a record has for an ask, without the braces. */
void audit_describe_ask(struct buffer *out, const struct ask_record *ask);

/* Every record also goes to `sink`, as JSON on one line with no line feed, unless it is NULL. */
void audit_set_sink(void (*sink)(struct audit_subject subject, wall_ms at, struct slice line));
/* Writes the shared records that are still being counted. */
void audit_close(void);
