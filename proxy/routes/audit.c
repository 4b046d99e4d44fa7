/* GET /_audit. */
#include "policy/routing/query.h"
#include "policy/value/instant.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/download.h"
#include "proxy/routes/runs/route.h"

#define PARAMETERS "connection, tenant, since, limit"

enum {
    USUAL_LIMIT = 100
};

static bool read_since(struct caller *caller, wall_ms *since)
{
    /* The plus of a time zone is seldom encoded, and then arrives as a space. */
    struct slice zone = read_parameter(caller, "since");
    bool spaced = slice_find(zone, ' ') < zone.length;
    struct slice text = slice_cut(&zone, ' ');
    text = ARENA_JOIN(&caller->arena, text, spaced ? SLICE("+") : SLICE(""), zone);
    if (text.length == 0 || slice_to_number(text, since) || instant_from_rfc3339(text, since))
        return true;
    refuse_with(
        caller, FAULT_BAD_REQUEST,
        "The parameter \"since\" must be a time such as 2025-01-31T12:00:00Z, or milliseconds since 1970.");
    return false;
}

void audit_route_handle(struct caller *caller)
{
    struct slice path = target_path(caller->route.target);
    if (!slice_equals(caller->method, SLICE("GET")) || path.length > 1) {
        refuse_with(caller, FAULT_BAD_REQUEST, "There is no such route. There is GET on /_audit.");
        return;
    }
    struct store_audit_reading reading = {
        .left = USUAL_LIMIT, .before = INT64_MAX, .before_number = INT64_MAX};
    struct run_filter filter = {0};
    if (!check_parameters(caller, PARAMETERS) || !read_tenant_id(caller, "tenant", &reading.tenant) ||
        !read_filter(caller, &filter) || !read_since(caller, &reading.since) ||
        !read_number(caller, "limit", 1, &reading.left))
        return;
    reading.connection = filter.connection;
    download_audit(caller, reading);
}

void audit_route_outline(route_visitor *visit, void *owner)
{
    visit(owner, (struct route_outline){"GET", "/_audit", .parameters = PARAMETERS});
}
