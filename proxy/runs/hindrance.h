/* Says why a run is not being sent. What holds a whole connection is as this replica sees it. */
#pragma once

#include "proxy/store/runs/run.h"

struct hindrance {
    enum run_wait wait;
    span_ms least_ms; /* that it will last, as far as that is known */
};

/* Needs the run's summary. WAIT_NONE if it is finished, or is being asked. */
struct hindrance hindrance_of(const struct stored_run *run);
