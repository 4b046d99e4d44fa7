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

/* For the store's thread. These add nothing unless a run with that `id` is there. Whatever is kept is in
 * `bytes`, unless there is a `body`, which may be in a file.
 */
void parts_add_bytes(struct database *database, const struct stored_run *run, int64_t series,
                     struct slice bytes, const struct body *body);
/* `start` is how many rows the dataset holds so far. */
void parts_add_rows(struct database *database, const struct stored_run *run, int64_t start,
                    struct slice bytes, const struct body *body);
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
    size_t skipped; /* so many bytes from `next` on are left out. The piece is what follows them */

    struct buffer bytes;   /* the piece; empty if the series is gone. Its owner empties and releases it */
    enum opening unopened; /* why it failed, if a part did not open */
};

/* From its start, with no `done`. */
struct store_reading reading_of(const struct stored_run *run, int64_t series, int64_t end);
void store_read_parts(struct store_reading *reading);
