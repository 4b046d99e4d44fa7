/* What the store holds of each connection that may need a person: unfinished runs, failed runs and suspended
 * tenants. It is counted in the background, in small steps with rests between, so reading it costs nothing
 * and counting takes a few percent of the store's time at most. Where a count takes several steps, a run that
 * changes its state meanwhile may be missed or met twice. */
#pragma once

#include "policy/status/run_counts.h"
#include "policy/value/map.h"

/* A connection that has any of those, whether or not it is still in the configuration. */
struct census_entry {
    struct map_entry by_name;
    struct slice name;
    struct run_counts runs;
    struct trend trend;
    struct tenants_health *tenants; /* those that are suspended, or NULL */
};

struct census {
    struct map entries;
    mono_ms taken_at; /* when its count began; 0 if there has been none */
    int64_t failed;   /* in all */
    struct arena arena;
};

/* The last one that was finished. It is valid for this turn of the loop. Unless that is very fresh, another
 * is begun, for the next look. */
const struct census *census_look(void);

void census_start(void);
void census_stop(void);
