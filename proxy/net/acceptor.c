#include "proxy/net/acceptor.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/io/timer.h"
#include "proxy/io/watch.h"
#include "proxy/net/guard.h"

enum {
    ACCEPTS_PER_TURN = 64,
    STARVED_PAUSE_MS = 20
};

struct acceptor {
    struct watch watch;
    struct acceptor *next;
    int descriptor;
    const struct acceptor_events *events;
    struct entrance entrance;
    struct timer pause;
    bool starved;
    struct arena arena;
    struct slice unix_path;
};

static void on_readable(struct watch *watch);

static void listen_again(struct timer *timer)
{
    struct acceptor *acceptor = OWNER_OF(timer, struct acceptor, pause);
    watch_start_level(&acceptor->watch, acceptor->descriptor, on_readable);
}

/* The connection stays in the backlog and the socket stays readable, so going on would spin. */
static void pause_accepting(struct acceptor *acceptor, int error)
{
    if (!acceptor->starved)
        log_message(LOG_LEVEL_WARNING, "accept_failed", "Callers must wait: %s.", strerror(error));
    acceptor->starved = true;
    watch_stop(&acceptor->watch);
    timer_start(&acceptor->pause, STARVED_PAUSE_MS, listen_again);
    acceptor->events->starved(acceptor->entrance.owner);
}

static void on_readable(struct watch *watch)
{
    struct acceptor *acceptor = OWNER_OF(watch, struct acceptor, watch);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int descriptor = accept4(acceptor->descriptor, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (descriptor >= 0) {
            acceptor->events->accepted(&acceptor->entrance, descriptor);
        } else if (errno == EAGAIN) {
            acceptor->starved = false;
            return;
        } else if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
            pause_accepting(acceptor, errno);
            return;
        }
    }
}

/* The port may have been the kernel's choice. */
static struct endpoint bound_endpoint(const struct acceptor *acceptor)
{
    union socket_address address = {.ipv6.sin6_family = AF_INET6};
    socklen_t length = sizeof address;
    getsockname(acceptor->descriptor, &address.any, &length);
    return endpoint_of_socket(&address.any, length);
}

static struct slice bound_address(struct acceptor *acceptor)
{
    if (acceptor->unix_path.length)
        return ARENA_JOIN(&acceptor->arena, SLICE("unix:"), acceptor->unix_path);
    struct endpoint bound = bound_endpoint(acceptor);
    return arena_format(&acceptor->arena, "%s:%d", address_text(bound.address).text, bound.port);
}

static void announce(struct acceptor *acceptor, const char *role)
{
    cJSON *fields = cJSON_CreateObject();
    cJSON_AddStringToObject(fields, "role", role);
    json_add_text(fields, "address", bound_address(acceptor));
    if (acceptor->entrance.tag.length)
        json_add_text(fields, "connection", acceptor->entrance.tag);
    log_event(LOG_LEVEL_INFO, "listening", fields);
}

static void adopt(struct acceptor **list, const struct acceptor_request *request, int descriptor)
{
    struct acceptor *acceptor = NEW(struct acceptor);
    *acceptor = (struct acceptor){.next = *list, .descriptor = descriptor, .events = request->events};
    acceptor->entrance = (struct entrance){request->owner, arena_copy(&acceptor->arena, request->tag),
                                           request->address->unix_path.length == 0};
    acceptor->unix_path = arena_copy(&acceptor->arena, request->address->unix_path);
    watch_start_level(&acceptor->watch, descriptor, on_readable);
    if (acceptor->entrance.over_tcp)
        guard_note_listener(bound_endpoint(acceptor));
    announce(acceptor, request->role);
    *list = acceptor;
}

static bool prepare(int descriptor, int family, bool defers)
{
    /* bind() gives the file this mode less the umask. Whoever can connect uses the credentials. */
    if (family == AF_UNIX)
        return fchmod(descriptor, S_IRUSR | S_IWUSR) == 0;
    /* Accepted sockets inherit TCP_NODELAY. */
    const int on = 1;
    const int deferral_seconds = defers;
    return setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
           setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0 &&
           setsockopt(descriptor, IPPROTO_TCP, TCP_DEFER_ACCEPT, &deferral_seconds,
                      sizeof deferral_seconds) == 0;
}

/* Returns 0 or an errno. */
static int listen_on(struct acceptor **list, const struct acceptor_request *request,
                     const struct sockaddr *address, socklen_t length)
{
    int descriptor = socket(address->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (descriptor < 0)
        return errno;
    if (!prepare(descriptor, address->sa_family, request->defers) || bind(descriptor, address, length) != 0 ||
        (address->sa_family == AF_UNIX && chmod(request->address->unix_path.data, 0660) != 0) ||
        listen(descriptor, INT32_MAX) != 0) {
        int error = errno;
        close(descriptor);
        return error;
    }
    adopt(list, request, descriptor);
    return 0;
}

/* A crash leaves its socket's file behind. One that still answers, and any other kind of file, is not ours.
 */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat file;
    if (lstat(address->sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return;
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) != 0 && errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(probe);
}

static const char *listen_on_path(struct acceptor **list, const struct acceptor_request *request)
{
    struct slice path = request->address->unix_path;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (path.length >= sizeof address.sun_path)
        return strerror(ENAMETOOLONG);
    memcpy(address.sun_path, path.data, path.length);
    remove_if_stale(&address);
    int error = listen_on(list, request, (struct sockaddr *)&address, sizeof address);
    return error ? strerror(error) : NULL;
}

static bool came_earlier(const struct addrinfo *first, const struct addrinfo *one)
{
    for (; first != one; first = first->ai_next)
        if (first->ai_addrlen == one->ai_addrlen &&
            memcmp(first->ai_addr, one->ai_addr, one->ai_addrlen) == 0)
            return true;
    return false;
}

/* A name such as localhost may stand for an address of a family that this host has turned off. */
static int listen_on_each(struct acceptor **list, const struct acceptor_request *request,
                          const struct addrinfo *found)
{
    const struct acceptor *before = *list;
    int unavailable = EADDRNOTAVAIL;
    for (const struct addrinfo *one = found; one; one = one->ai_next) {
        int error = came_earlier(found, one) ? 0 : listen_on(list, request, one->ai_addr, one->ai_addrlen);
        if (error == EADDRNOTAVAIL || error == EAFNOSUPPORT)
            unavailable = error;
        else if (error)
            return error;
    }
    return *list == before ? unavailable : 0;
}

static const char *listen_on_host(struct acceptor **list, const struct acceptor_request *request)
{
    SCOPED(arena_release) struct arena arena = {0};
    struct slice host = request->address->host;
    if (slice_starts_with(host, SLICE("[")))
        host = arena_copy(&arena, slice_skip(slice_take(host, host.length - 1), 1));
    struct addrinfo *found = NULL;
    int error =
        getaddrinfo(host.data, arena_format(&arena, "%d", request->address->port).data,
                    &(struct addrinfo){.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, &found);
    if (error)
        return gai_strerror(error);
    error = listen_on_each(list, request, found);
    freeaddrinfo(found);
    return error ? strerror(error) : NULL;
}

bool acceptors_add(struct acceptor **list, const struct acceptor_request *request, struct buffer *error)
{
    const char *cause =
        request->address->unix_path.length ? listen_on_path(list, request) : listen_on_host(list, request);
    if (cause)
        buffer_format(error, "Cannot listen on %s (%s): %s.", request->address->text.data, request->role,
                      cause);
    return !cause;
}

void acceptors_free(struct acceptor *list)
{
    while (list) {
        struct acceptor *acceptor = list;
        list = acceptor->next;
        if (acceptor->unix_path.length)
            unlink(acceptor->unix_path.data);
        timer_stop(&acceptor->pause);
        arena_release(&acceptor->arena);
        watch_stop(&acceptor->watch);
        close(acceptor->descriptor);
        free(acceptor);
    }
}
