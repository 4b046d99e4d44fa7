/* Makes or opens the SQLite file in a store's folder, and refuses one that is not sound. */
#pragma once

#include "proxy/store/engine/sqlite/connection.h"
#include "proxy/store/engine/sqlite/guard.h"

struct sqlite_file {
    sqlite3 *connection;
    struct guard *guard; /* NULL if the file has no checksums */
    bool was_read_through;
};

enum file_verdict {
    FILE_OPEN,
    FILE_REFUSED,
    FILE_DAMAGED
};

enum file_check {
    CHECK_FOR_START,
    CHECK_FOR_REPAIR /* is thorough at any size, and does not go by what an earlier Postern met */
};

/* Unless it is FILE_OPEN, there is a phrase in `error`, and nothing that was there has changed. */
MUST_USE enum file_verdict sqlite_file_open(struct sqlite_file *file, const struct folder *folder,
                                            enum file_check check, struct buffer *error);
/* Unless `checkpoint`, a log that was there at the opening stays as it is. The file may be closed already. */
void sqlite_file_close(struct sqlite_file *file, bool checkpoint);

/* Appends the cause of the connection's last failure. Returns whether that is damage. */
bool sqlite_file_explain(const struct sqlite_file *file, struct buffer *out);
