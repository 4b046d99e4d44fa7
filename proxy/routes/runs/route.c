/* Finds the handler of a request under /_runs. */
#include "proxy/routes/runs/route.h"

#include "policy/routing/query.h"
#include "proxy/routes/runs/common.h"

struct runs_route {
    const char *method;
    const char *path; /* what follows "/_runs", or the run's id */
    const char *parameters;
    void (*handle_all)(struct caller *caller);
    void (*handle_one)(struct caller *caller, struct slice id);
};

static const struct runs_route routes[] = {
    {"GET", "", "state, connection, tenant, idempotencyKey, order, after, limit",
     .handle_all = runs_route_list},
    {"DELETE", "", "state, connection, tenant", .handle_all = runs_route_delete_many},
    {"POST", "/replay", "connection, tenant, unsafe", .handle_all = runs_route_replay_many},
    {"POST", "/rekey", "key", .handle_all = runs_route_rekey},
    {"POST", "/cancel", "connection, tenant", .handle_all = runs_route_cancel_many},
    {"GET", "", "", .handle_one = runs_route_show},
    {"DELETE", "", "only", .handle_one = runs_route_remove},
    {"GET", "/response", "partial", .handle_one = runs_route_response},
    {"GET", "/items", "after, limit, partial", .handle_one = runs_route_items},
    {"GET", "/asks", "", .handle_one = runs_route_asks},
    {"GET", "/request", "", .handle_one = runs_route_request},
    {"GET", "/request/body", "", .handle_one = runs_route_request_body},
    {"POST", "/replay", "done", .handle_one = runs_route_replay},
};

static const struct runs_route *find_route(struct slice method, bool has_id, struct slice path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (has_id == (routes[i].handle_one != NULL) && slice_equals(method, slice_of(routes[i].method)) &&
            slice_equals(path, slice_of(routes[i].path)))
            return &routes[i];
    return NULL;
}

static bool is_of_all_runs(struct slice path)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (routes[i].handle_all && slice_equals(path, slice_of(routes[i].path)))
            return true;
    return false;
}

static void refuse_unknown_route(struct caller *caller)
{
    SCOPED(buffer_release) struct buffer all = {0};
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        buffer_format(&all, "%s%s /_runs%s%s", i ? ", " : "", routes[i].method,
                      routes[i].handle_one ? "/ID" : "", routes[i].path);
    refuse_with(caller, FAULT_BAD_REQUEST, "There is no such route. There are: %s.", all.data);
}

void runs_route_handle(struct caller *caller)
{
    struct slice path = target_path(caller->route.target);
    struct slice id = {0};
    /* An id that was left empty must not turn one run's route into that of all runs. */
    if (!is_of_all_runs(path) && !slice_starts_with(path, SLICE("//"))) {
        id = slice_take(slice_skip(path, 1), slice_find(slice_skip(path, 1), '/'));
        path = slice_skip(path, id.length + 1);
    }
    const struct runs_route *route = find_route(caller->method, id.length > 0, path);
    if (!route) {
        refuse_unknown_route(caller);
        return;
    }
    if (!check_parameters(caller, route->parameters))
        return;
    if (route->handle_all)
        route->handle_all(caller);
    else if (id.length == UUID_LENGTH && header_is_token(id))
        route->handle_one(caller, id);
    else
        refuse_unknown_run(caller);
}

void runs_route_outline(route_visitor *visit, void *owner)
{
    for (const struct runs_route *route = routes; route < routes + COUNT_OF(routes); route++)
        visit(owner, (struct route_outline){route->method, route->handle_one ? "/_runs/{id}" : "/_runs",
                                            route->path, route->parameters});
}
