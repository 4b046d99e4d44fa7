/* What a folder needs between its transactions: checkpoints, its reserve, giving back the room of what was
 * deleted, and reading it through for damage. Each step takes some milliseconds. For the store's thread. */
#pragma once

#include "proxy/store/engine/sqlite/file.h"

struct chores {
    struct sqlite_file *file;
    struct folder *folder;
    int64_t page_bytes;
    int64_t most_bytes; /* that the reserve and the log were sized for */

    mono_ms seek_room_at;
    mono_ms shrink_at;
    mono_ms patrol_at;
    mono_ms worked_at; /* when the last transaction began */
    int64_t patrol_offset;
    int64_t step_pages;
    bool is_rationed; /* the database's growth */
    bool shrinking;
    bool in_step;
    bool has_deleted;   /* rows, which free pages and the log may still show */
    int64_t used_bytes; /* -1 until the transaction under way has needed it */
};

/* Writes nothing. `chores` must not move after this. */
void chores_start(struct chores *chores, struct sqlite_file *file, struct folder *folder);
/* Does what cannot wait for a pause in the work. */
void chores_before_transaction(struct chores *chores);
/* Does a step of what is due. Returns when the next is. */
mono_ms chores_while_idle(struct chores *chores);

/* Inside a transaction: whether the file has room for `bytes` more within the limit. If so, they count. */
bool chores_admit(struct chores *chores, int64_t bytes);
/* Copies the log to the database, and gives its room back. */
bool chores_empty_log(struct chores *chores);
