/* Turns a store of format 1, as Postern 0.1 wrote it, into one that is the same as a new one. */
#pragma once

#include "proxy/store/format/progress.h"

/* Inside a transaction that has the store to itself. */
void migrate_from_1(struct progress *progress);
