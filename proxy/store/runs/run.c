#include "proxy/store/runs/run.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/clock.h"

static struct slice copy_of(struct slice bytes, struct arena *arena)
{
    return bytes.length ? arena_copy(arena, bytes) : SLICE("");
}

static struct slice take_copy(struct database *database, struct arena *arena)
{
    return copy_of(sql_take_bytes(database), arena);
}

struct sql_value run_sealed(struct database *database, const struct stored_run *run, const char *column,
                            struct slice plain)
{
    return sql_sealed(database, spot_of(column, run->id), plain);
}

static struct slice try_sealed(struct database *database, struct stored_run *run, const char *column,
                               struct arena *arena)
{
    return copy_of(sql_try_sealed(database, spot_of(column, run->id), &run->unopened), arena);
}

struct slice run_take_sealed(struct database *database, const struct stored_run *run, const char *column,
                             struct arena *arena)
{
    if (run->unopened)
        sql_fail_unopened(database);
    return copy_of(sql_take_sealed(database, spot_of(column, run->id)), arena);
}

/* A state is used as an index, so a damaged one must not get through. */
enum run_state run_take_state(struct database *database)
{
    int64_t state = sql_take_integer(database);
    if (state >= 0 && state < RUN_STATES)
        return (enum run_state)state;
    sql_fail(database, "it is damaged: a run has no valid state");
    return RUN_FAILED;
}

static void take_summary(struct database *database, struct stored_run *run, struct arena *arena)
{
    run->unopened = OPENED;
    run->number = sql_take_integer(database);
    run->id = take_copy(database, arena);
    run->connection = take_copy(database, arena);
    run->tenant = take_copy(database, arena);
    run->function = take_copy(database, arena);
    run->key = try_sealed(database, run, "idempotency_key", arena);
    run->state = run_take_state(database);
    run->attempts = sql_take_integer(database);
    run->status = (int)sql_take_integer(database);
    run->treated_as = (int)sql_take_integer(database);
    run->fault = fault_named(sql_take_bytes(database));
    run->detail = try_sealed(database, run, "detail", arena);
    run->created_at = sql_take_integer(database);
    run->due_at = sql_take_integer_or(database, NEVER);
    run->pages = sql_take_integer(database);
    run->items = sql_take_integer(database);
    run->cursor = try_sealed(database, run, "walk_cursor", arena);
    run->kept = copy_of(position_unpack(run->pages, run->items, run->cursor).kept, arena);
    run->order = try_sealed(database, run, "order_key", arena);
    run->order_line = sql_take_integer(database);
    run->blocked = sql_take_integer(database) > 0;
    run->not_before = sql_take_integer(database);
    run->finished_at = sql_take_integer(database);
    run->on_end = take_copy(database, arena);
    run->method = take_copy(database, arena);
    run->target = try_sealed(database, run, "target", arena);
    run->asking = (enum exposure)sql_take_integer(database);
    run->exposure = (enum exposure)sql_take_integer(database);
    run->awaited = (enum awaiting)sql_take_integer(database);
    run->noted_wait = (enum run_wait)sql_take_integer(database);
    run->counted = lane_named(sql_take_bytes(database)).counted;
    struct slice bound_to = sql_take_bytes(database);
    run->binding_is_lost = slice_equals(bound_to, SLICE(LOST_BINDING));
    run->bound_to = run->binding_is_lost ? SLICE("") : copy_of(bound_to, arena);
}

void run_take_summary(struct database *database, struct stored_run *run, struct arena *arena)
{
    take_summary(database, run, arena);
    if (run->unopened == OPENING_LACKS_KEY)
        sql_fail_unopened(database);
}

void run_take_history(struct database *database, struct stored_run *run, struct arena *arena)
{
    take_summary(database, run, arena);
    run->progress = try_sealed(database, run, "progress", arena);
    /* No run is claimed before it is accepted, so its key may then seem older than it is, but never younger.
     */
    struct sql_value claimed_at = sql_take(database);
    run->first_claimed_at =
        claimed_at.type == SQL_NULL ? store_from_wall(run->created_at) : claimed_at.integer;
    run->former_due_at = sql_take_integer(database);
    run->replays = sql_take_integer(database);
    run->traceparent = take_copy(database, arena);
}

void run_take_whole(struct database *database, struct stored_run *run, struct arena *arena)
{
    run_take_history(database, run, arena);
    run->tethered = sql_take(database).type != SQL_NULL;
    run->former_state = run_take_state(database);
    run->fence = sql_take_integer(database);
    run->began_at = sql_take_integer(database);
    run->answer_bytes = sql_take_integer(database);
    run->body_length = sql_take_integer_or(database, -1);
    run->headers = try_sealed(database, run, "headers", arena);
    run->body = try_sealed(database, run, "body", arena);
    run->tenant_number = sql_take_integer_or(database, -1);
}

bool run_leaves_doubt(const struct stored_run *run)
{
    return run->state != RUN_DONE && (run->exposure || (run->state == RUN_CANCELLED && run->asking));
}

struct slice run_doubted(const struct stored_run *run)
{
    return run->bound_to.length || !run->exposure ? run->bound_to : run->connection;
}

struct stored_run run_copy(const struct stored_run *run, struct arena *arena)
{
    struct stored_run copy = *run;
    struct slice *texts[] = {&copy.id,       &copy.connection, &copy.tenant, &copy.function, &copy.key,
                             &copy.detail,   &copy.method,     &copy.target, &copy.progress, &copy.cursor,
                             &copy.headers,  &copy.body,       &copy.kept,   &copy.order,    &copy.on_end,
                             &copy.bound_to, &copy.traceparent};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = arena_copy(arena, *texts[i]);
    return copy;
}

struct stored_run *run_list_add(struct run_list *list)
{
    bool full = (list->count & (list->count - 1)) == 0; /* the room is always a power of two */
    if (full)
        list->items = memory_resize(list->items, GREATER(2 * list->count, 1) * sizeof *list->items);
    list->items[list->count] = (struct stored_run){0};
    return &list->items[list->count++];
}

void run_list_release(struct run_list *list)
{
    free(list->items);
    arena_release(&list->arena);
    *list = (struct run_list){0};
}

struct slice lane_name(struct lane lane, struct arena *arena)
{
    return ARENA_JOIN(arena, lane.connection, lane.tenant.length ? SLICE("@") : SLICE(""), lane.tenant,
                      SLICE("/"), lane.function, lane.counted ? SLICE("/counted") : SLICE("/"));
}

struct lane lane_named(struct slice name)
{
    struct lane lane = {.tenant = slice_cut(&name, '/')};
    lane.connection = slice_cut(&lane.tenant, '@');
    lane.function = slice_cut(&name, '/');
    lane.counted = name.length > 0;
    return lane;
}

struct slice lane_owner(struct slice name)
{
    return slice_cut(&name, '/');
}
