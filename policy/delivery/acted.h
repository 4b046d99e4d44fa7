/* Whether the API may have acted on a call. Repeats, faults, pages and replays all go by what is decided
 * here.
 *
 * A rule of `treat` may add doubt to what happened on the wire, but takes none away unless it says `"acted":
 * false`. Whether the call is safe to repeat is an argument, so it may differ from one moment to the next. */
#pragma once

#include "policy/delivery/outcome.h"
#include "policy/runs/state.h"

/* What became of an answer. The less use Postern could make of it, the less its status rules out. */
enum answer_fate {
    ANSWER_HEEDED,     /* it was delivered, or is a reason to ask again: only a 5xx leaves doubt */
    ANSWER_UNEXPECTED, /* it failed the call, which a success can do too */
    ANSWER_LOST,       /* it was to be the call's answer, but nobody will get it */
};

/* Whether it does no harm for two APIs to act on a call with this method. */
bool method_only_fetches(struct slice method);

/* For one ask. `fate` does not matter if it has no answer, or none yet. */
bool may_have_acted(const struct outcome *outcome, enum answer_fate fate);

/* A fault's `outcomeUnknown`, after one more ask. */
bool outcome_is_unknown(bool was_unknown, const struct outcome *outcome);

/* Whether a fault needs `outcomeUnknown` although each ask was answered: an earlier answer, such as a 500,
 * left doubt, and the fault's own `upstream_status` (0 if it has none) would not tell the caller so. */
bool fault_hides_doubt(bool is_in_doubt, int upstream_status);

/* What is known when a run's call has ended. */
struct evidence {
    enum exposure earlier;
    bool safe;
    bool last_may_have_acted;
    bool any_may_have_acted;
};

enum exposure exposure_after(const struct evidence *evidence);
