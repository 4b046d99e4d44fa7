#include "policy/value/span.h"

#include <inttypes.h>

const char *spell_span(struct arena *arena, span_ms span)
{
    static const struct {
        span_ms size;
        const char *name;
    } units[] = {{DAY_MS, "d"}, {HOUR_MS, "h"}, {MINUTE_MS, "min"}, {SECOND_MS, "s"}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        double amount = (double)span / (double)units[i].size;
        if (amount >= 1)
            return arena_format(arena, amount < 10 ? "%.2g %s" : "%.0f %s", amount, units[i].name).data;
    }
    return arena_format(arena, "%" PRId64 " ms", span).data;
}
