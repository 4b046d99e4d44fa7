/* What is too large for a run's row is kept in parts, so that it can be written and read a piece at a time,
 * and from any place at the same cost. */
#pragma once

#include "policy/value/uuid.h"
#include "proxy/io/body.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/runs/run.h"

/* The most that a body may have and still be kept in one row. An answer's is the run's own, and so is
 * smaller. */
#define INLINE_REQUEST_BYTES (16 * KIB)
#define INLINE_ANSWER_BYTES (2 * KIB)
#define PART_BYTES (128 * KIB)

enum {
    SERIES_REQUEST = -1, /* counts bytes */
    SERIES_DATASET = 0,  /* counts rows */
    /* An answer's series is the fence that it was saved under, so a reader never mixes two answers. */
};

/* What is to be kept: `bytes`, unless there is a `body`, which may be in a file. */
struct content {
    struct slice bytes;
    const struct body *body;
};

int64_t content_length(struct content content);

/* How much of a page has been added, after the `items` that its run had. */
struct rows_place {
    int64_t offset;
    int64_t count;
};

/* For the store's thread. These add nothing unless a run with that `id` is there, or they add the request of
 * one that has been promised its `number`. Those that add some go on from where they are told, until `enough`
 * bytes are added, and say how far they came. */
void parts_add_bytes(struct database *database, const struct stored_run *run, int64_t series,
                     struct content content);
void parts_add_some_bytes(struct database *database, const struct stored_run *run, int64_t series,
                          struct content content, int64_t *offset, int64_t enough);
void parts_add_some_rows(struct database *database, const struct stored_run *run, struct content content,
                         struct rows_place *place, int64_t enough);
/* Deletes the parts that reach past `end`. */
void parts_cut(struct database *database, const struct stored_run *run, int64_t series, int64_t end);
/* For the same thread, and valid until the next call. Empty at the end, and if a file cannot be read. */
struct slice parts_read_body(const struct body *body, int64_t offset);

/* Reads the next piece of a series. Submit it again and again, until `next` has reached `end`. */
struct store_reading {
    struct store_job job;
    int64_t run;
    struct uuid id;
    int64_t series;
    int64_t next;
    int64_t end;
    bool may_be_unsynced; /* they are the rows of an unfinished walk in a folder */
    struct store_job sync;
    size_t skipped; /* so many bytes from `next` on are left out. The piece is what follows them */

    struct buffer bytes;   /* the piece; empty if the series is gone. Its owner empties and releases it */
    enum opening unopened; /* why it failed, if a part did not open */
};

/* From its start, with no `done`. */
struct store_reading reading_of(const struct stored_run *run, int64_t series, int64_t end);
void store_read_parts(struct store_reading *reading);
