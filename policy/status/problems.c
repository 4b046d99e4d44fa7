#include "policy/status/problems.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/status/command.h"
#include "policy/status/failure.h"
#include "policy/value/memory.h"

/* Only a call can close a circuit, so one that nobody calls stays open, and harms nobody. */
#define UNCALLED_MS (10 * MINUTE_MS)
#define SHORT_LINE_MS MINUTE_MS
#define BEARABLE_WAIT_MS (5 * MINUTE_MS)
#define AUDIT_DROP_SHOWN_MS (15 * MINUTE_MS)

enum {
    NEARLY_FULL_PERCENT = 90,
    MANY_ASKS = 3,
    MANY_DENIALS = 20,
    HANGING_PARTS = 20, /* one call in so many */
    MANY_STRAYS = 10,   /* fewer may be a browser, or someone trying things out */
};

const char *severity_name(enum severity severity)
{
    static const char *const names[] = {"ok", "notice", "warning", "critical"};
    return names[severity];
}

const char *problem_kind_name(enum problem_kind kind)
{
    static const char *const names[] = {
#define AS_NAME(name, text) text,
        PROBLEM_KINDS(AS_NAME)
#undef AS_NAME
    };
    return names[kind];
}

#define WORDS(...) arena_format(&problems->arena, __VA_ARGS__)

/* The result is valid until the next is added. */
static struct problem *add(struct problems *problems, enum problem_kind kind, enum severity severity,
                           mono_ms since, struct slice title)
{
    if (problems->count == problems->capacity) {
        problems->capacity = 2 * problems->capacity + 8;
        problems->items = memory_resize(problems->items, problems->capacity * sizeof *problems->items);
    }
    struct problem *problem = &problems->items[problems->count++];
    *problem = (struct problem){kind, severity, .title = title, .since = since, .next_try_at = UNKNOWN_TIME};
    return problem;
}

/* Gives all from `first` on their subject. */
static enum severity ascribe(struct problems *problems, size_t first, struct slice subject)
{
    enum severity worst = SEVERITY_OK;
    for (size_t i = first; i < problems->count; i++) {
        problems->items[i].subject = subject;
        worst = GREATER(worst, problems->items[i].severity);
    }
    return worst;
}

static const char *by_count(int64_t count, const char *one, const char *many)
{
    return count == 1 ? one : many;
}

/* ---- A connection ---- */

static struct slice cause_of(struct problems *problems, const struct mishap *mishap)
{
    if (!mishap->at)
        return (struct slice){0};
    struct arena *arena = &problems->arena;
    struct slice name = failure_name(mishap->status, mishap->fault, arena);
    struct slice sentence = mishap->detail;
    if (!sentence.length)
        sentence = ARENA_JOIN(arena, failure_explain(mishap->status, mishap->fault, arena), SLICE("."));
    bool has_name = !mishap->fault && memmem(sentence.data, sentence.length, name.data, name.length);
    return has_name ? sentence : ARENA_JOIN(arena, name, SLICE(": "), sentence);
}

/* Unless a new token met it too, a 401 is an answer like any other, and its call was delivered. */
static bool leaves_record(int status, enum fault_code fault)
{
    return fault || status != 401;
}

/* Without a store, audit records are only in the log. */
static struct slice audit_command(struct problems *problems, const struct connection_facts *facts)
{
    if (!facts->has_store)
        return (struct slice){0};
    return WORDS("postern audit --connection %.*s --since 15m", SLICE_ARGS(facts->name));
}

static struct problem *add_ill_health(struct problems *problems, const struct connection_facts *facts,
                                      enum problem_kind kind, enum severity severity)
{
    struct problem *problem =
        add(problems, kind, severity, facts->condition.since,
            WORDS("%.*s is %s", SLICE_ARGS(facts->name), health_name(facts->condition.health)));
    problem->cause = cause_of(problems, &facts->failure);
    problem->advice = failure_advice(facts->failure.status, facts->failure.fault);
    if (facts->condition.health == HEALTH_SILENT ||
        leaves_record(facts->failure.status, facts->failure.fault))
        problem->command = audit_command(problems, facts);
    return problem;
}

static void add_down(struct problems *problems, const struct connection_facts *facts)
{
    bool is_uncalled =
        facts->circuit->state == CIRCUIT_OPEN && problems->now - facts->circuit->until >= UNCALLED_MS;
    struct problem *problem =
        add_ill_health(problems, facts, PROBLEM_DOWN, is_uncalled ? SEVERITY_NOTICE : SEVERITY_CRITICAL);
    if (facts->circuit->until > problems->now) /* after that it is up to the next call */
        problem->next_try_at = facts->circuit->until;
    problem->advice =
        is_uncalled ? "Nobody has called it lately. The next call probes it."
                    : WORDS("%s The first probe that is answered closes the circuit.", problem->advice).data;
}

#define HANG_ADVICE                                                                               \
    "Check the API, its issuer if it has one, and the network. A totalMs below the callers' own " \
    "patience lets the circuit open."

static void add_silent(struct problems *problems, const struct connection_facts *facts)
{
    const struct vitals *vitals = facts->vitals;
    bool are_many = (int64_t)vitals->asking + vitals->unanswered >= MANY_ASKS;
    struct problem *problem =
        add_ill_health(problems, facts, PROBLEM_SILENT, are_many ? SEVERITY_CRITICAL : SEVERITY_WARNING);
    problem->cause = WORDS("Asks go out and none comes back: %" PRId32 " still out, %" PRId32 " given up.",
                           vitals->asking, vitals->unanswered);
    problem->advice = HANG_ADVICE;
}

static void add_failing(struct problems *problems, const struct connection_facts *facts)
{
    struct happenings recent = facts->recent;
    bool most_fail =
        recent.failures >= MANY_ASKS && 2 * (int64_t)recent.failures > recent.calls - recent.refused;
    bool is_widespread = facts->tenants ? facts->tenants->unwell >= MANY_ASKS : most_fail;
    add_ill_health(problems, facts, PROBLEM_FAILING, is_widespread ? SEVERITY_CRITICAL : SEVERITY_WARNING);
}

static void add_paused(struct problems *problems, const struct connection_facts *facts)
{
    struct problem *problem = add_ill_health(problems, facts, PROBLEM_PAUSED, SEVERITY_WARNING);
    problem->cause = SLICE("The API asked the whole connection to wait.");
    problem->next_try_at = problems->now + facts->paused_ms;
    problem->advice = failure_advice(429, FAULT_NONE);
}

/* Also when every wait is over and has helped, since that is how an API warns of its limit. */
static void add_throttled(struct problems *problems, const struct connection_facts *facts)
{
    bool is_now = facts->condition.health == HEALTH_THROTTLED;
    mono_ms first_at = facts->vitals->throttled_until ? facts->vitals->throttled_since : UNKNOWN_TIME;
    struct problem *problem =
        add(problems, PROBLEM_THROTTLED, SEVERITY_NOTICE, is_now ? facts->condition.since : first_at,
            WORDS("%.*s %s throttled", SLICE_ARGS(facts->name), is_now ? "is" : "was"));
    uint32_t asks = facts->recent.throttled;
    problem->cause = asks ? WORDS("The API told %" PRIu32 " %s to wait in the last two minutes.", asks,
                                  by_count(asks, "ask", "asks"))
                          : SLICE("Its runs wait as the API asked.");
    problem->advice = "Postern waits and repeats. If this goes on, set pace below the API's limit.";
}

static void add_recovering(struct problems *problems, const struct connection_facts *facts)
{
    struct problem *problem = add_ill_health(problems, facts, PROBLEM_RECOVERING, SEVERITY_NOTICE);
    problem->cause =
        WORDS("Calls succeed again. The last failure was this: %.*s", SLICE_ARGS(problem->cause));
    problem->advice = "Nothing is needed, unless calls that failed must be made again.";
}

static void add_health(struct problems *problems, const struct connection_facts *facts)
{
    static void (*const adders[HEALTH_IDLE + 1])(struct problems *, const struct connection_facts *) = {
        [HEALTH_DOWN] = add_down,           [HEALTH_PAUSED] = add_paused,
        [HEALTH_SILENT] = add_silent,       [HEALTH_FAILING] = add_failing,
        [HEALTH_THROTTLED] = add_throttled, [HEALTH_RECOVERING] = add_recovering,
    };
    if (adders[facts->condition.health])
        adders[facts->condition.health](problems, facts);
    else if (facts->recent.throttled)
        add_throttled(problems, facts);
}

/* An API that answers some calls is not silent, and calls whose callers left never fail. */
static void add_hanging(struct problems *problems, const struct connection_facts *facts)
{
    struct happenings recent = facts->recent;
    if (facts->condition.health <= HEALTH_SILENT || recent.hangs < MANY_ASKS ||
        (int64_t)recent.hangs * HANGING_PARTS < recent.calls - recent.refused)
        return;
    struct problem *problem = add(problems, PROBLEM_HANGING, SEVERITY_WARNING, facts->hanging_since,
                                  WORDS("Callers of %.*s give up", SLICE_ARGS(facts->name)));
    problem->cause =
        WORDS("At least %" PRIu32 " waited in vain for an answer in the last two minutes.", recent.hangs);
    problem->advice = HANG_ADVICE;
    problem->command = audit_command(problems, facts);
}

/* One 403 is the answer to one call. With nothing else, it is a revoked scope or a blocked key. */
static void add_forbidden(struct problems *problems, const struct connection_facts *facts)
{
    if (!spell_lasts(&facts->denials, problems->now) || facts->denials.count < MANY_DENIALS)
        return;
    struct problem *problem = add(problems, PROBLEM_FORBIDDEN, SEVERITY_WARNING, facts->denials.since,
                                  WORDS("%.*s forbids every call", SLICE_ARGS(facts->name)));
    problem->cause =
        WORDS("%" PRId64 " calls got a 403, and none has succeeded since.", facts->denials.count);
    problem->advice =
        "Check what the credentials may do, and that the API has not blocked them or this address.";
}

static void add_refusing(struct problems *problems, const struct connection_facts *facts)
{
    if (!facts->shortage.at || problems->now - facts->shortage.at >= RECENT_MS)
        return;
    /* Their causes are problems of their own, which have the right advice. */
    if ((facts->shortage.fault == FAULT_STORE_UNAVAILABLE && facts->store_is_refusing) ||
        (facts->shortage.fault == FAULT_WAIT_TOO_LONG && facts->paused_ms))
        return;
    struct problem *problem = add(problems, PROBLEM_REFUSING, SEVERITY_WARNING, facts->shortage_since,
                                  WORDS("Postern has been refusing calls to %.*s", SLICE_ARGS(facts->name)));
    problem->cause = cause_of(problems, &facts->shortage);
    problem->advice = failure_advice(0, facts->shortage.fault);
    problem->command = audit_command(problems, facts);
}

static struct slice cause_for_tenants(struct problems *problems, const struct tenants_health *tenants)
{
    if (!tenants->troubled)
        return WORDS("%" PRId64 " suspended.", tenants->suspended);
    struct slice troubled = WORDS("%" PRId64 " down, silent or failing.", tenants->troubled);
    return tenants->suspended ? WORDS("%" PRId64 " suspended, and %s", tenants->suspended, troubled.data)
                              : troubled;
}

#define SUSPENDED_ADVICE "Get new values from each that is suspended, and PUT or PATCH them, or delete it."
#define TROUBLED_ADVICE "One that is down, silent or failing hurts only itself. Tell its owner if it lasts."

static void add_tenants(struct problems *problems, const struct connection_facts *facts)
{
    const struct tenants_health *tenants = facts->tenants;
    int64_t count = tenants ? tenants->suspended + tenants->troubled : 0;
    if (!count)
        return;
    struct problem *problem =
        add(problems, PROBLEM_TENANTS, SEVERITY_WARNING,
            tenants->troubled_since ? tenants->troubled_since : UNKNOWN_TIME,
            WORDS("%" PRId64 " %s of %.*s %s in trouble", count, by_count(count, "tenant", "tenants"),
                  SLICE_ARGS(facts->name), by_count(count, "is", "are")));
    problem->cause = cause_for_tenants(problems, tenants);
    if (tenants->suspended) {
        problem->advice = tenants->troubled ? SUSPENDED_ADVICE " " TROUBLED_ADVICE : SUSPENDED_ADVICE;
        problem->command = WORDS("postern tenants list %.*s --state suspended", SLICE_ARGS(facts->name));
        return;
    }
    problem->advice = TROUBLED_ADVICE;
    const struct ailing_tenant *worst = tenants_health_worst(tenants);
    if (worst && facts->has_waiting_runs) /* a run has no audit record until it has failed */
        problem->command = WORDS("postern runs list --connection %.*s --tenant %.*s", SLICE_ARGS(facts->name),
                                 SLICE_ARGS(worst->id));
    else if (worst && leaves_record(worst->status, worst->fault))
        problem->command =
            WORDS("%s --tenant %.*s", audit_command(problems, facts).data, SLICE_ARGS(worst->id));
}

enum severity problems_of_connection(struct problems *problems, const struct connection_facts *facts)
{
    size_t first = problems->count;
    add_health(problems, facts);
    add_hanging(problems, facts);
    add_forbidden(problems, facts);
    add_refusing(problems, facts);
    add_tenants(problems, facts);
    return ascribe(problems, first, facts->name);
}

/* ---- Its runs ---- */

static bool is_a_line(enum run_wait wait)
{
    return wait == WAIT_FOR_SLOT || wait == WAIT_FOR_PACE || wait == WAIT_FOR_MAX_CONNECTIONS ||
           wait == WAIT_FOR_ORDER;
}

/* How long the first of them will have waited, at the least. A long walk is old, but between its pages it
 * stands in line for only a moment. */
static span_ms delay_of(const struct waiting_runs *waiting, enum run_wait wait, mono_ms now)
{
    mono_ms from = is_a_line(wait) ? waiting->due_at : waiting->oldest_at;
    return from == UNKNOWN_TIME ? 0 : GREATER(waiting->next_try_at, now) - from;
}

static enum severity severity_of_wait(const struct run_counts *runs, enum run_wait wait, mono_ms now)
{
    if (!runs->by_wait[wait].count)
        return SEVERITY_OK;
    span_ms delay = delay_of(&runs->by_wait[wait], wait, now);
    if (run_wait_needs_person(wait) || (delay >= BEARABLE_WAIT_MS && runs->drift.course != COURSE_DRAINING))
        return SEVERITY_WARNING;
    return is_a_line(wait) && delay < SHORT_LINE_MS ? SEVERITY_OK : SEVERITY_NOTICE;
}

static const char *advice_for_wait(struct problems *problems, struct slice name, enum run_wait wait)
{
    if (wait == WAIT_FOR_CONNECTION)
        return WORDS(
                   "Put the connection back, or cancel its runs: postern runs cancel --all --connection %.*s",
                   SLICE_ARGS(name))
            .data;
    static const char *const advice[RUN_WAIT_COUNT] = {
        [WAIT_FOR_PAUSE] =
            "They go on at the next try. If that is too late, ask for a higher quota, and set pace.",
        [WAIT_FOR_TOKEN] = "Check the issuer, and the credentials under auth.",
        [WAIT_FOR_ORDER] = "See what the first run of each order key waits for.",
        [WAIT_FOR_WINDOW] = "They go on with the next window. To drain sooner, raise window.limit.",
        [WAIT_FOR_PACE] = "To drain sooner, raise pace, if the API allows that.",
        [WAIT_FOR_MAX_CONNECTIONS] = "To drain sooner, raise maxConnections.",
        [WAIT_FOR_SLOT] = "To drain sooner, raise runs.slots.",
        [WAIT_FOR_FUNCTION] = "Put the function back, or cancel its runs.",
        [WAIT_FOR_TENANT] = "PUT or PATCH the tenant, or delete it. The list of runs names it.",
        [WAIT_FOR_STORE] = "They go on when the store is back.",
        [WAIT_FOR_RESTART] = "They go on after the next start.",
    };
    return advice[wait] ? advice[wait]
                        : "They go on by themselves once the API answers. Check it if it does not.";
}

static int urgency_of_wait(const struct run_counts *runs, enum run_wait wait, mono_ms now)
{
    bool never_ends = runs->by_wait[wait].count && run_wait_needs_person(wait);
    return (int)severity_of_wait(runs, wait, now) + never_ends;
}

/* A few runs that are stuck must not hide behind many that will go on by themselves. */
static enum run_wait worst_wait(const struct run_counts *runs, mono_ms now)
{
    enum run_wait worst = run_counts_main_wait(runs);
    for (enum run_wait wait = WAIT_NONE + 1; (int)wait < RUN_WAIT_COUNT; wait++)
        if (urgency_of_wait(runs, wait, now) > urgency_of_wait(runs, worst, now))
            worst = wait;
    return worst;
}

static void add_backlog(struct problems *problems, struct slice name, const struct run_counts *runs)
{
    enum run_wait wait = worst_wait(runs, problems->now);
    enum severity severity = severity_of_wait(runs, wait, problems->now);
    if (severity == SEVERITY_OK)
        return;
    const struct waiting_runs *waiting = &runs->by_wait[wait];
    int64_t count = runs->waiting.count;
    const char *course = course_name(runs->drift.course);
    struct problem *problem =
        add(problems, PROBLEM_BACKLOG, severity, waiting->oldest_at,
            WORDS("%" PRId64 " %s of %.*s %s waiting%s%s", count, by_count(count, "run", "runs"),
                  SLICE_ARGS(name), by_count(count, "is", "are"), course ? ", and the backlog is " : "",
                  course ? course : ""));
    const char *sentence = run_wait_sentence(run_wait_name(wait));
    problem->cause = waiting->count == count ? slice_of(sentence)
                                             : WORDS("For %" PRId64 " of them: %s", waiting->count, sentence);
    problem->next_try_at = waiting->next_try_at;
    problem->advice = advice_for_wait(problems, name, wait);
    problem->command = WORDS("postern runs list --state %s --connection %.*s",
                             waiting->parked * 2 > waiting->count ? "parked" : "queued", SLICE_ARGS(name));
}

struct slice failed_runs_command(struct slice connection, struct arena *arena)
{
    return ARENA_JOIN(arena, SLICE("postern runs list --state failed --connection "), connection);
}

#define REPLAY_ADVICE                                                                                   \
    "Mend the cause, then replay or delete them. After a 5xx or a lost answer the API may have acted, " \
    "so look there first: replay --all skips such runs unless they are safe to repeat."

static void add_failed_runs(struct problems *problems, struct slice name, const struct run_counts *runs)
{
    if (!runs->failed)
        return;
    struct problem *problem =
        add(problems, PROBLEM_FAILED_RUNS, SEVERITY_WARNING, runs->first_failed_at,
            WORDS("%" PRId64 " %s of %.*s %s failed", runs->failed, by_count(runs->failed, "run", "runs"),
                  SLICE_ARGS(name), by_count(runs->failed, "has", "have")));
    for (size_t i = 0; i < runs->cause_count; i++) {
        const struct failed_runs *cause = &runs->causes[i];
        problem->cause = WORDS("%.*s%" PRId64 " with %s%s", SLICE_ARGS(problem->cause), cause->count,
                               failure_name(cause->status, cause->fault, &problems->arena).data,
                               i + 1 < runs->cause_count ? ", " : ".");
    }
    problem->advice = REPLAY_ADVICE;
    problem->command = failed_runs_command(name, &problems->arena);
}

enum severity problems_of_runs(struct problems *problems, struct slice connection,
                               const struct run_counts *runs)
{
    size_t first = problems->count;
    add_backlog(problems, connection, runs);
    add_failed_runs(problems, connection, runs);
    return ascribe(problems, first, connection);
}

/* ---- Postern itself ---- */

static bool is_nearly_full(int64_t used, int64_t limit)
{
    return limit > 0 && (double)used * 100 >= (double)limit * NEARLY_FULL_PERCENT;
}

#define ROOM_ADVICE "Raise runs.maxBytes, lower runs.keepMs, or send DELETE /_runs?state=done."

static void add_store(struct problems *problems, const struct process_facts *facts)
{
    static const struct {
        const char *title;
        const char *advice;
    } troubles[] = {
        [STORE_IS_OPENING] = {"The store is being opened or migrated", "Wait, and do not restart Postern."},
        [STORE_IS_AWAY] =
            {"The store is away",
             "Mend the store or the way to it. Direct calls go on, and Postern recovers by itself."},
        [STORE_IS_DAMAGED] = {"The store is damaged",
                              "Stop Postern, and run postern store repair on the folder."},
        [STORE_DISK_IS_FULL] = {"The store's disk is full", "Free the disk. Postern recovers by itself."},
        [STORE_IS_AT_LIMIT] = {"The store is full", ROOM_ADVICE},
    };
    if (facts->store == STORE_IS_WELL) {
        if (is_nearly_full(facts->store_bytes, facts->store_max_bytes))
            add(problems, PROBLEM_STORE, SEVERITY_WARNING, UNKNOWN_TIME, SLICE("The store is nearly full"))
                ->advice = ROOM_ADVICE;
        return;
    }
    struct problem *problem =
        add(problems, PROBLEM_STORE, facts->store == STORE_IS_OPENING ? SEVERITY_WARNING : SEVERITY_CRITICAL,
            facts->store_since, slice_of(troubles[facts->store].title));
    problem->cause = WORDS("New runs are refused%s%.*s.", facts->store_cause.length ? ": " : "",
                           SLICE_ARGS(facts->store_cause));
    problem->advice = troubles[facts->store].advice;
}

#define NOT_YET_COUNTED "They have not yet been counted by connection and cause."

/* In a large store the first count takes a while, and until then nobody can say that all is well. */
static void add_uncounted_backlog(struct problems *problems, const struct process_facts *facts)
{
    int64_t count = facts->uncounted_waiting_runs;
    if (!count)
        return;
    struct problem *problem =
        add(problems, PROBLEM_BACKLOG, SEVERITY_NOTICE, UNKNOWN_TIME,
            WORDS("%" PRId64 " %s waiting", count, by_count(count, "run is", "runs are")));
    problem->cause = SLICE(NOT_YET_COUNTED);
    problem->advice = "Look again in a moment.";
}

static void add_uncounted_failures(struct problems *problems, const struct process_facts *facts)
{
    int64_t count = facts->uncounted_failed_runs;
    if (!count)
        return;
    struct problem *problem =
        add(problems, PROBLEM_FAILED_RUNS, SEVERITY_WARNING, UNKNOWN_TIME,
            WORDS("%" PRId64 " %s failed", count, by_count(count, "run has", "runs have")));
    problem->cause = SLICE(NOT_YET_COUNTED);
    problem->advice = REPLAY_ADVICE;
    problem->command = SLICE("postern runs list --state failed");
}

/* While the store is away, that is the one thing to mend, and what follows from it is only told. */
static void defer_to_store(struct problem *problem, const struct process_facts *facts)
{
    if (facts->store != STORE_IS_AWAY)
        return;
    problem->severity = SEVERITY_NOTICE;
    problem->advice = "This ends when the store is back.";
}

static void add_replica(struct problems *problems, const struct process_facts *facts)
{
    if (facts->lease_lost_since) {
        struct problem *problem = add(problems, PROBLEM_LEASE, SEVERITY_CRITICAL, facts->lease_lost_since,
                                      SLICE("This replica has no lease, and starts no run"));
        problem->cause = facts->lease_cause;
        problem->advice = "Check the database, and that it has room for three connections from each replica.";
        defer_to_store(problem, facts);
    }
    if (facts->unshared_since) {
        struct problem *problem = add(problems, PROBLEM_SHARING, SEVERITY_WARNING, facts->unshared_since,
                                      SLICE("This replica keeps to windows and paces on its own"));
        problem->cause = SLICE("The database is away or slow, so all replicas together may pass a limit.");
        problem->advice = "Check the database. Sharing resumes by itself.";
        defer_to_store(problem, facts);
    }
}

static void add_configuration(struct problems *problems, const struct process_facts *facts)
{
    if (facts->reload_failed_since) {
        struct problem *problem = add(problems, PROBLEM_RELOAD, SEVERITY_WARNING, facts->reload_failed_since,
                                      SLICE("The last reload failed"));
        problem->cause = SLICE("An older configuration is in force, and the next start would fail.");
        problem->details = facts->reload_errors;
        problem->advice = "Mend these errors. Postern reloads when a file changes.";
        problem->command = command_with_config(SLICE("postern check"), facts->config_file, &problems->arena);
    }
    if (facts->restart_needed_since) {
        struct problem *problem = add(problems, PROBLEM_RESTART, SEVERITY_WARNING,
                                      facts->restart_needed_since, SLICE("Changed settings need a restart"));
        problem->cause = WORDS("These are not in force: %.*s.", SLICE_ARGS(facts->restart_keys));
        problem->advice = "Restart Postern, or undo the change.";
    }
}

static void add_losses(struct problems *problems, const struct process_facts *facts)
{
    if (facts->audit_dropped_at && problems->now - facts->audit_dropped_at < AUDIT_DROP_SHOWN_MS) {
        bool goes_on = problems->now - facts->audit_dropped_at < RECENT_MS && facts->store != STORE_IS_AWAY;
        struct problem *problem = add(problems, PROBLEM_AUDIT, goes_on ? SEVERITY_WARNING : SEVERITY_NOTICE,
                                      facts->audit_dropped_since, SLICE("Audit records were dropped"));
        problem->cause = SLICE("The store was too slow, too full or not there to take them.");
        problem->advice = "Look for them in the log.";
    }
    if (is_nearly_full((int64_t)facts->memory_bytes, (int64_t)facts->memory_max_bytes)) {
        struct problem *problem =
            add(problems, PROBLEM_MEMORY, SEVERITY_WARNING, UNKNOWN_TIME, SLICE("Memory is nearly used up"));
        problem->cause =
            SLICE("Bodies go to files or are slowed, and new calls may be refused as overloaded.");
        problem->advice = "Look for slow callers or APIs, or raise limits.memoryBytes.";
    }
}

static void add_span_losses(struct problems *problems, const struct spell *losses)
{
    if (!spell_lasts(losses, problems->now))
        return;
    bool is_lasting = losses->at - losses->since >= BEARABLE_WAIT_MS;
    struct problem *problem = add(problems, PROBLEM_SPANS, is_lasting ? SEVERITY_WARNING : SEVERITY_NOTICE,
                                  losses->since, SLICE("Spans are being dropped"));
    problem->cause = SLICE("The collector is slow, down or refusing them. Calls are not affected.");
    problem->advice = "Check the collector. The log has the cause, as spans_dropped.";
}

/* The name is a part of the request's path, and so is not shown. */
static void add_unknown_connections(struct problems *problems, const struct spell *strays)
{
    if (!spell_lasts(strays, problems->now) || strays->count < MANY_STRAYS)
        return;
    struct problem *problem = add(problems, PROBLEM_UNKNOWN_CONNECTION, SEVERITY_WARNING, strays->since,
                                  SLICE("Callers ask for a connection that is not configured"));
    problem->cause = WORDS("%" PRId64 " requests got unknown_connection.", strays->count);
    problem->advice =
        "Put the connection back, or mend the caller. The fault that it gets says what it asked for.";
}

void problems_of_process(struct problems *problems, const struct process_facts *facts)
{
    add_store(problems, facts);
    add_uncounted_backlog(problems, facts);
    add_uncounted_failures(problems, facts);
    add_replica(problems, facts);
    add_configuration(problems, facts);
    add_losses(problems, facts);
    add_span_losses(problems, &facts->span_losses);
    add_unknown_connections(problems, &facts->unknown_connections);
    if (!facts->is_ready)
        add(problems, PROBLEM_STOPPING, SEVERITY_NOTICE, UNKNOWN_TIME,
            SLICE("Postern is starting or stopping"))
            ->advice = "Nothing is needed. Its probe /readyz keeps new callers away.";
}

/* ---- All together ---- */

static int worst_first(const void *left, const void *right)
{
    const struct problem *a = left;
    const struct problem *b = right;
    if (a->severity != b->severity)
        return (int)b->severity - (int)a->severity;
    if (a->kind != b->kind)
        return (int)a->kind - (int)b->kind;
    return strcmp(a->title.data, b->title.data);
}

struct slice problems_rank(struct problems *problems)
{
    if (!problems->count)
        return SLICE("Nothing needs attention");
    qsort(problems->items, problems->count, sizeof *problems->items, worst_first);
    int64_t others = 0;
    for (size_t i = 1; i < problems->count; i++)
        others += problems->items[i].severity >= SEVERITY_WARNING;
    struct slice title = problems->items[0].title;
    return others ? WORDS("%s; %" PRId64 " more %s a person", title.data, others,
                          by_count(others, "problem needs", "problems need"))
                  : title;
}

void problems_release(struct problems *problems)
{
    free(problems->items);
    arena_release(&problems->arena);
    *problems = (struct problems){0};
}
