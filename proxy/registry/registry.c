/* A reload swaps one pointer. Connections and environments at work are brought up to date when they are next
 * looked up, so no call can see an old one beside a new one. A sweep looks up the rest of those that changed,
 * a few in each turn of the loop, and then has the old configuration freed on a worker thread. */
#include "proxy/registry/registry.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/spool.h"
#include "proxy/registry/tenants.h"
#include "proxy/share/share.h"

enum {
    SWEEP_TURN_NS = 1000 * 1000,
    SWEEP_REST_MS = 1,
};

/* What is left to do after one reload. */
struct sweep {
    STAILQ_ENTRY(sweep) link;
    struct registry *replaced;
    struct buffer changes; /* they point into `replaced` or the next registry, which lasts longer */
    size_t swept_bytes;
};

static struct registry *current;
static uint64_t reloads;
static struct map environments; /* those at work, each with a reference */
static struct map connections;
static STAILQ_HEAD(, sweep) sweeps = STAILQ_HEAD_INITIALIZER(sweeps);
static struct timer next_sweep;
static void (*ready_listener)(struct slice connection);

/* ---- Environments and connections at work ---- */

static struct environment_state *environment_named(struct slice name)
{
    return MAP_FIND(&environments, name, struct environment_state, by_name);
}

static struct connection *connection_named(struct slice name)
{
    return MAP_FIND(&connections, name, struct connection, by_name);
}

static void drop_environment(struct environment_state *state)
{
    if (!state)
        return;
    map_remove(&environments, &state->by_name);
    environment_free(state);
}

static void drop_connection(struct connection *connection)
{
    if (!connection)
        return;
    map_remove(&connections, &connection->by_name);
    connection_free(connection);
}

struct environment_state *registry_environment(const struct environment_settings *settings)
{
    struct environment_state *before = environment_named(settings->name);
    if (before && before->settings == settings)
        return before;
    struct environment_state *state = before ? before : NEW(struct environment_state);
    state->references++;
    drop_environment(before); /* its key goes with its old settings */
    environment_configure(state, settings, registry_tell_ready);
    map_add(&environments, &state->by_name, settings->name);
    return state;
}

struct connection *registry_connection(const struct connection_settings *settings)
{
    struct connection *connection = connection_named(settings->name);
    if (!connection || connection->settings != settings) {
        struct connection *before = connection;
        connection = connection_new(settings, registry_environment(settings->environment), before);
        drop_connection(before);
        map_add(&connections, &connection->by_name, settings->name);
    } else if (connection->reloads != reloads && connection->credentials) {
        credentials_restore(connection->credentials);
    }
    connection->reloads = reloads;
    return connection;
}

void registry_start_sharing(void)
{
    MAP_FOREACH (state, &environments, struct environment_state, by_name)
        environment_configure(state, state->settings, registry_tell_ready);
    MAP_FOREACH (connection, &connections, struct connection, by_name)
        if (!connection_is_pattern(connection->settings))
            limiter_configure(connection->state->limiter, connection->settings);
    tenants_start_sharing();
}

/* ---- Whole configurations ---- */

static void put_in_force(struct settings *settings, struct router *router)
{
    struct common_settings *common = NEW(struct common_settings);
    *common = (struct common_settings){1, settings->limits, settings->runs, settings->log};
    current = NEW(struct registry);
    *current = (struct registry){.references = 1, .settings = settings, .router = router, .common = common};
    spool_limit(settings->limits.spool_bytes);
    budget_limit(settings->limits.memory_bytes);
}

void common_settings_free(struct common_settings *common)
{
    if (common && --common->references == 0)
        free(common);
}

struct registry *registry_current(void)
{
    return current;
}

struct registry *registry_retain(struct registry *registry)
{
    registry->references++;
    return registry;
}

static void release_settings(uv_work_t *work)
{
    struct registry *registry = OWNER_OF(work, struct registry, freeing);
    router_free(registry->router);
    settings_free(registry->settings);
    memory_give_back();
}

static void on_released(uv_work_t *work, int status)
{
    (void)status;
    free(OWNER_OF(work, struct registry, freeing));
}

void registry_free(struct registry *registry)
{
    if (!registry || --registry->references)
        return;
    common_settings_free(registry->common);
    if (current) {
        loop_work(&registry->freeing, release_settings, on_released);
        return;
    }
    /* No call is left to keep waiting, so no thread need start. */
    release_settings(&registry->freeing);
    free(registry);
}

/* ---- The sweep ---- */

/* By the configuration in force, which may be later than the one that made this change. */
static void bring_up_to_date(const struct part *changed)
{
    const struct part *now = settings_part(current->settings, changed->kind, changed->name);
    if (changed->kind == PART_ENVIRONMENT && now)
        registry_environment((const struct environment_settings *)now);
    else if (changed->kind == PART_ENVIRONMENT)
        drop_environment(environment_named(changed->name));
    else if (now)
        registry_connection((const struct connection_settings *)now);
    else
        drop_connection(connection_named(changed->name));
}

static void end_first_sweep(void)
{
    struct sweep *sweep = STAILQ_FIRST(&sweeps);
    STAILQ_REMOVE_HEAD(&sweeps, link);
    registry_free(sweep->replaced);
    buffer_release(&sweep->changes);
    free(sweep);
}

static void sweep_one(struct sweep *sweep)
{
    if (sweep->swept_bytes == sweep->changes.length) {
        end_first_sweep();
        registry_tell_ready();
        share_refresh();
        return;
    }
    const struct part *changed = NULL;
    memcpy((void *)&changed, sweep->changes.data + sweep->swept_bytes, sizeof(const struct part *));
    sweep->swept_bytes += sizeof(const struct part *);
    bring_up_to_date(changed);
}

/* By time, not by count: a connection with a large `tls.ca` costs a hundred times what a plain one does. */
static void sweep_for_a_turn(struct timer *timer)
{
    uint64_t until = uv_hrtime() + SWEEP_TURN_NS;
    while (!STAILQ_EMPTY(&sweeps) && uv_hrtime() < until)
        sweep_one(STAILQ_FIRST(&sweeps));
    if (!STAILQ_EMPTY(&sweeps))
        timer_start(timer, SWEEP_REST_MS, sweep_for_a_turn);
}

/* ---- Opening, reloading and closing ---- */

void registry_open(struct settings *settings)
{
    put_in_force(settings, router_new(settings));
    tenants_open();
    for (size_t i = 0; i < settings->environment_count; i++)
        registry_environment(settings->environments[i]);
    for (size_t i = 0; i < settings->connection_count; i++)
        registry_connection(settings->connections[i]);
}

void registry_reload(struct reload reload)
{
    struct sweep *sweep = NEW(struct sweep);
    *sweep = (struct sweep){.replaced = current, .changes = reload.changes};
    STAILQ_INSERT_TAIL(&sweeps, sweep, link);
    put_in_force(reload.settings, reload.router);
    reloads++;
    sweep_for_a_turn(&next_sweep);
}

void registry_close(void)
{
    struct registry *last = current;
    current = NULL;
    timer_stop(&next_sweep);
    tenants_close();
    while (!STAILQ_EMPTY(&sweeps))
        end_first_sweep();
    MAP_FOREACH (connection, &connections, struct connection, by_name)
        drop_connection(connection);
    MAP_FOREACH (state, &environments, struct environment_state, by_name)
        drop_environment(state);
    registry_free(last);
}

void registry_on_ready(void (*ready)(struct slice connection))
{
    ready_listener = ready;
}

static void tell_ready(struct deferred *deferred)
{
    (void)deferred;
    if (ready_listener && current)
        ready_listener((struct slice){0});
}

void registry_tell_name_ready(struct slice name)
{
    if (ready_listener)
        ready_listener(name);
}

void registry_tell_connection_ready(const struct connection *connection)
{
    connection->state->runs_await_room = false;
    registry_tell_name_ready(connection->settings->part.name);
}

void registry_tell_ready(void)
{
    static struct deferred telling;
    defer(&telling, tell_ready);
}
