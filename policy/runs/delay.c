#include "policy/runs/delay.h"

#include <math.h>

#include "policy/delivery/wait_text.h"
#include "policy/value/instant.h"

#define LONGEST_MS (366 * DAY_MS)

/* A caller that subtracts two times may be late, and get a negative number. */
static bool read_seconds(struct slice text, double *seconds)
{
    bool negative = slice_starts_with(text, SLICE("-"));
    if (!decimal_read(slice_skip(text, negative), seconds))
        return false;
    *seconds = negative ? 0 : *seconds;
    return true;
}

const char *delay_read(struct slice text, wall_ms now, struct delay *delay)
{
    *delay = (struct delay){.given = true};
    double seconds = 0;
    if (read_seconds(text, &seconds)) {
        if (seconds * SECOND_MS > LONGEST_MS)
            return "at most a year ahead; a number counts seconds from now, and is no epoch time";
        delay->span_ms = (span_ms)ceil(seconds * SECOND_MS);
        return NULL;
    }
    wall_ms instant = 0;
    if (!instant_from_rfc3339(text, &instant))
        return "a number of seconds from now, or an RFC 3339 time with its offset, such as "
               "2027-01-31T09:00:00Z";
    delay->until = instant > now ? instant : 0;
    return instant - now > LONGEST_MS ? "at most a year ahead" : NULL;
}
