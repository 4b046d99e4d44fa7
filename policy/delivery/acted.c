#include "policy/delivery/acted.h"

#include "policy/settings/settings.h"

static bool status_leaves_doubt(int status, enum answer_fate fate)
{
    bool took_effect = status_is_success(status) || status == 303;
    return status >= 500 || fate == ANSWER_LOST || (fate == ANSWER_UNEXPECTED && took_effect);
}

bool method_only_fetches(struct slice method)
{
    return slice_equals(method, SLICE("GET")) || slice_equals(method, SLICE("HEAD"));
}

bool may_have_acted(const struct outcome *outcome, enum answer_fate fate)
{
    if (outcome->fault || !outcome->status)
        return outcome->sent;
    if (outcome->did_not_act)
        return false;
    return status_leaves_doubt(outcome->status, fate) ||
           status_leaves_doubt(outcome->own_status, ANSWER_UNEXPECTED);
}

/* An answer speaks of its own ask: a 429 or a 401 does not say what became of one that was lost before it. */
bool outcome_is_unknown(bool was_unknown, const struct outcome *outcome)
{
    return was_unknown || (outcome->fault && outcome->sent);
}

bool fault_hides_doubt(bool is_in_doubt, int upstream_status)
{
    return is_in_doubt && !status_leaves_doubt(upstream_status, ANSWER_UNEXPECTED);
}

enum exposure exposure_after(const struct evidence *evidence)
{
    /* An unsafe call is never sent again once the API may have acted, so only its last ask can have. */
    if (!evidence->safe)
        return evidence->last_may_have_acted ? EXPOSURE_UNSAFE : EXPOSURE_NONE;
    bool exposed = evidence->earlier || evidence->last_may_have_acted || evidence->any_may_have_acted;
    return exposed ? EXPOSURE_SAFE : EXPOSURE_NONE;
}
