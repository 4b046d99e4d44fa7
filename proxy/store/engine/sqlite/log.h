/* Reads the write-ahead log without SQLite, which would drop what follows a bad frame and say nothing. The
 * format is in sqlite.org/fileformat2.html, section 4. */
#pragma once

#include "proxy/store/engine/sqlite/witness.h"

enum {
    FRAME_HEADER_BYTES = 24
};

static inline int64_t log_frame_offset(size_t index, size_t page_bytes)
{
    return (int64_t)(LOG_HEADER_BYTES + index * (FRAME_HEADER_BYTES + page_bytes));
}

struct frame {
    uint32_t page;           /* 0 if the frame is damaged or missing */
    uint32_t database_pages; /* 0 unless it ends a transaction */
    uint64_t sum;            /* see page_sum() */
};

enum log_verdict {
    LOG_SOUND,   /* it may end in a torn frame that was never synced */
    LOG_SPENT,   /* it is not whole, but the database has all that it held. It must not be replayed */
    LOG_DAMAGED, /* it has lost its header, or a frame that was synced */
};

struct log {
    enum log_verdict verdict;
    uint8_t header[LOG_HEADER_BYTES]; /* the witness's, if its own is damaged */
    struct frame *frames;             /* those of committed transactions */
    size_t count;
    bool end_is_known; /* if not, transactions of unknown number are lost after the frames */
};

/* False, with errno set, if the log is there but cannot be opened. */
MUST_USE bool log_read(struct log *log, const struct folder *folder, const struct testimony *testimony,
                       size_t page_bytes);
void log_release(struct log *log);
