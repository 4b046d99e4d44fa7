/* The unfinished and failed runs of one connection, added up. Its instants are on the loop's clock. */
#pragma once

#include "policy/runs/waiting.h"
#include "policy/status/health.h"
#include "policy/status/trend.h"

struct waiting_runs {
    int64_t count;
    mono_ms oldest_at;   /* when the first of them began; these three may be UNKNOWN_TIME */
    mono_ms due_at;      /* the earliest, which may be past */
    mono_ms next_try_at; /* the earliest */
    int64_t parked;      /* of `count`; the rest are queued */
};

/* With a status, or else a fault. */
struct failed_runs {
    int status;
    enum fault_code fault;
    int64_t count;
};

enum {
    MOST_CAUSES = 8
};

/* Zeroed, it has none. */
struct run_counts {
    int64_t running;
    int64_t delayed;                             /* by Postern-Not-Before */
    struct waiting_runs waiting;                 /* all the others */
    struct waiting_runs by_wait[RUN_WAIT_COUNT]; /* the same again */
    int64_t newest;                              /* the number of the newest of those */
    struct drift drift;

    int64_t failed;
    mono_ms first_failed_at; /* both may be UNKNOWN_TIME */
    mono_ms last_failed_at;
    struct failed_runs causes[MOST_CAUSES]; /* the most first; those that came too late have no place */
    size_t cause_count;
};

void run_counts_add_waiting(struct run_counts *counts, enum run_wait wait, struct waiting_runs more,
                            int64_t newest);
void run_counts_add_failed(struct run_counts *counts, struct failed_runs more, mono_ms first_at,
                           mono_ms last_at);

/* The reason that whoever is on call should hear of. WAIT_NONE if no run waits. */
enum run_wait run_counts_main_wait(const struct run_counts *counts);
/* Whether only a change of the configuration or of a tenant ends it. */
bool run_wait_needs_person(enum run_wait wait);
