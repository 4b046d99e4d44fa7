/* The one word for how a connection or a tenant is doing, and since when. */
#pragma once

#include "policy/delivery/circuit.h"
#include "policy/status/timeline.h"
#include "policy/status/vitals.h"

/* The worst first. */
#define HEALTHS(ROW)                                \
    ROW(SUSPENDED, "suspended") /* only a tenant */ \
    ROW(DOWN, "down")                               \
    ROW(PAUSED, "paused")                           \
    ROW(SILENT, "silent")                           \
    ROW(FAILING, "failing")                         \
    ROW(THROTTLED, "throttled")                     \
    ROW(RECOVERING, "recovering")                   \
    ROW(HEALTHY, "healthy")                         \
    ROW(IDLE, "idle")

enum health {
#define AS_CONSTANT(name, text) HEALTH_##name,
    HEALTHS(AS_CONSTANT)
#undef AS_CONSTANT
};

const char *health_name(enum health health);

/* In place of an instant or a span. */
#define UNKNOWN_TIME INT64_MIN

struct condition {
    enum health health;
    mono_ms since; /* UNKNOWN_TIME if it is healthy or idle */
};

struct symptoms {
    const struct vitals *vitals;
    const struct circuit *circuit;
    const struct timeline *timeline; /* NULL for a tenant, which has none of its own */
    span_ms paused_ms;
    bool has_paused_runs;
    mono_ms paused_runs_since;
};

struct condition health_judge(const struct symptoms *symptoms, mono_ms now);
/* Whether a twentieth of the recent calls failed, or a fifth of the very last. Refusals count neither way. */
bool health_has_many_failures(const struct timeline *timeline, mono_ms now);

enum {
    WORST_TENANTS = 10
};

struct ailing_tenant {
    struct slice id;
    struct condition condition;
    struct slice detail; /* why it is suspended; else see the next two */
    int status;
    enum fault_code fault;
};

struct slice ailing_tenant_cause(const struct ailing_tenant *tenant, struct arena *arena);

/* The tenants of one connection. Zeroed, it has none. */
struct tenants_health {
    int64_t in_use;
    int64_t well;         /* these two were called lately */
    int64_t unwell;       /* in trouble, or their last attempt failed */
    mono_ms unwell_since; /* the first of those */
    int64_t troubled;     /* down, silent or failing */
    int64_t suspended;
    mono_ms troubled_since; /* the first of either that was ranked */
    struct ailing_tenant worst[WORST_TENANTS];
    size_t worst_count;
};

/* Counts one that is not suspended. */
void tenants_health_count(struct tenants_health *tenants, struct condition condition,
                          const struct vitals *vitals, mono_ms now);
/* Lists it if it is among the worst. Its text is borrowed. */
void tenants_health_rank(struct tenants_health *tenants, const struct ailing_tenant *tenant);
/* The worst that is suspended, down, silent or failing. NULL if none of those is listed. */
const struct ailing_tenant *tenants_health_worst(const struct tenants_health *tenants);
/* A connection is as well as most of its tenants, however many calls the others make. It is never down. */
struct condition tenants_health_judge(const struct tenants_health *tenants);
