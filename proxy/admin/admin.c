#include "proxy/admin/admin.h"

#include "proxy/admin/listener.h"
#include "proxy/admin/page.h"
#include "proxy/admin/report.h"

static struct admin_listener *listener;
static wall_ms started_at;
static mono_ms up_since;
static bool is_ready;

static struct admin_response with_bytes(int status, const char *type, struct slice bytes)
{
    struct admin_response response = {status, type};
    buffer_append(&response.body, bytes);
    return response;
}

static struct report report_now(void)
{
    return (struct report){started_at, loop_now() - up_since, is_ready, findings_gather(is_ready)};
}

static void report_release(struct report *report)
{
    findings_release(&report->findings);
}

static struct admin_response serve_health(const struct admin_request *request)
{
    (void)request;
    return with_bytes(200, PLAIN_TEXT, SLICE("ok\n"));
}

static struct admin_response serve_readiness(const struct admin_request *request)
{
    (void)request;
    return with_bytes(is_ready ? 200 : 503, PLAIN_TEXT, is_ready ? SLICE("ready\n") : SLICE("not ready\n"));
}

static struct admin_response serve_metrics(const struct admin_request *request)
{
    (void)request;
    SCOPED(report_release) struct report report = report_now();
    struct admin_response response = {200, "text/plain; version=0.0.4; charset=utf-8"};
    report_metrics(&report, &response.body);
    return response;
}

static struct admin_response serve_status(const struct admin_request *request)
{
    SCOPED(report_release) struct report report = report_now();
    struct admin_response response = {200, "application/json"};
    struct slice history = {0};
    report_status(&report, admin_request_has(request, "history", &history) ? &history : NULL, &response.body);
    return response;
}

static const struct {
    struct slice path;
    admin_handler *serve;
    const char *parameters;
} routes[] = {
    {SLICE_INIT("/healthz"), serve_health},
    {SLICE_INIT("/readyz"), serve_readiness},
    {SLICE_INIT("/metrics"), serve_metrics},
    {SLICE_INIT("/status"), serve_status, "history"},
};

static struct admin_response serve(const struct admin_request *request)
{
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        if (slice_equals(request->path, routes[i].path))
            return routes[i].serve(request);
    const struct page_file *file = page_find(request->path);
    if (file)
        return with_bytes(200, file->type, file->bytes);
    return with_bytes(
        404, PLAIN_TEXT,
        SLICE("This is Postern's admin listener. It has /, /status, /metrics, /healthz and /readyz.\n"
              "Calls, /_runs and /_audit go to the `listen` address.\n"));
}

bool admin_open(const struct listen_addresses *addresses, struct buffer *error)
{
    started_at = wall_now();
    up_since = loop_now();
    return addresses->count == 0 || (listener = admin_listener_new(addresses, serve, error));
}

void admin_set_ready(bool ready)
{
    is_ready = ready;
}

void admin_close(void)
{
    admin_listener_free(listener);
    listener = NULL;
}

void admin_outline(route_visitor *visit, void *owner)
{
    visit(owner, (struct route_outline){"GET", "/"});
    for (size_t i = 0; i < COUNT_OF(routes); i++)
        visit(owner, (struct route_outline){"GET", routes[i].path.data, .parameters = routes[i].parameters});
}
