/* Stands between SQLite and its two files, as a VFS shim (sqlite.org/vfs.html), so that damage is never taken
 * for data. It puts a checksum on each page of the database, remembers one for each frame of the log, checks
 * them at every read, and keeps the witness. Once it has met damage, it lets nothing more be written. */
#pragma once

#include <sqlite3.h>

#include "proxy/store/engine/sqlite/log.h"

struct guard;

/* For one connection, which must be closed before the guard is freed. `log` is what SQLite will recover. */
struct guard *guard_new(const struct folder *folder, const struct testimony *testimony,
                        const struct log *log);
void guard_free(struct guard *guard);
/* To open the connection with. */
const char *guard_vfs_name(const struct guard *guard);

/* Follows each commit, after which the log has `frames`. False if some of those may never reach the disk,
 * whatever later syncs say. Only a checkpoint mends that. */
bool guard_committed(struct guard *guard, int frames);

/* Checks up to `count` bytes of the database from `*offset`, and moves that on: to 0 once it is at the end.
 * False if it cannot before the next checkpoint. */
bool guard_patrol(struct guard *guard, int64_t *offset, int64_t count);

/* A phrase, or NULL while it has met none. */
const char *guard_damage(const struct guard *guard);
/* For damage that SQLite found. The first phrase is the one that is kept. */
PRINTF_LIKE(2, 3) void guard_note_damage(struct guard *guard, const char *format, ...);
/* Has the witness say that there is damage, until a repair. */
void guard_record_damage(struct guard *guard);
