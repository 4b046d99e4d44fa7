/* The starts of the answers to a run's failed asks. Each is a row that is written once. */
#pragma once

#include "policy/value/uuid.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/runs/run.h"

enum {
    KEPT_ASKS = 50,
    ASK_EXCERPT_BYTES = 1024 /* the most that one holds, and what each counts against `maxBytes` */
};

struct excerpt {
    int64_t ask; /* its number in the run's life, from 1 */
    struct slice text;
};

/* Copies what it needs, and drops those that this pushes out of the last KEPT_ASKS. It writes nothing once
 * the claim on `run` is over, so it must come before the save. Nothing waits for it, and it is not tried
 * again. */
void store_excerpt(const struct stored_run *run, struct excerpt excerpt);

/* A run with its excerpts. */
struct store_story {
    struct store_job job;
    struct slice id;

    bool found;
    struct stored_run run; /* its history */
    struct excerpt excerpts[KEPT_ASKS];
    size_t excerpt_count;
    struct arena arena; /* the owner releases it */
};

void store_read_story(struct store_story *story);
