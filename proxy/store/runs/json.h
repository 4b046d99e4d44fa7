/* A run as its users see it. For any thread. */
#pragma once

#include "policy/value/json.h"
#include "proxy/store/runs/run.h"

/* A notice has this as its body, so for a finished run it is all that GET /_runs/ID gives. */
cJSON *run_to_json(const struct stored_run *run, enum run_wait wait);
