#include "proxy/registry/tenants.h"

#include <stdlib.h>

#include "policy/settings/tenant.h"
#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/store/store.h"
#include "proxy/store/tenants/change.h"
#include "proxy/store/tenants/feed.h"
#include "proxy/store/tenants/read.h"

/* Longer than the store may be away, so that a tenant in use does not go for being idle meanwhile. */
#define IDLE_MS (10 * MINUTE_MS)
#define UNKNOWN_MS SECOND_MS
/* A circuit whose probe has been due for this long tells nothing of today's API. */
#define STALE_CIRCUIT_MS (60 * MINUTE_MS)
#define TIDYING_MS (10 * SECOND_MS)
/* A tenant in use takes about 4 KiB, and those that are idle may have a quarter of `limits.memoryBytes`. */
#define BUDGET_BYTES_EACH (16 * KIB)

enum {
    MOST_UNKNOWN = 4096,
    STEP_NAMES = 512,
    MOST_VISITED_RESTING = 4096,
    MOST_REBUILT_IN_A_VISIT = 128,
};

/* Every tenant in memory is in one of these. */
enum stage {
    IN_USE,  /* ready, suspended or failing; the one that was used last is last */
    RESTING, /* nothing is left of it but its state */
    UNKNOWN,
    QUEUED,
    LOOKED_FOR,
    STAGES
};

struct tenant {
    struct map_entry by_name;
    TAILQ_ENTRY(tenant) link;
    enum stage stage;
    mono_ms staged_at;

    int64_t number;
    int64_t revision; /* while it is looked for: the latest that has been heard of */
    struct connection_state *state;
    struct connection *connection;                /* if it is ready */
    const struct connection_settings *failed_for; /* if it is failing: the pattern */
    mono_ms failed_at;
    struct buffer detail;

    TAILQ_HEAD(, tenant_waiter) waiters;
    char name[];
};

static struct map tenants;
static struct {
    TAILQ_HEAD(tenant_queue, tenant) tenants;
    size_t count;
} stages[STAGES];

static struct store_tenant_look look;
static struct deferred looking;
static struct deferred trimming;
static struct timer tidying;

/* ---- Keeping and forgetting ---- */

static struct tenant *first_in(enum stage stage)
{
    return TAILQ_FIRST(&stages[stage].tenants);
}

static void enter(struct tenant *tenant, enum stage stage)
{
    tenant->stage = stage;
    tenant->staged_at = loop_now();
    TAILQ_INSERT_TAIL(&stages[stage].tenants, tenant, link);
    stages[stage].count++;
}

static void leave(struct tenant *tenant)
{
    TAILQ_REMOVE(&stages[tenant->stage].tenants, tenant, link);
    stages[tenant->stage].count--;
}

static void move(struct tenant *tenant, enum stage stage)
{
    leave(tenant);
    enter(tenant, stage);
}

static struct tenant *tenant_named(struct slice name)
{
    return MAP_FIND(&tenants, name, struct tenant, by_name);
}

static struct tenant *tenant_new(struct slice name)
{
    struct tenant *tenant = memory_new(sizeof *tenant + name.length + 1);
    memcpy(tenant->name, name.data, name.length);
    TAILQ_INIT(&tenant->waiters);
    map_add(&tenants, &tenant->by_name, slice_of(tenant->name));
    enter(tenant, RESTING);
    return tenant;
}

/* Calls that hold the connection make no further ask with it. */
static void forget_values(struct tenant *tenant)
{
    if (tenant->state)
        tenant->state->tenant_revision = 0;
    if (tenant->connection)
        tenant->connection->state->issuer_wait = credentials_issuer_wait(tenant->connection->credentials);
    connection_free(tenant->connection);
    tenant->connection = NULL;
    part_free(tenant->failed_for ? &tenant->failed_for->part : NULL);
    tenant->failed_for = NULL;
    buffer_release(&tenant->detail);
}

static void forget_state(struct tenant *tenant)
{
    forget_values(tenant);
    connection_state_free(tenant->state);
    tenant->state = NULL;
}

static void drop(struct tenant *tenant)
{
    assert(TAILQ_EMPTY(&tenant->waiters));
    forget_state(tenant);
    leave(tenant);
    map_remove(&tenants, &tenant->by_name);
    free(tenant);
}

/* Whether a call, a run or a caller holds any version of its connection. */
static bool is_held(const struct tenant *tenant)
{
    if (tenant->connection)
        return tenant->connection->references > 1 || tenant->state->references > 2;
    return tenant->state && tenant->state->references > 1;
}

static bool holds_back(const struct tenant *tenant)
{
    const struct circuit *circuit = &tenant->state->circuit;
    if (circuit->state != CIRCUIT_CLOSED && loop_now() < circuit->until + STALE_CIRCUIT_MS)
        return true;
    return (circuit->failures && loop_now() < tenant->staged_at + IDLE_MS) ||
           loop_now() < tenant->state->issuer_wait.until || !limiter_is_at_rest(tenant->state->limiter);
}

static bool may_drop(const struct tenant *tenant)
{
    return !tenant->state || !(is_held(tenant) || holds_back(tenant));
}

static void put_to_rest(struct tenant *tenant)
{
    forget_values(tenant);
    if (may_drop(tenant))
        drop(tenant);
    else
        move(tenant, RESTING);
}

static bool has_too_many(void)
{
    return stages[IN_USE].count > budget.limit / BUDGET_BYTES_EACH;
}

/* One that is held goes to the back, so that none is looked at again before all the others have been. */
static void drop_idle(size_t most_held)
{
    for (struct tenant *tenant; most_held && (tenant = first_in(IN_USE));) {
        if (!has_too_many() && loop_now() < tenant->staged_at + IDLE_MS)
            return;
        if (is_held(tenant)) {
            move(tenant, IN_USE);
            most_held--;
        } else {
            put_to_rest(tenant);
        }
    }
}

static bool is_forgotten(const struct tenant *unknown)
{
    return loop_now() >= unknown->staged_at + UNKNOWN_MS;
}

static void tidy(struct timer *timer);

static void trim(struct deferred *deferred)
{
    (void)deferred;
    drop_idle(STEP_NAMES);
    for (struct tenant *tenant;
         (tenant = first_in(UNKNOWN)) && (stages[UNKNOWN].count > MOST_UNKNOWN || is_forgotten(tenant));)
        drop(tenant);
    if (map_count(&tenants) && !timer_is_running(&tidying))
        timer_start(&tidying, TIDYING_MS, tidy);
}

static void tidy(struct timer *timer)
{
    (void)timer;
    size_t before = map_count(&tenants);
    for (struct tenant *tenant = first_in(RESTING), *next = NULL; tenant; tenant = next) {
        next = TAILQ_NEXT(tenant, link);
        if (may_drop(tenant))
            drop(tenant);
    }
    trim(&trimming);
    if (before - map_count(&tenants) > STEP_NAMES)
        memory_give_back();
}

/* ---- Building ---- */

static struct slice connection_of(const struct tenant *tenant)
{
    struct slice name = slice_of(tenant->name);
    return slice_cut(&name, '@');
}

static struct slice id_of(const struct tenant *tenant)
{
    return slice_of(strchr(tenant->name, '@') + 1);
}

static const struct connection_settings *pattern_named(struct slice name)
{
    const struct connection_settings *settings = settings_connection(registry_current()->settings, name);
    return settings && settings->tenants ? settings : NULL;
}

static void warn(const struct tenant *tenant, const char *event)
{
    cJSON *fields = cJSON_CreateObject();
    log_add_connection(fields, slice_of(tenant->name));
    json_add_text(fields, "message", buffer_slice(&tenant->detail));
    log_event(LOG_LEVEL_WARNING, event, fields);
}

static void put_to_work(struct tenant *tenant, const struct connection_settings *settings)
{
    struct connection *pattern = registry_connection(settings->pattern);
    /* The pattern has left the configuration and come back. */
    if (tenant->state && tenant->state->pattern != pattern->state)
        forget_state(tenant);
    if (!tenant->state)
        tenant->state = connection_state_new(pattern->state);
    struct connection *connection =
        connection_new_in(tenant->state, settings, pattern->environment, tenant->connection);
    forget_values(tenant);
    credentials_keep_to(connection->credentials, tenant->state->issuer_wait);
    tenant->connection = connection;
    tenant->state->tenant_revision = tenant->revision;
}

/* `values` may be those of the connection that this replaces. */
static void build(struct tenant *tenant, const struct connection_settings *pattern, struct secret values)
{
    struct buffer problem = {0};
    const struct connection_settings *settings = config_fill_pattern(
        pattern, (struct tenant_identity){id_of(tenant), tenant->number, tenant->revision}, values, &problem);
    if (settings) {
        put_to_work(tenant, settings);
        part_free(&settings->part);
        return;
    }
    forget_values(tenant);
    tenant->detail = problem;
    tenant->failed_for = pattern;
    tenant->failed_at = loop_now();
    part_retain(&pattern->part);
    warn(tenant, "tenant_failing");
}

/* Returns whether there was anything to do. */
static bool follow_reload(struct tenant *tenant, const struct connection_settings *pattern)
{
    if (!tenant->connection || tenant->connection->settings->pattern == pattern)
        return false;
    build(tenant, pattern, (struct secret){tenant->connection->settings->part.source});
    return true;
}

/* Its calls must end, whoever has its id by the time that they look. */
static void note_deleted(struct tenant *tenant)
{
    if (tenant->state)
        tenant->state->tenant_is_deleted = true;
    forget_state(tenant);
}

static void take_unknown(struct tenant *tenant)
{
    note_deleted(tenant);
    move(tenant, UNKNOWN);
}

/* One that is changed keeps its place, since that says when it was last used. */
static void take_row(struct tenant *tenant, const struct stored_tenant *row)
{
    const struct connection_settings *pattern = pattern_named(connection_of(tenant));
    if (row->number != tenant->number)
        note_deleted(tenant);
    tenant->number = row->number;
    tenant->revision = row->revision;
    if (row->is_deleted || !pattern) {
        take_unknown(tenant);
        return;
    }
    if (tenant->stage != IN_USE)
        move(tenant, IN_USE);
    if (row->suspension.length) {
        forget_values(tenant);
        buffer_append(&tenant->detail, row->suspension);
    } else {
        build(tenant, pattern, row->values);
    }
}

/* ---- Finding ---- */

static struct tenant_found standing_of(const struct tenant *tenant, int64_t number)
{
    if (tenant->stage == UNKNOWN || (number && number != tenant->number))
        return (struct tenant_found){TENANT_UNKNOWN};
    if (tenant->connection)
        return (struct tenant_found){TENANT_READY, tenant->connection};
    return (struct tenant_found){tenant->failed_for ? TENANT_FAILING : TENANT_SUSPENDED, NULL,
                                 buffer_slice(&tenant->detail)};
}

static bool is_known(const struct tenant *tenant, const struct connection_settings *pattern, int64_t number)
{
    if (tenant->stage == UNKNOWN)
        return !is_forgotten(tenant) && number <= tenant->number;
    return tenant->stage == IN_USE && number <= tenant->number &&
           (!tenant->failed_for || tenant->failed_for == pattern);
}

static struct tenant *tenant_of(struct tenant_key key, bool adds)
{
    char room[2 * TENANT_ID_BYTES];
    SCOPED(arena_release) struct arena scratch = {0};
    arena_init(&scratch, room, sizeof room);
    struct slice name = tenant_name(key.connection, key.id, &scratch);
    struct tenant *tenant = tenant_named(name);
    return tenant || !adds ? tenant : tenant_new(name);
}

struct tenant_found tenant_find(struct tenant_key key)
{
    const struct connection_settings *pattern = pattern_named(key.connection);
    if (!pattern || key.number < 0)
        return (struct tenant_found){TENANT_UNKNOWN};
    struct tenant *tenant = tenant_of(key, false);
    if (!tenant || !is_known(tenant, pattern, key.number))
        return (struct tenant_found){TENANT_AWAITED};
    follow_reload(tenant, pattern);
    if (tenant->stage == IN_USE)
        move(tenant, IN_USE);
    return standing_of(tenant, key.number);
}

struct tenant_found tenant_follow(const struct connection *connection)
{
    const struct connection_settings *settings = connection->settings;
    if (connection->state->tenant_is_deleted)
        return (struct tenant_found){TENANT_UNKNOWN};
    return tenant_find((struct tenant_key){settings->name, settings->tenant.id, settings->tenant.number});
}

struct fault tenant_fault(struct tenant_found found, struct tenant_key key, struct arena *arena)
{
    switch (found.standing) {
    case TENANT_UNKNOWN:
        return fault_make(
            arena, FAULT_UNKNOWN_TENANT,
            "The connection \"%.*s\" has no tenant \"%.*s\". PUT /_tenants/%.*s/%.*s would add one.",
            SLICE_ARGS(key.connection), SLICE_ARGS(key.id), SLICE_ARGS(key.connection), SLICE_ARGS(key.id));
    case TENANT_SUSPENDED:
        return fault_make(arena, FAULT_TENANT_SUSPENDED, "%.*s PUT or PATCH makes the tenant active again.",
                          SLICE_ARGS(found.detail));
    case TENANT_FAILING:
        return fault_make(arena, FAULT_TENANT_SUSPENDED,
                          "The tenant's values do not fit the connection. %.*s", SLICE_ARGS(found.detail));
    case TENANT_AWAITED:
    case TENANT_STORE_AWAY:
        return fault_make(arena, FAULT_STORE_UNAVAILABLE,
                          "The store, which holds the tenant, cannot be read: %s.", store_status()->error);
    case TENANT_READY:
        break;
    }
    return (struct fault){0};
}

static struct tenant_view view_of(const struct tenant *tenant, const struct connection_settings *pattern)
{
    bool is_in_use = tenant->stage == IN_USE;
    bool is_misfit = pattern && tenant->failed_for == pattern;
    return (struct tenant_view){
        .connection = connection_of(tenant),
        .id = id_of(tenant),
        .state = tenant->state,
        .is_in_use = is_in_use,
        .is_suspended = is_in_use && !tenant->connection && !tenant->failed_for,
        .misfit = is_misfit ? buffer_slice(&tenant->detail) : (struct slice){0},
        .misfit_since = tenant->failed_at,
    };
}

/* A tenant that a reload has broken should show before its next call does, so each visit rebuilds a few. */
void tenants_visit(void (*visit)(void *owner, const struct tenant_view *tenant), void *owner)
{
    size_t rebuilt = 0;
    for (struct tenant *tenant = first_in(IN_USE); tenant; tenant = TAILQ_NEXT(tenant, link)) {
        const struct connection_settings *pattern = pattern_named(connection_of(tenant));
        if (pattern && rebuilt < MOST_REBUILT_IN_A_VISIT)
            rebuilt += follow_reload(tenant, pattern);
        struct tenant_view view = view_of(tenant, pattern);
        visit(owner, &view);
    }
    const struct tenant *tenant = TAILQ_LAST(&stages[RESTING].tenants, tenant_queue);
    for (size_t i = 0; tenant && i < MOST_VISITED_RESTING;
         i++, tenant = TAILQ_PREV(tenant, tenant_queue, link)) {
        struct tenant_view view = view_of(tenant, NULL);
        visit(owner, &view);
    }
}

/* ---- Looking in the store ---- */

static void look_for_queued(struct deferred *deferred)
{
    defer_cancel(deferred);
    if (look.names.length || !first_in(QUEUED))
        return;
    for (struct tenant *tenant; stages[LOOKED_FOR].count < STEP_NAMES && (tenant = first_in(QUEUED));) {
        tenant->revision = 0;
        tenant_names_add(&look.names, slice_of(tenant->name));
        move(tenant, LOOKED_FOR);
    }
    look.wants_latest = !feed_has_begun();
    store_look_for_tenants(&look);
}

void tenant_await(struct tenant_key key, struct tenant_waiter *waiter)
{
    struct tenant *tenant = tenant_of(key, true);
    /* A run of the id's next tenant can come before the news that the one in memory is gone. */
    if (key.number > tenant->number)
        note_deleted(tenant);
    waiter->tenant = tenant;
    waiter->number = key.number;
    TAILQ_INSERT_TAIL(&tenant->waiters, waiter, link);
    if (tenant->stage == LOOKED_FOR) {
        /* A tenant's number is the revision at which it was added, which a look under way may be too old for.
         */
        tenant->revision = GREATER(tenant->revision, key.number);
    } else if (tenant->stage != QUEUED) {
        forget_values(tenant);
        move(tenant, QUEUED);
    }
    defer(&looking, look_for_queued);
}

static void unlist(struct tenant_waiter *waiter)
{
    TAILQ_REMOVE(&waiter->tenant->waiters, waiter, link);
    waiter->tenant = NULL;
}

/* The tenant whose waiters are being told, which must outlast that. */
static const struct tenant *telling;

void tenant_cancel(struct tenant_waiter *waiter)
{
    struct tenant *tenant = waiter->tenant;
    if (!tenant)
        return;
    unlist(waiter);
    if (tenant->stage == QUEUED && TAILQ_EMPTY(&tenant->waiters) && tenant != telling)
        put_to_rest(tenant);
}

/* If one of them has it looked for again, the rest wait for that too. */
static void tell_waiters(struct tenant *tenant)
{
    telling = tenant;
    for (struct tenant_waiter *waiter; tenant->stage != QUEUED && (waiter = TAILQ_FIRST(&tenant->waiters));) {
        unlist(waiter);
        waiter->done(waiter, tenant->stage == RESTING ? (struct tenant_found){TENANT_STORE_AWAY}
                                                      : standing_of(tenant, waiter->number));
    }
    telling = NULL;
}

/* `row` is NULL if the store has none. A change that was heard of meanwhile may be newer. */
static void take_result(struct tenant *tenant, const struct stored_tenant *row)
{
    if (tenant->revision > (row ? row->revision : 0))
        move(tenant, QUEUED);
    else if (row)
        take_row(tenant, row);
    else
        take_unknown(tenant);
    tell_waiters(tenant);
}

static void take_results(void)
{
    if (look.wants_latest)
        feed_begin(look.latest);
    for (size_t i = 0; i < look.found.count; i++) {
        struct tenant *tenant = tenant_named(look.found.items[i].name);
        if (tenant && tenant->stage == LOOKED_FOR)
            take_result(tenant, &look.found.items[i]);
    }
    while (first_in(LOOKED_FOR))
        take_result(first_in(LOOKED_FOR), NULL);
}

/* Those that are queued would fare no better, and have waited as long. */
static void give_up(void)
{
    while (first_in(QUEUED))
        move(first_in(QUEUED), LOOKED_FOR);
    for (struct tenant *tenant; (tenant = first_in(LOOKED_FOR));) {
        move(tenant, RESTING);
        tell_waiters(tenant);
        if (tenant->stage == RESTING && may_drop(tenant))
            drop(tenant);
    }
}

static void on_looked(struct store_job *job)
{
    (job->result == STORE_OK ? take_results : give_up)();
    tenant_list_release(&look.found);
    buffer_release(&look.names);
    defer(&trimming, trim);
    defer(&looking, look_for_queued);
}

/* ---- Changes ---- */

static void on_changed(const struct stored_tenant *row)
{
    struct tenant *tenant = tenant_named(row->name);
    if (tenant && tenant->stage == LOOKED_FOR)
        tenant->revision = GREATER(tenant->revision, row->revision);
    else if (tenant && tenant->stage == UNKNOWN)
        drop(tenant);
    else if (tenant && tenant->stage == IN_USE && row->revision > tenant->revision)
        take_row(tenant, row);
    registry_tell_name_ready(row->name);
}

static void on_in_doubt(struct slice name)
{
    struct tenant *tenant = name.length ? tenant_named(name) : NULL;
    if (tenant && tenant->stage == LOOKED_FOR)
        tenant->revision = INT64_MAX;
    else if (tenant && tenant->stage != QUEUED)
        put_to_rest(tenant);
    while (!name.length && first_in(IN_USE))
        put_to_rest(first_in(IN_USE));
}

struct suspension {
    struct tenant_change change;
    struct arena arena;
};

/* If the store did not take it, the tenant is read afresh, and the next ask finds out again. */
static void on_suspended(struct tenant_change *change)
{
    struct suspension *suspension = OWNER_OF(change, struct suspension, change);
    if (change->result != STORE_OK) {
        on_in_doubt(change->tenant.name);
        registry_tell_name_ready(change->tenant.name);
    }
    arena_release(&suspension->arena);
    free(suspension);
}

void tenant_suspend(const struct connection *connection, struct slice why)
{
    if (!connection->settings->pattern || connection_is_superseded(connection))
        return;
    struct tenant *tenant = tenant_named(connection->settings->part.name);
    struct suspension *suspension = NEW(struct suspension);
    suspension->change = (struct tenant_change){
        .done = on_suspended,
        .action = TENANT_SUSPEND,
        .if_revision = tenant->revision,
        .tenant.name = arena_copy(&suspension->arena, slice_of(tenant->name)),
        .tenant.suspension = arena_copy(&suspension->arena, why),
    };
    store_change_tenant(&suspension->change);
    forget_values(tenant);
    buffer_append(&tenant->detail, suspension->change.tenant.suspension);
    warn(tenant, "tenant_suspended");
}

/* ---- Opening and closing ---- */

void tenants_open(void)
{
    static const struct feed_events events = {.changed = on_changed, .in_doubt = on_in_doubt};
    for (size_t stage = 0; stage < STAGES; stage++)
        TAILQ_INIT(&stages[stage].tenants);
    look.job.done = on_looked;
    feed_listen(&events);
}

void tenants_start_sharing(void)
{
    MAP_FOREACH (tenant, &tenants, struct tenant, by_name)
        if (tenant->connection)
            limiter_configure(tenant->state->limiter, tenant->connection->settings);
}

void tenants_close(void)
{
    feed_stop();
    timer_stop(&tidying);
    defer_cancel(&trimming);
    defer_cancel(&looking);
    MAP_FOREACH (tenant, &tenants, struct tenant, by_name) {
        while (!TAILQ_EMPTY(&tenant->waiters))
            unlist(TAILQ_FIRST(&tenant->waiters));
        drop(tenant);
    }
}
