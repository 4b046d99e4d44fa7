/* A run's progress and its latest asks, as its row keeps them: lines of text, which any version can read.
 *
 * They ride on the writes that a run makes anyway. What an API said in a failed ask is far longer, and is
 * written once, elsewhere: see store/runs/excerpts.h. */
#pragma once

#include "proxy/call/attempts.h"
#include "proxy/store/runs/run.h"

/* The asks that came before those of a run's present call: of its earlier pages, or before a replay. */
struct run_past {
    const struct ask_record *asks; /* the latest of them */
    size_t ask_count;
    int64_t total; /* of all, so that each ask of a run's life has a number of its own */
};

struct run_history {
    struct run_past past;
    struct call_history call;
};

/* Needs the run's history. An ask that was cut before it could be written down is filled in. */
struct run_history history_unpack(const struct stored_run *run, struct arena *arena);
/* For the write that sets the run's `attempts`. It keeps the last KEPT_ASKS, or for the audit record up to a
 * hundred of the present call, so that a run that is parked again and again does not grow. */
struct slice history_pack(const struct run_history *history, const struct stored_run *run, int64_t attempts,
                          struct arena *arena);
/* The past once the present call is part of it. */
struct run_past history_past(const struct run_history *history, struct arena *arena);
