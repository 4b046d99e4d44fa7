/* Makes salvaged rows agree with each other, so that nothing unsafe is sent twice, and nothing that has lost
 * a part looks whole. */
#pragma once

#include "policy/value/arena.h"
#include "proxy/store/engine/sql.h"

/* Inside a transaction of a draft in the current format, after salvage_rows(). Appends a paragraph to
 * `report` for each kind of thing that it has done to runs, with their ids. `statements` must outlive the
 * draft. */
void mend_store(struct database *draft, struct arena *statements, struct buffer *report);
