#include "proxy/admin/listener.h"

#include <errno.h>
#include <microhttpd.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/descriptors.h"
#include "proxy/net/acceptor.h"
#include "proxy/net/crowd.h"
#include "proxy/net/socket.h"

enum {
    MOST_VISITORS = 256,
    HEAD_BYTES = 32 * KIB,   /* a browser sends the cookies of everything else on the same host */
    BYTES_PER_PARAMETER = 64 /* what the daemon takes from those to list one */
};

#define CONTENT_POLICY                                                                              \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

struct admin_listener {
    admin_handler *handler;
    struct MHD_Daemon *daemon;
    struct acceptor *acceptors;
    struct crowd visitors;
    struct watch daemon_ready;
    struct timer daemon_due;
};

/* One connection. It is never busy, since every response is made at once. */
struct visitor {
    struct member member;
    int descriptor;
    bool is_responding;
    bool is_dismissed;
};

static void run_daemon(struct admin_listener *listener);

static void on_daemon_due(struct timer *timer)
{
    run_daemon(OWNER_OF(timer, struct admin_listener, daemon_due));
}

static void on_daemon_ready(struct watch *watch)
{
    run_daemon(OWNER_OF(watch, struct admin_listener, daemon_ready));
}

static void run_daemon(struct admin_listener *listener)
{
    MHD_run(listener->daemon);
    MHD_UNSIGNED_LONG_LONG timeout_ms = 0;
    if (MHD_get_timeout(listener->daemon, &timeout_ms) == MHD_YES)
        timer_start(&listener->daemon_due, (span_ms)timeout_ms, on_daemon_due);
}

static bool is_owed(struct member *member)
{
    const struct visitor *visitor = OWNER_OF(member, struct visitor, member);
    return !visitor->is_responding && socket_has_input(visitor->descriptor);
}

/* The socket is the daemon's to close, which it does when it sees the end. */
static void dismiss(struct member *member)
{
    struct visitor *visitor = OWNER_OF(member, struct visitor, member);
    visitor->is_dismissed = true;
    shutdown(visitor->descriptor, SHUT_RDWR);
}

static void on_connection(void *owner, struct MHD_Connection *connection, void **context,
                          enum MHD_ConnectionNotificationCode code)
{
    struct admin_listener *listener = owner;
    struct visitor *visitor = *context;
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        visitor = *context = NEW(struct visitor);
        visitor->descriptor =
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
        size_t descriptors = descriptors_allowed(DESCRIPTORS_FOR_ADMIN);
        crowd_join(&listener->visitors, &visitor->member, LESSER(MOST_VISITORS, descriptors));
    } else if (visitor) {
        crowd_leave(&listener->visitors, &visitor->member);
        free(visitor);
    }
}

static struct visitor *visitor_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

/* libmicrohttpd 0.9.75 neither responds nor closes when it has no room to list a query's parameters. This is
 * the only call that comes before that, and it cannot respond. */
static void *on_target(void *owner, const char *target, struct MHD_Connection *connection)
{
    (void)owner;
    size_t needed = 0;
    for (; *target; target++)
        needed += *target == '&' ? BYTES_PER_PARAMETER : 1;
    if (needed > HEAD_BYTES / 2)
        dismiss(&visitor_of(connection)->member);
    return NULL;
}

static void note_request(struct admin_listener *listener, struct MHD_Connection *connection,
                         bool is_responding)
{
    struct visitor *visitor = visitor_of(connection);
    visitor->is_responding = is_responding;
    crowd_mark(&listener->visitors, &visitor->member, visitor->is_dismissed);
}

static void on_completed(void *listener, struct MHD_Connection *connection, void **context,
                         enum MHD_RequestTerminationCode code)
{
    (void)context;
    if (code == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        note_request(listener, connection, false);
}

static enum MHD_Result respond(struct MHD_Connection *connection, struct admin_response made)
{
    const char *const fields[][2] = {
        {"Content-Type", made.type},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", CONTENT_POLICY},
        {"X-Content-Type-Options", "nosniff"},
        {"Allow", "GET, HEAD"},
    };
    struct MHD_Response *response = memory_checked(
        MHD_create_response_from_buffer(made.body.length, made.body.data, MHD_RESPMEM_MUST_FREE));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (MHD_add_response_header(response, fields[i][0], fields[i][1]) == MHD_NO)
            memory_exhausted();
    enum MHD_Result result = MHD_queue_response(connection, (unsigned)made.status, response);
    MHD_destroy_response(response);
    return result;
}

static bool only_reads(struct MHD_Connection *connection, const char *method)
{
    const char *length = MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length");
    return (strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0) &&
           (!length || strcmp(length, "0") == 0) &&
           !MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding");
}

/* It is called at the head, and again at the request's end. A response to the first call closes the
 * connection. */
static enum MHD_Result on_request(void *owner, struct MHD_Connection *connection, const char *path,
                                  const char *method, const char *version, const char *bytes, size_t *count,
                                  void **context)
{
    (void)version, (void)bytes, (void)count;
    struct admin_listener *listener = owner;
    bool is_allowed = only_reads(connection, method);
    if (is_allowed && !*context) {
        *context = listener;
        return MHD_YES;
    }
    note_request(listener, connection, true);
    if (is_allowed)
        return respond(connection, listener->handler(&(struct admin_request){slice_of(path), connection}));
    struct admin_response refusal = {MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT};
    buffer_append(&refusal.body, SLICE("Postern's admin listener is read-only, and takes no body.\n"));
    return respond(connection, refusal);
}

bool admin_request_has(const struct admin_request *request, const char *parameter, struct slice *value)
{
    return MHD_lookup_connection_value_n(request->connection, MHD_GET_ARGUMENT_KIND, parameter,
                                         strlen(parameter), &value->data, &value->length) == MHD_YES;
}

static void on_accepted(const struct entrance *entrance, int descriptor)
{
    struct admin_listener *listener = entrance->owner;
    /* The daemon only copies the address, and closes the socket if it fails. */
    struct sockaddr_storage address = {.ss_family = AF_UNSPEC};
    socklen_t length = sizeof address;
    getpeername(descriptor, (struct sockaddr *)&address, &length);
    MHD_add_connection(listener->daemon, descriptor, (struct sockaddr *)&address, length);
    run_daemon(listener);
}

static void on_starved(void *owner)
{
    struct admin_listener *listener = owner;
    crowd_make_room(&listener->visitors);
}

static struct MHD_Daemon *start_daemon(struct admin_listener *listener)
{
    unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET;
#if MHD_VERSION >= 0x00097707
    flags |= MHD_USE_NO_THREAD_SAFETY;
#endif
    /* clang-format off */
    return MHD_start_daemon(flags, 0, NULL, NULL, on_request, listener,
                            MHD_OPTION_URI_LOG_CALLBACK, on_target, NULL,
                            MHD_OPTION_NOTIFY_COMPLETED, on_completed, listener,
                            MHD_OPTION_NOTIFY_CONNECTION, on_connection, listener,
                            MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEAD_BYTES,
                            MHD_OPTION_CONNECTION_LIMIT, (unsigned)INT32_MAX,
                            MHD_OPTION_SIGPIPE_HANDLED_BY_APP, 1,
                            MHD_OPTION_END);
    /* clang-format on */
}

static bool start(struct admin_listener *listener, const struct listen_addresses *addresses,
                  struct buffer *error)
{
    static const struct acceptor_events events = {on_accepted, on_starved};
    if (!(listener->daemon = start_daemon(listener))) {
        buffer_format(error, "Cannot start the HTTP server (admin): %s.", strerror(errno));
        return false;
    }
    int set = MHD_get_daemon_info(listener->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
    watch_start_level(&listener->daemon_ready, set, on_daemon_ready);
    struct acceptor_request request = {.role = "admin", .events = &events, .owner = listener};
    for (size_t i = 0; i < addresses->count; i++) {
        request.address = &addresses->items[i];
        if (!acceptors_add(&listener->acceptors, &request, error))
            return false;
    }
    return true;
}

struct admin_listener *admin_listener_new(const struct listen_addresses *addresses, admin_handler *handler,
                                          struct buffer *error)
{
    static const struct crowd_events events = {is_owed, dismiss};
    struct admin_listener *listener = NEW(struct admin_listener);
    listener->handler = handler;
    crowd_init(&listener->visitors, &events);
    if (start(listener, addresses, error))
        return listener;
    admin_listener_free(listener);
    return NULL;
}

void admin_listener_free(struct admin_listener *listener)
{
    if (!listener)
        return;
    acceptors_free(listener->acceptors);
    watch_stop(&listener->daemon_ready);
    timer_stop(&listener->daemon_due);
    if (listener->daemon)
        MHD_stop_daemon(listener->daemon);
    crowd_disperse(&listener->visitors);
    free(listener);
}
