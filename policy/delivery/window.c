#include "policy/delivery/window.h"

int64_t window_run_share(const struct rate *rate)
{
    return rate->limit - rate->limit / 5;
}

int64_t window_tenant_share(const struct rate *rate)
{
    return GREATER(rate->limit / 4, 1);
}

int64_t window_used(const struct window *window, const struct rate *rate, mono_ms now)
{
    return now < window->opened + rate->ms ? window->calls : 0;
}

span_ms window_wait(const struct window *window, const struct rate *rate, bool run, mono_ms now)
{
    if (rate->limit == 0 || window_used(window, rate, now) == 0)
        return 0;
    bool full = window->calls >= rate->limit || (run && window->runs >= window_run_share(rate));
    return full ? window->opened + rate->ms - now : 0;
}

void window_open_next(struct window *window, mono_ms opened)
{
    *window = (struct window){.opened = opened, .serial = window->serial + 1};
}

void window_give_back(struct window *window, uint64_t serial)
{
    if (window->serial == serial && window->calls > window->runs)
        window->calls--;
}

void window_admit(struct window *window, const struct rate *rate, bool run, mono_ms now)
{
    if (rate->limit == 0)
        return;
    if (window_used(window, rate, now) == 0)
        window_open_next(window, now);
    window->calls++;
    window->runs += run;
}
