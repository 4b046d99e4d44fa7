#include "policy/paging/bookmark.h"

#include "policy/routing/path.h"
#include "policy/routing/query.h"

/* A bookmark is a target in which these stand for what was taken out. No real target has either there. */
#define BASE_PATH_MARK SLICE("~")
#define PARAMETER_MARK SLICE("#") /* before the name of one from the function's `query` */

typedef void convert_fn(struct buffer *out, const struct parameter *parameter,
                        const struct function_settings *function, struct arena *arena);

/* The function's parameters are hidden only where the API echoes them: it may change or drop them at will. */
static void hide(struct buffer *out, const struct parameter *parameter,
                 const struct function_settings *function, struct arena *arena)
{
    const struct header *own = parameters_find(&function->query, query_decode(parameter->name, arena));
    SCOPED(buffer_release) struct buffer sent = {0};
    if (own)
        query_append(&sent, own);
    bool echoed = (own && slice_equals(buffer_slice(&sent), parameter->text)) ||
                  parameter_echoes(parameter, &function->query_credentials, arena);
    buffer_append(out, echoed ? ARENA_JOIN(arena, PARAMETER_MARK, parameter->name) : parameter->text);
}

static void reveal(struct buffer *out, const struct parameter *parameter,
                   const struct function_settings *function, struct arena *arena)
{
    if (!slice_starts_with(parameter->name, PARAMETER_MARK)) {
        buffer_append(out, parameter->text);
        return;
    }
    const struct header *own =
        parameters_find(&function->query, query_decode(slice_skip(parameter->name, 1), arena));
    if (own)
        query_append(out, own);
}

static struct slice convert_query(const struct route *route, struct slice target, convert_fn *convert,
                                  struct arena *arena)
{
    SCOPED(buffer_release) struct buffer out = {0};
    buffer_append(&out, target_path(target));
    struct slice rest = target_query(target);
    struct slice separator = SLICE("?");
    for (struct parameter parameter; query_next(&rest, &parameter); separator = SLICE("&")) {
        buffer_append(&out, separator);
        convert(&out, &parameter, route->function, arena);
    }
    return arena_copy(arena, buffer_slice(&out));
}

static struct slice base_path(const struct route *route)
{
    return path_without_final_slash(route->connection->base_url.path);
}

/* The connection's `query`, with the function's value where both have a name. It goes with every ask. */
static struct headers lasting_query(const struct route *route, struct arena *arena)
{
    struct headers lasting = {0};
    HEADERS_FOREACH (parameter, &route->connection->query) {
        const struct header *own = parameters_find(&route->function->query, parameter->name);
        headers_add(&lasting, arena, parameter->name, own ? own->value : parameter->value);
    }
    return lasting;
}

struct slice bookmark_make(const struct route *route, struct slice api_target, struct arena *arena)
{
    struct slice target = target_without(api_target, &route->connection->query, arena);
    target = convert_query(route, target_without(target, &route->connection->base_query, arena), hide, arena);
    struct slice rest;
    return path_under(target, base_path(route), &rest) ? ARENA_JOIN(arena, BASE_PATH_MARK, rest) : target;
}

struct slice bookmark_api_target(const struct route *route, struct slice bookmark, struct arena *arena)
{
    struct slice target = convert_query(route, bookmark, reveal, arena);
    if (slice_starts_with(target, BASE_PATH_MARK))
        target = ARENA_JOIN(arena, base_path(route), slice_skip(target, 1));
    if (!slice_starts_with(target, SLICE("/"))) /* `baseUrl` has lost its path since */
        target = ARENA_JOIN(arena, SLICE("/"), target);
    struct headers lasting = lasting_query(route, arena);
    return target_with(route_add_base_query(route->connection, target, arena), &lasting, arena);
}

bool is_bookmark(struct slice text)
{
    return slice_starts_with(text, BASE_PATH_MARK) || slice_starts_with(text, SLICE("/"));
}
