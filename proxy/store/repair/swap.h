/* Puts a repaired database in the place of the damaged one, which is kept. Once it has begun, the store does
 * not open until it has ended, and after a kill it can be ended from where it stood. */
#pragma once

#include "proxy/store/engine/sqlite/folder.h"

/* The folder, within the store's, in which the repaired database is made. */
#define DRAFT_FOLDER "repairing"

/* Removes what an earlier repair has left there, unless its swap has begun. */
void swap_clear_draft(const struct folder *folder);

/* For a draft that is closed. False with errno set, as is the next. */
MUST_USE bool swap_begin(const struct folder *folder, struct slice report);
bool swap_has_begun(const struct folder *folder);
/* Gives the name of the folder that now has the original and the report, and the report itself. */
MUST_USE bool swap_end(const struct folder *folder, struct buffer *kept, struct buffer *report);
