#include "policy/delivery/circuit.h"

span_ms circuit_wait(const struct circuit *circuit, mono_ms now)
{
    return circuit->state == CIRCUIT_CLOSED ? 0 : GREATER(circuit->until - now, 0);
}

struct circuit_pass circuit_admit(struct circuit *circuit, const struct circuit_settings *settings,
                                  mono_ms now)
{
    assert(circuit_wait(circuit, now) == 0);
    if (circuit->state == CIRCUIT_CLOSED)
        return (struct circuit_pass){.epoch = circuit->epoch};
    circuit->state = CIRCUIT_PROBING;
    circuit->until = now + settings->open_ms;
    return (struct circuit_pass){.epoch = ++circuit->epoch, .probe = true};
}

bool circuit_allows(const struct circuit *circuit, struct circuit_pass pass)
{
    return circuit->state == CIRCUIT_CLOSED || pass.epoch == circuit->epoch;
}

enum circuit_result circuit_judge(const struct outcome *last)
{
    if (!last->fault)
        return status_is_server_error(last->status) ? CIRCUIT_FAILURE : CIRCUIT_SUCCESS;
    /* Of the faults that an ask can meet, only these are not the API's doing. */
    return last->fault == FAULT_OVERLOADED || last->is_callers_limit ? CIRCUIT_NEITHER : CIRCUIT_FAILURE;
}

static enum circuit_change open_until(struct circuit *circuit, mono_ms until)
{
    circuit->state = CIRCUIT_OPEN;
    circuit->until = until;
    circuit->epoch++;
    return CIRCUIT_OPENED;
}

enum circuit_change circuit_record(struct circuit *circuit, const struct circuit_settings *settings,
                                   struct circuit_pass pass, enum circuit_result result, mono_ms now)
{
    if (settings->failures == 0 || pass.epoch != circuit->epoch)
        return CIRCUIT_UNCHANGED;
    bool probing = circuit->state == CIRCUIT_PROBING;
    switch (result) {
    case CIRCUIT_SUCCESS:
        circuit->failures = 0;
        circuit->state = CIRCUIT_CLOSED;
        circuit->closed_at = probing ? now : circuit->closed_at;
        return probing ? CIRCUIT_RECOVERED : CIRCUIT_UNCHANGED;
    case CIRCUIT_FAILURE:
        circuit->failures++;
        circuit->opened_at = probing ? circuit->opened_at : now;
        if (probing || circuit->failures >= settings->failures)
            return open_until(circuit, now + settings->open_ms);
        break;
    case CIRCUIT_NEITHER:
        if (probing)
            open_until(circuit, now); /* so that the next call probes */
        break;
    }
    return CIRCUIT_UNCHANGED;
}

void circuit_configure(struct circuit *circuit, const struct circuit_settings *settings, mono_ms now)
{
    if (settings->failures == 0)
        *circuit = (struct circuit){.epoch = circuit->epoch + 1};
    circuit->until = LESSER(circuit->until, now + settings->open_ms);
}
