/* A small file that says how much of the log has been synced.
 *
 * SQLite takes the first bad frame of a log for its end, since a power cut leaves such a frame. Only
 * something outside the log can tell that from damage. The witness is written after the log's sync and needs
 * none of its own: a power cut may leave it behind the log, but never ahead. */
#pragma once

#include "proxy/store/engine/sqlite/folder.h"

#define WITNESS_FILE "witness"

enum {
    LOG_HEADER_BYTES = 32
};

/* A zeroed one says nothing. */
struct testimony {
    uint8_t log_header[LOG_HEADER_BYTES];
    uint32_t frames; /* so many are synced in the log that has that header */
    bool spent;      /* the database has all of them, so the log may go */
    bool damaged;    /* a Postern met damage that the next might not meet for a while */
};

/* A witness that is missing or damaged says nothing. Nor does one beside a database without checksums, which
 * never had one and so was put there from a backup. Call it while SQLite has no connection to that. */
struct testimony witness_read(const struct folder *folder);
/* Returns a descriptor, having made the file if need be, or -1. */
int witness_open(const struct folder *folder);
bool witness_write(int descriptor, const struct testimony *testimony);
