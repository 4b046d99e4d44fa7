/* What is wrong, since when, why, and what to do. Every verdict is made here, from facts that are handed in.
 * The status page and `postern status` only show the result.
 *
 * No sentence holds a time, so that it stays the same while its problem does. */
#pragma once

#include "policy/status/run_counts.h"

/* The metrics give these numbers. */
enum severity {
    SEVERITY_OK,
    SEVERITY_NOTICE,  /* worth knowing, but it needs nobody */
    SEVERITY_WARNING, /* it needs a person */
    SEVERITY_CRITICAL,
};

const char *severity_name(enum severity severity);

/* Of two that are as severe, the one that is more likely to be the other's cause comes first. */
#define PROBLEM_KINDS(ROW)                        \
    ROW(STORE, "store")                           \
    ROW(LEASE, "lease")                           \
    ROW(DOWN, "down")                             \
    ROW(SILENT, "silent")                         \
    ROW(FAILING, "failing")                       \
    ROW(HANGING, "hanging")                       \
    ROW(FORBIDDEN, "forbidden")                   \
    ROW(RELOAD, "reload")                         \
    ROW(MEMORY, "memory")                         \
    ROW(PAUSED, "paused")                         \
    ROW(REFUSING, "refusing")                     \
    ROW(UNKNOWN_CONNECTION, "unknown_connection") \
    ROW(BACKLOG, "backlog")                       \
    ROW(FAILED_RUNS, "failed_runs")               \
    ROW(TENANTS, "tenants")                       \
    ROW(SHARING, "sharing")                       \
    ROW(RESTART, "restart")                       \
    ROW(AUDIT, "audit")                           \
    ROW(SPANS, "spans")                           \
    ROW(THROTTLED, "throttled")                   \
    ROW(RECOVERING, "recovering")                 \
    ROW(STOPPING, "stopping")

enum problem_kind {
#define AS_CONSTANT(name, text) PROBLEM_##name,
    PROBLEM_KINDS(AS_CONSTANT)
#undef AS_CONSTANT
};

const char *problem_kind_name(enum problem_kind kind);

struct problem {
    enum problem_kind kind;
    enum severity severity;
    struct slice subject; /* a connection; empty for Postern itself */
    struct slice title;
    mono_ms since; /* or UNKNOWN_TIME */
    struct slice cause;
    struct slice details; /* lines */
    mono_ms next_try_at;  /* or UNKNOWN_TIME */
    const char *advice;
    struct slice command; /* or empty */
};

/* Set `now`, and zero the rest. It borrows the text of the facts. */
struct problems {
    mono_ms now;
    struct problem *items;
    size_t count;
    size_t capacity;
    struct arena arena;
};

/* Something that went wrong. */
struct mishap {
    mono_ms at; /* 0 if there has been none */
    int status;
    enum fault_code fault;
    struct slice detail;
};

struct connection_facts {
    struct slice name;
    struct condition condition;
    const struct circuit *circuit;
    const struct vitals *vitals;
    span_ms paused_ms;
    struct happenings recent;
    struct mishap failure;  /* the API's last */
    struct mishap shortage; /* the last refusal that was one */
    mono_ms shortage_since;
    mono_ms hanging_since;
    struct spell denials; /* calls that ended in a 403 since the last success */
    bool has_waiting_runs;
    const struct tenants_health *tenants; /* NULL unless it has tenants */
    bool has_store;
    bool store_is_refusing;
};

enum store_condition {
    STORE_IS_WELL, /* or there is none */
    STORE_IS_OPENING,
    STORE_IS_AWAY,
    STORE_IS_DAMAGED,
    STORE_DISK_IS_FULL,
    STORE_IS_AT_LIMIT,
};

/* An instant is 0 unless that trouble is there. */
struct process_facts {
    bool is_ready;
    enum store_condition store;
    mono_ms store_since;
    struct slice store_cause;
    int64_t store_bytes;
    int64_t store_max_bytes;
    int64_t uncounted_failed_runs;  /* that the store has, if they have yet to be counted by connection */
    int64_t uncounted_waiting_runs; /* likewise */
    mono_ms lease_lost_since;
    struct slice lease_cause;
    mono_ms unshared_since;
    mono_ms reload_failed_since;
    struct slice reload_errors;
    const char *config_file; /* or NULL */
    mono_ms restart_needed_since;
    struct slice restart_keys;
    mono_ms audit_dropped_since;
    mono_ms audit_dropped_at;
    struct spell unknown_connections;
    struct spell span_losses;
    size_t memory_bytes;
    size_t memory_max_bytes;
};

/* Each adds what follows from its facts. The first two return the worst severity of that. */
enum severity problems_of_connection(struct problems *problems, const struct connection_facts *facts);
enum severity problems_of_runs(struct problems *problems, struct slice connection,
                               const struct run_counts *runs);
void problems_of_process(struct problems *problems, const struct process_facts *facts);

/* Puts the worst first, and returns one sentence for them all. */
struct slice problems_rank(struct problems *problems);
void problems_release(struct problems *problems);

/* The command that lists a connection's failed runs. */
struct slice failed_runs_command(struct slice connection, struct arena *arena);
