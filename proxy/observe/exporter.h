/* Takes finished spans to the collector, in batches. Whatever that does, the exporter holds a bounded amount
 * of memory and makes no call wait: it drops spans instead, and counts them. For the loop's thread. */
#pragma once

#include "policy/settings/settings.h"
#include "policy/status/timeline.h"

/* At the start, and before each reload takes effect. It keeps a reference while they have `traces`. */
void exporter_configure(struct settings *settings);
/* Gives what it holds one more try, running the loop for two seconds at most, and for less if the stop has
 * been slow so far. Call it before the pool closes. */
void exporter_close(mono_ms stop_began);

/* NULL if no spans are wanted. */
const struct traces_settings *exporter_settings(void);

/* Where to append one span and a comma, at once. NULL if the span has to be dropped. */
struct buffer *exporter_take_span(void);

struct exporter_statistics {
    uint64_t exported; /* spans that the collector accepted */
    uint64_t dropped;
    struct spell losses;
};

struct exporter_statistics exporter_statistics(void);
