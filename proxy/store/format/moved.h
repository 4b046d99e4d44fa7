/* The mark that `store copy` leaves in its source, so that no run is sent from both places. It is a file, so
 * that whoever wants the folder back can delete it. Use these only while the folder's database is open. */
#pragma once

#include "proxy/store/engine/sql.h"

enum moved_mark {
    NOT_MOVED,
    MOVING, /* the copy was about to be committed, and may have been */
    MOVED,
};

enum moved_mark moved_read(const char *folder);
/* Changes the mark for good, or else fails the database. */
void moved_write(struct database *database, const char *folder, enum moved_mark mark);
/* Refuses the database if its folder has a mark. */
void moved_refuse(struct database *database, const char *folder);
