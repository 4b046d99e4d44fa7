/* Tells a database's `progress` what a long opening is doing. */
#pragma once

#include "proxy/store/engine/sql.h"

struct progress {
    struct database *database;
    mono_ms tell_at;
};

/* Nothing is told in the first second. */
struct progress progress_begin(struct database *database);
/* Passes the phrase on once a second at most. Fails the transaction if Postern is stopping. */
PRINTF_LIKE(2, 3) void progress_tell(struct progress *progress, const char *format, ...);
/* Comes between two looks at something that the opening waits for. */
void progress_pause(void);
