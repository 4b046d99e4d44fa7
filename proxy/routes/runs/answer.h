/* The headers of a run's stored answer, for one caller. */
#pragma once

#include "proxy/http/server/caller.h"

/* `base` is the caller's way to `connection`, the run's own. The links of a fallback's answer lead to that.
 */
struct headers answer_headers_for(struct caller *caller, struct slice packed, struct slice connection,
                                  struct slice base);
