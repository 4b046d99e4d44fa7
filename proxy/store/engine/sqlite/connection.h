/* Opens a SQLite connection to a file in a store's folder, and words its failures. */
#pragma once

#include <sqlite3.h>

#include "proxy/store/engine/sqlite/folder.h"

/* `flags` are added to those of open(), and `vfs` may be NULL. Returns NULL with a phrase in `error`. */
sqlite3 *connection_open(const struct folder *folder, const char *name, int flags, const char *vfs,
                         struct buffer *error);
/* Appends the cause of the connection's last failure. */
void connection_explain(sqlite3 *connection, struct buffer *out);
/* Whether that failure shows that the file is damaged. */
bool connection_met_damage(sqlite3 *connection);

/* Whether `statements` succeed, and their first value is `expected`. */
MUST_USE bool connection_gives(sqlite3 *connection, const char *statements, const char *expected);
/* The value of a PRAGMA, or 0 if it fails. */
int64_t connection_number(sqlite3 *connection, const char *pragma);
