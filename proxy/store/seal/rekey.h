/* Seals all that the store holds with the first key, in steps of one bounded transaction each. Every value
 * opens both before and after its step, so it may be given up at any point. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/seal/stretch.h"

enum rekey_stage {
    REKEY_BEGIN,
    REKEY_SEAL,
    REKEY_FORGET_KEYS,
    REKEY_SCRUB,
    REKEY_OVER
};

struct rekey_counts {
    int64_t rows;     /* that were looked at */
    int64_t sealed;   /* values */
    int64_t unopened; /* values that had to be left as they are */
};

/* Zeroed at first. Have `job` worked and call rekey_advance(), again and again until the stage is REKEY_OVER.
 */
struct rekey {
    struct store_job job;
    enum rekey_stage stage;
    struct rekey_counts counts;
    struct buffer obstacle; /* a phrase, if it is over without having sealed everything */
    bool held_up;           /* by rows that others have locked, so the next step should wait a moment */

    struct stretch stretch; /* the last that is done */
    struct {
        struct stretch stretch;
        struct rekey_counts counts;
    } step;
};

/* Sets the job's `access` and `work` for the next step. */
void rekey_prepare(struct rekey *rekey);
/* After a step that went well. One that failed may be prepared again. */
void rekey_advance(struct rekey *rekey);
/* What it is working on. */
const char *rekey_what(const struct rekey *rekey);
void rekey_release(struct rekey *rekey);
