#include "policy/status/health.h"

#include "policy/status/failure.h"

#define LEAST_SILENCE_MS (10 * SECOND_MS)

enum {
    FAILING_PERCENT = 5,
    /* A sudden outage must not hide behind two good minutes. */
    SUDDEN_STEPS = 2,
    SUDDEN_PERCENT = 20,
    TELLING_STREAK = 3,
    CONVINCING_STREAK = 5,
};

const char *health_name(enum health health)
{
    static const char *const names[] = {
#define AS_NAME(name, text) text,
        HEALTHS(AS_NAME)
#undef AS_NAME
    };
    return names[health];
}

static bool is_recent(mono_ms at, mono_ms now)
{
    return at && now - at < RECENT_MS;
}

static int64_t calls_made(struct happenings counts)
{
    return counts.calls - counts.refused;
}

static bool fails(struct happenings counts, int64_t percent)
{
    return counts.failures && (int64_t)counts.failures * 100 >= calls_made(counts) * percent;
}

bool health_has_many_failures(const struct timeline *timeline, mono_ms now)
{
    return fails(timeline_total(timeline, now, TIMELINE_STEPS).counts, FAILING_PERCENT) ||
           fails(timeline_total(timeline, now, SUDDEN_STEPS).counts, SUDDEN_PERCENT);
}

/* An API that is always slow has not fallen silent. And where other calls have ended lately, one or two
 * callers may just be impatient. */
static bool is_silent(const struct vitals *vitals, bool has_ended_calls, mono_ms now)
{
    if (vitals->asking && now - vitals->waiting_since >= GREATER(LEAST_SILENCE_MS, 2 * vitals->slowest_ms))
        return true;
    return vitals->unanswered >= (has_ended_calls ? TELLING_STREAK : 1) &&
           is_recent(vitals->unanswered_at, now);
}

static mono_ms silent_since(const struct vitals *vitals, mono_ms now)
{
    bool began_earlier = vitals->unanswered && (is_recent(vitals->unanswered_at, now) ||
                                                vitals->unanswered_at >= vitals->waiting_since);
    return began_earlier ? vitals->unanswered_since : vitals->waiting_since;
}

static mono_ms down_since(const struct symptoms *symptoms)
{
    mono_ms opened_at = symptoms->circuit->opened_at;
    return symptoms->vitals->streak < 0 ? LESSER(symptoms->vitals->streak_since, opened_at) : opened_at;
}

/* Had it gone on failing at the rate before the streak, several calls of that would have failed. */
static bool has_stopped_failing(const struct vitals *vitals, struct happenings recent)
{
    int64_t before = calls_made(recent) - vitals->streak;
    return vitals->streak >= CONVINCING_STREAK &&
           vitals->streak * recent.failures >= CONVINCING_STREAK * before;
}

static bool has_just_closed(const struct symptoms *symptoms, mono_ms now)
{
    mono_ms closed_at = symptoms->circuit->closed_at;
    return is_recent(closed_at, now) && symptoms->vitals->streak > 0 &&
           symptoms->vitals->streak_since <= closed_at;
}

/* By its failures alone. A run that is parked has not ended, so where no call has, its asks must tell. */
static struct condition judge_failures(const struct symptoms *symptoms, struct happenings recent, mono_ms now)
{
    const struct vitals *vitals = symptoms->vitals;
    bool has_asked = is_recent(vitals->streak_at, now);
    if (has_just_closed(symptoms, now))
        return (struct condition){HEALTH_RECOVERING, symptoms->circuit->closed_at};
    if (symptoms->timeline && health_has_many_failures(symptoms->timeline, now))
        return has_stopped_failing(vitals, recent)
                   ? (struct condition){HEALTH_RECOVERING, vitals->streak_since}
                   : (struct condition){HEALTH_FAILING, vitals->failing_since};
    if (has_asked && !symptoms->timeline && vitals->failed_calls >= TELLING_STREAK)
        return (struct condition){HEALTH_FAILING, vitals->failing_since};
    if (has_asked && !calls_made(recent) && vitals->streak <= -TELLING_STREAK)
        return (struct condition){HEALTH_FAILING, vitals->streak_since};
    bool is_in_use = calls_made(recent) || (has_asked && vitals->streak > 0);
    return (struct condition){is_in_use ? HEALTH_HEALTHY : HEALTH_IDLE, UNKNOWN_TIME};
}

static mono_ms throttled_since(const struct symptoms *symptoms, mono_ms now)
{
    const struct vitals *vitals = symptoms->vitals;
    if (now < vitals->throttled_until)
        return vitals->throttled_since;
    if (symptoms->has_paused_runs)
        return symptoms->paused_runs_since;
    if (vitals->streak < 0)
        return vitals->streak_since; /* the call that met the pause did not wait for it */
    return vitals->throttled_until ? vitals->throttled_since : UNKNOWN_TIME;
}

struct condition health_judge(const struct symptoms *symptoms, mono_ms now)
{
    const struct vitals *vitals = symptoms->vitals;
    struct happenings recent = {0};
    if (symptoms->timeline)
        recent = timeline_total(symptoms->timeline, now, TIMELINE_STEPS).counts;

    if (symptoms->circuit->state != CIRCUIT_CLOSED)
        return (struct condition){HEALTH_DOWN, down_since(symptoms)};
    if (symptoms->paused_ms)
        return (struct condition){HEALTH_PAUSED, throttled_since(symptoms, now)};
    if (is_silent(vitals, symptoms->timeline ? calls_made(recent) : is_recent(vitals->streak_at, now), now))
        return (struct condition){HEALTH_SILENT, silent_since(vitals, now)};
    struct condition condition = judge_failures(symptoms, recent, now);
    if (condition.health != HEALTH_FAILING && (now < vitals->throttled_until || symptoms->has_paused_runs))
        return (struct condition){HEALTH_THROTTLED, throttled_since(symptoms, now)};
    return condition;
}

/* ---- Tenants ---- */

struct slice ailing_tenant_cause(const struct ailing_tenant *tenant, struct arena *arena)
{
    enum health health = tenant->condition.health;
    if (health == HEALTH_SUSPENDED)
        return tenant->detail;
    if (health == HEALTH_SILENT)
        return SLICE("Asks go out and none comes back.");
    if (health == HEALTH_PAUSED || health == HEALTH_THROTTLED)
        return SLICE("It waits as the API asked.");
    return ARENA_JOIN(arena, failure_explain(tenant->status, tenant->fault, arena), SLICE("."));
}

static bool is_trouble(enum health health)
{
    return health <= HEALTH_FAILING && health != HEALTH_PAUSED;
}

/* One failure is no trouble for a tenant, but one for each of many is an outage. And a circuit that nobody
 * calls stays open, which says nothing of the connection today. */
void tenants_health_count(struct tenants_health *tenants, struct condition condition,
                          const struct vitals *vitals, mono_ms now)
{
    bool has_asked = is_recent(vitals->streak_at, now);
    tenants->troubled += is_trouble(condition.health);
    if (condition.health == HEALTH_IDLE && has_asked && vitals->streak < 0)
        condition = (struct condition){HEALTH_FAILING, vitals->streak_since};
    if (condition.health == HEALTH_IDLE || (condition.health == HEALTH_DOWN && !has_asked))
        return;
    if (!is_trouble(condition.health))
        tenants->well++;
    else if (tenants->unwell++ == 0 || condition.since < tenants->unwell_since)
        tenants->unwell_since = condition.since;
}

/* Of two that are as badly off, the newer is the one that nobody knows of yet. */
static bool is_worse(struct condition a, struct condition b)
{
    return a.health != b.health ? a.health < b.health : a.since > b.since;
}

void tenants_health_rank(struct tenants_health *tenants, const struct ailing_tenant *tenant)
{
    if (tenant->condition.health >= HEALTH_RECOVERING)
        return;
    if (is_trouble(tenant->condition.health) &&
        (!tenants->troubled_since || tenant->condition.since < tenants->troubled_since))
        tenants->troubled_since = tenant->condition.since;
    size_t place = tenants->worst_count;
    for (; place && is_worse(tenant->condition, tenants->worst[place - 1].condition); place--)
        if (place < WORST_TENANTS)
            tenants->worst[place] = tenants->worst[place - 1];
    if (place < WORST_TENANTS)
        tenants->worst[place] = *tenant;
    tenants->worst_count += tenants->worst_count < WORST_TENANTS;
}

const struct ailing_tenant *tenants_health_worst(const struct tenants_health *tenants)
{
    for (size_t i = 0; i < tenants->worst_count; i++)
        if (is_trouble(tenants->worst[i].condition.health))
            return &tenants->worst[i];
    return NULL;
}

struct condition tenants_health_judge(const struct tenants_health *tenants)
{
    if (tenants->unwell > tenants->well)
        return (struct condition){HEALTH_FAILING, tenants->unwell_since};
    return (struct condition){tenants->well ? HEALTH_HEALTHY : HEALTH_IDLE, UNKNOWN_TIME};
}
