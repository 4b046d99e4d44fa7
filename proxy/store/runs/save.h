/* What the owner of a claim writes: notes while the run holds its slot, and the outcome that ends the claim.
 */
#pragma once

#include "proxy/io/body.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/runs/upload.h"

/* What a crash would find. */
struct standing {
    int64_t attempts;
    struct slice progress;
    enum exposure exposure;
    struct slice bound_to;
    enum run_wait wait;
};

struct store_note {
    struct store_job job;
    const struct stored_run *run; /* as it was claimed */
    struct standing standing;
    enum exposure asking;
    bool is_awaited; /* by an ask */

    int64_t written; /* 0 if the claim is lost */
};

/* Synced if it is awaited. */
void store_note(struct store_note *note);

struct saved_answer {
    int status; /* 0 leaves the last answer as it is */
    int treated_as;
    bool kept; /* false keeps only the status */
    struct slice headers;
    struct slice body;
    const struct body *file; /* if there is one, it has the body */
};

struct saved_page {
    struct slice rows;
    int64_t count;
    struct slice cursor;
    int64_t digest; /* each is 0 if there is none */
    int64_t next_digest;
    bool safe;               /* to ask for again */
    const struct body *file; /* if there is one, it has the rows */
};

enum saving {
    SAVE_DONE,
    SAVE_REFUSED,  /* the claim is lost */
    SAVE_REPEATED, /* the walk has read its next page before, and nothing was written */
};

struct store_save {
    struct store_job job;
    const struct stored_run *run; /* as it was claimed */
    struct standing standing;
    enum run_state state;
    store_ms at; /* when it is due again, or when it ended */
    struct slice lane;
    enum fault_code fault;
    struct slice detail;
    struct saved_answer answer;
    bool has_page;
    struct saved_page page;

    enum saving saving;

    /* The store's own. */
    int64_t written;
    struct upload upload;
};

void store_save(struct store_save *save);
/* Of the answer's body and the rows that it writes. */
int64_t store_save_bytes(const struct store_save *save);
