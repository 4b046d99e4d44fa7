/* The policy settings, which `defaults`, connections and functions all take. */
#include "policy/settings/table/rows.h"

#define STRUCT struct retry_policy
static const struct setting retry_settings[] = {
    {"times", &kind_number, FIELD(times), "Repeats after the first ask.", RANGE(0, 10), DEFAULT(3),
     BUT_FOR(PROFILE_EVENT, 2)},
    {"status", &kind_repeatable, FIELD(status), "Statuses that are added to the repeatable set.",
     DEFAULT([])},
    {"never", &kind_outcomes, FIELD(never), "What is never asked again. It wins over everything.",
     DEFAULT([])},
    {"baseMs", &kind_number, FIELD(base_ms), "The first wait. Each further one is twice as long.",
     RANGE(1, HOUR_MS), DEFAULT(250)},
    {"maxMs", &kind_number, FIELD(max_ms), "The ceiling on a wait in place.", RANGE(1, 30000),
     DEFAULT(30000)},
    {"deadlineMs", &kind_number, FIELD(deadline_ms), "No repeat starts later than this after the first ask.",
     RANGE(1, HOUR_MS), DEFAULT(3600000)},
    {0},
};
static const struct section retry_section = {"retry", retry_settings};
#undef STRUCT

#define STRUCT struct treat_rule
static const struct setting rule_settings[] = {
    {"status", &kind_status_or_list, FIELD(status), "The API's own statuses that the rule is for.",
     DEFAULT("2xx")},
    {"at", &kind_pointer, FIELD(at), "Where the value is in a JSON body."},
    {"header", &kind_header_name, FIELD(header), "The header that holds the value, in place of `at`."},
    {"is", &kind_treat_values, FIELD(is),
     "What the value must be. Without it, any that is not empty matches."},
    {"waitAt", &kind_pointer, FIELD(wait_at), "Where the body says how many seconds to wait."},
    {"as", &kind_number, FIELD(as), "The status that policy goes by.", RANGE(200, 599), REQUIRED},
    {"acted", &kind_boolean, FIELD(acted),
     "`false` says that the API did nothing, so that even an unsafe call may be sent again.", DEFAULT(true)},
    {0},
};
static const struct section rule_section = {"rule", rule_settings};
#undef STRUCT

static const char *const profiles[] = {[PROFILE_CALL] = "call", [PROFILE_EVENT] = "event"};

#define STRUCT struct policy
static const struct setting policy_settings[] = {
    {"profile", &kind_choice, FIELD(profile),
     "`call` never risks doing something twice. `event` is for a receiver that drops duplicates by key.",
     CHOICES(profiles, PROFILE_CALL), DEFAULT("call"), BUT_FOR(PROFILE_EVENT, "event")},
    {"retry", &kind_section, FIELD(retry), "When a failed ask is repeated. It merges key by key.",
     .section = &retry_section, DEFAULT({})},
    {"idempotent", &kind_boolean, FIELD(idempotent),
     "The API can safely get this call twice, whatever its method.", DEFAULT(false),
     BUT_FOR(PROFILE_EVENT, true)},
    {"idempotentMs", &kind_number_or_null, FIELD(idempotent_ms),
     "How long the API remembers a key, and so how long `idempotent` holds. `null` is for ever.",
     RANGE(1, YEAR_MS), DEFAULT(82800000), BUT_FOR(PROFILE_EVENT, null)},
    {"idempotencyHeader", &kind_added_header_or_null, FIELD(idempotency_header),
     "The header that carries the call's idempotency key. `null` sends none.", DEFAULT("Idempotency-Key")},
    {"connectTimeoutMs", &kind_number, FIELD(connect_timeout_ms), "The time for DNS, TCP and TLS together.",
     RANGE(1, 600000), DEFAULT(5000)},
    {"timeoutMs", &kind_number, FIELD(timeout_ms), "The longest silence from the API.", RANGE(1, 600000),
     DEFAULT(300000), BUT_FOR(PROFILE_EVENT, 10000)},
    {"totalMs", &kind_number_or_null, FIELD(total_ms),
     "The longest time until a direct call's answer begins, or until an ask of a run ends. `null` is no "
     "limit.",
     RANGE(1, DAY_MS), DEFAULT(null)},
    {"treat", &kind_treat_rules, FIELD(treat),
     "Rules that say what an answer really means. The first that matches wins.", .section = &rule_section,
     DEFAULT([])},
    {"expect", &kind_expectation, FIELD(expect),
     "The statuses that count as an answer. Without it any does, but for runs and pages only 2xx."},
    {"pauseOn", &kind_statuses, FIELD(pause_on), "Statuses that make a call or run wait as the API asks.",
     DEFAULT([])},
    {"fallback", &kind_fallback, FIELD(fallback),
     "The connections that a call goes on to, in turn, when its own refuses it or its repeats run out.",
     DEFAULT([])},
    {"fallbackAfterSend", &kind_boolean, FIELD(fallback_after_send),
     "A call that is safe to repeat falls back even though an API may have acted on it, so both may act.",
     DEFAULT(false)},
    {"async", &kind_async, FIELD(async),
     "Every call becomes a run. With `\"wait\"` its caller waits for the answer, as for a direct call.",
     DEFAULT(false), .needs_store = true},
    {"redeliverMs", &kind_spans, FIELD(redeliver_ms), "The waits before a run's further rounds of asks.",
     DEFAULT([ 5000, 60000, 300000, 1800000 ]),
     BUT_FOR(PROFILE_EVENT, [ 5000, 300000, 1800000, 7200000, 18000000, 36000000, 36000000 ]),
     .needs_store = true},
    {"onEnd", &kind_function_name_or_null, FIELD(on_end),
     "The function that gets a run's JSON, as a run of its own, when that run ends.", DEFAULT(null),
     .needs_store = true},
    {"onEndStates", &kind_end_states, FIELD(on_end_states), "The ends that `onEnd` is told of.",
     DEFAULT([ "done", "failed" ])},
    {0},
};
const struct section policy_section = {"policy", policy_settings};
#undef STRUCT
