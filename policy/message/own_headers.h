/* The Postern-* fields of a request. One that is misspelt must not be dropped as if it had been obeyed. */
#pragma once

#include "policy/runs/delay.h"
#include "policy/value/fault.h"
#include "policy/value/headers.h"

/* What they ask for. Fields that are zero were not given. */
struct own_headers {
    /* These two are set before the rest are read. */
    bool is_run;
    wall_ms read_at;

    span_ms timeout_ms;
    struct slice tenant;
    struct slice order;
    struct delay delay;
};

/* Returns a `bad_request`, or FAULT_NONE. */
MUST_USE struct fault own_headers_read(const struct headers *headers, struct own_headers *own,
                                       struct arena *arena);
/* Postern-Tenant alone, which routing needs first. Its `data` is NULL if there is none. */
struct slice own_headers_tenant(const struct headers *headers);
