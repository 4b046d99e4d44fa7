#include "proxy/store/clutter.h"

static _Atomic span_ms usual_scan_ms;

/* One slow scan may only have met a busy server. */
void clutter_note(span_ms scan_ms)
{
    static span_ms last;
    usual_scan_ms = GREATER(LESSER(scan_ms, last), 0);
    last = scan_ms;
}

span_ms clutter_gap(int parts)
{
    span_ms scan_ms = usual_scan_ms;
    return scan_ms < 2 ? 0 : LESSER(parts * scan_ms, MINUTE_MS);
}
