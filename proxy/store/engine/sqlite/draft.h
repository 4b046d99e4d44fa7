/* Writes a whole database file beside the store's, with checksums. It gets the store's name only once it is
 * whole, so a file that is empty or unmarked is never ours to fill. Each function that fails leaves no draft,
 * and a phrase in `error`. */
#pragma once

#include "proxy/store/engine/sqlite/connection.h"

#define APPLICATION_ID "1347638350" /* "PSTN" */

MUST_USE bool draft_empty(const struct folder *folder, struct buffer *error);
/* `source` has no transaction under way. */
MUST_USE bool draft_copy(const struct folder *folder, sqlite3 *source, struct buffer *error);
/* Any file that it replaces must be closed. */
MUST_USE bool draft_adopt(const struct folder *folder, struct buffer *error);
