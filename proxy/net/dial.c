#include "proxy/net/dial.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <unistd.h>

#include "proxy/io/timer.h"
#include "proxy/net/guard.h"
#include "proxy/net/transfers.h"

struct dial {
    struct dial_request request;
    const struct dial_events *events;
    void *owner;
    struct deferred start;
    struct timer timer;

    struct lookup_wait lookup;
    struct buffer targets; /* of struct address: those of the host that may be dialled, and are left to try */

    struct transfer transfer;
    bool lacked_descriptor;
    char error[CURL_ERROR_SIZE];

    struct wire *wire; /* during the TLS handshake */
};

void dial_free(struct dial *dial)
{
    defer_cancel(&dial->start);
    lookup_cancel(&dial->lookup);
    buffer_release(&dial->targets);
    transfer_release(&dial->transfer);
    wire_free(dial->wire);
    timer_stop(&dial->timer);
    free(dial);
}

static void fail(struct dial *dial, enum fault_code code, const char *cause)
{
    dial->events->failed(dial->owner, (struct dial_failure){code, cause});
}

static void fail_for_descriptor(struct timer *timer)
{
    fail(OWNER_OF(timer, struct dial, timer), FAULT_OVERLOADED, "no file descriptor is free");
}

static void time_out(struct timer *timer)
{
    struct dial *dial = OWNER_OF(timer, struct dial, timer);
    dial->events->failed(dial->owner, DIAL_TIMEOUT);
}

static void fail_transfer(struct dial *dial, CURLcode result)
{
    long system_error = 0;
    curl_easy_getinfo(dial->transfer.easy, CURLINFO_OS_ERRNO, &system_error);
    const char *cause = *dial->error ? dial->error : curl_easy_strerror(result);
    if (dial->lacked_descriptor)
        fail_for_descriptor(&dial->timer);
    else if (result == CURLE_OPERATION_TIMEDOUT)
        time_out(&dial->timer);
    else
        fail(dial, FAULT_CONNECT_FAILED,
             result == CURLE_COULDNT_CONNECT && system_error ? strerror((int)system_error) : cause);
}

struct dial_failure dial_failure_of(const struct wire *wire, struct buffer *text)
{
    buffer_format(text, "%s%s", wire->end == WIRE_DISTRUSTED ? "its certificate is not trusted: " : "",
                  wire->cause);
    /* A handshake that was cut is worth another try, unlike one that was refused. */
    bool was_cut = wire->end <= WIRE_CUT;
    return (struct dial_failure){was_cut ? FAULT_CONNECT_FAILED : FAULT_TLS_FAILED, text->data, was_cut};
}

static void hand_over(struct dial *dial)
{
    struct wire *wire = dial->wire;
    dial->wire = NULL;
    dial->events->connected(dial->owner, wire);
}

static void shake_hands(void *owner)
{
    struct dial *dial = owner;
    SCOPED(buffer_release) struct buffer text = {0};
    switch (wire_handshake(dial->wire)) {
    case WIRE_DONE:
        hand_over(dial);
        break;
    case WIRE_LATER:
        break;
    case WIRE_FAILED:
        dial->events->failed(dial->owner, dial_failure_of(dial->wire, &text));
        break;
    }
}

static void start_wire(struct dial *dial, int descriptor)
{
    SSL *tls = dial->request.tls ? tls_begin(dial->request.tls, dial->request.protocols) : NULL;
    if (dial->request.tls && !tls) {
        close(descriptor);
        fail(dial, FAULT_TLS_FAILED, "the connection's `tls` settings could not be applied");
    } else if (!(dial->wire = wire_new(descriptor, tls))) {
        fail_for_descriptor(&dial->timer);
    } else {
        dial->wire->ready = shake_hands;
        dial->wire->owner = dial;
        tls ? shake_hands(dial) : hand_over(dial);
    }
}

static const struct address *targets_of(const struct dial *dial, size_t *count)
{
    *count = dial->targets.length / sizeof(struct address);
    return (const struct address *)(const void *)dial->targets.data;
}

/* A proxy that is given an address cannot move on to the host's next one, so that is done here. */
static bool moves_to_next_target(struct dial *dial)
{
    long status = 0;
    curl_easy_getinfo(dial->transfer.easy, CURLINFO_HTTP_CONNECTCODE, &status);
    if (status < 500 || dial->targets.length <= sizeof(struct address))
        return false;
    buffer_drop(&dial->targets, sizeof(struct address));
    transfer_release(&dial->transfer);
    return true;
}

static void start_transfer(struct dial *dial);

static void on_connected(struct transfer *transfer, CURLcode result)
{
    struct dial *dial = OWNER_OF(transfer, struct dial, transfer);
    if (result != CURLE_OK) {
        moves_to_next_target(dial) ? start_transfer(dial) : fail_transfer(dial, result);
        return;
    }
    int descriptor = transfer_copy_socket(transfer);
    bool was_closed = descriptor < 0 && errno == EBADF;
    transfer_release(transfer);
    if (was_closed)
        dial->events->failed(
            dial->owner, (struct dial_failure){FAULT_CONNECT_FAILED, "the API closed the connection", true});
    else if (descriptor < 0)
        fail_for_descriptor(&dial->timer);
    else
        start_wire(dial, descriptor);
}

static curl_socket_t open_socket(void *owner, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void)purpose;
    struct dial *dial = owner;
    /* libcurl was given only addresses that passed. This is for one that would find others by itself. */
    if (dial->request.guard && !dial->request.proxy &&
        guard_refuses(dial->request.guard, endpoint_of_socket(&address->addr, address->addrlen)))
        return CURL_SOCKET_BAD;
    int descriptor = transfer_open_socket(address);
    if (descriptor < 0) {
        dial->lacked_descriptor |= errno == EMFILE || errno == ENFILE;
        return CURL_SOCKET_BAD;
    }
    /* With little unsent in the kernel, our writes keep step with the API's reads, so a slow upload is not
     * taken for silence. */
    const int unsent_bytes = 64 * KIB;
    setsockopt(descriptor, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof unsent_bytes);
    return descriptor;
}

static void set_url(struct transfer *transfer, CURLoption option, struct slice host, uint16_t port)
{
    SCOPED(buffer_release) struct buffer url = {0};
    buffer_format(&url, "http://%.*s:%d", SLICE_ARGS(host), port); /* whatever is to be spoken there */
    SET_OPTION(transfer, option, url.data);
}

static void set_tunnel(struct dial *dial)
{
    const struct dial_request *request = &dial->request;
    struct transfer *transfer = &dial->transfer;
    size_t count = 0;
    const struct address *targets = targets_of(dial, &count);
    /* Given the name, the proxy could find another address for it than the one that was checked. */
    struct address_text checked = count ? address_text(targets[0]) : (struct address_text){{0}};
    set_url(transfer, CURLOPT_URL, request->guard ? slice_of(checked.text) : request->host->name,
            request->host->port);
    set_url(transfer, CURLOPT_PROXY, request->proxy->name, request->proxy->port);
    SET_OPTION(transfer, CURLOPT_HTTPPROXYTUNNEL, 1L);
    if (request->proxy_user_info.revealed.length)
        SET_OPTION(transfer, CURLOPT_PROXYUSERPWD, request->proxy_user_info.revealed.data);
    transfer_set_addresses(transfer, request->proxy->addresses, request->proxy->address_count,
                           request->proxy->port);
}

static void set_direct(struct dial *dial)
{
    const struct host *host = dial->request.host;
    size_t count = 0;
    const struct address *targets = targets_of(dial, &count);
    set_url(&dial->transfer, CURLOPT_URL, host->name, host->port);
    transfer_set_addresses(&dial->transfer, targets, count, host->port);
}

static void start_transfer(struct dial *dial)
{
    struct transfer *transfer = &dial->transfer;
    *transfer = (struct transfer){.easy = memory_checked(curl_easy_init()), .done = on_connected};
    SET_OPTION(transfer, CURLOPT_CONNECT_ONLY, 1L);
    SET_OPTION(transfer, CURLOPT_CONNECTTIMEOUT_MS, (long)dial->request.timeout_ms);
    SET_OPTION(transfer, CURLOPT_TCP_KEEPALIVE, 1L);
    SET_OPTION(transfer, CURLOPT_ERRORBUFFER, dial->error);
    SET_OPTION(transfer, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    SET_OPTION(transfer, CURLOPT_OPENSOCKETDATA, dial);
    /* Empty strings keep libcurl from reading these two from the environment. */
    SET_OPTION(transfer, CURLOPT_PROXY, "");
    SET_OPTION(transfer, CURLOPT_NOPROXY, "");
    dial->request.proxy ? set_tunnel(dial) : set_direct(dial);
    if (!transfer_start(transfer))
        timer_start(&dial->timer, 0, fail_for_descriptor);
}

/* Returns NULL, or if none of the host's addresses may be dialled, what one of them is. */
static const char *choose_targets(struct dial *dial)
{
    const struct host *host = dial->request.host;
    const char *refusal = NULL;
    for (size_t i = 0; i < host->address_count; i++) {
        struct endpoint endpoint = {host->addresses[i], host->port};
        refusal = dial->request.guard ? guard_refuses(dial->request.guard, endpoint) : NULL;
        if (!refusal)
            buffer_append(&dial->targets, (struct slice){(char *)&endpoint.address, sizeof endpoint.address});
    }
    return dial->targets.length ? NULL : refusal;
}

static void start_connecting(struct dial *dial)
{
    const char *refusal = choose_targets(dial);
    if (refusal) {
        fail(dial, FAULT_FORBIDDEN_ADDRESS, refusal);
        return;
    }
    timer_start(&dial->timer, dial->request.timeout_ms, time_out);
    start_transfer(dial);
    dial->events->looked_up(dial->owner);
}

/* A lookup can fail for this reason without saying so. */
static bool descriptors_have_run_out(void)
{
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return errno == EMFILE || errno == ENFILE;
    close(pair[0]);
    close(pair[1]);
    return false;
}

static void on_looked_up(struct lookup_wait *wait, const char *error);

static bool awaits_lookup(struct dial *dial, struct host *host)
{
    if (!host || host_is_known(host))
        return false;
    if (!lookup_start(&dial->lookup, host, on_looked_up))
        fail_for_descriptor(&dial->timer);
    return true;
}

static void find_proxy(struct dial *dial)
{
    if (!awaits_lookup(dial, dial->request.proxy))
        start_connecting(dial);
}

static void on_looked_up(struct lookup_wait *wait, const char *error)
{
    struct dial *dial = OWNER_OF(wait, struct dial, lookup);
    if (!error) {
        wait->host == dial->request.proxy ? start_connecting(dial) : find_proxy(dial);
    } else if (descriptors_have_run_out()) {
        fail_for_descriptor(&dial->timer);
    } else {
        SCOPED(buffer_release) struct buffer cause = {0};
        buffer_format(&cause, "could not resolve %.*s (%s)", SLICE_ARGS(wait->host->name), error);
        fail(dial, FAULT_DNS_FAILED, cause.data);
    }
}

static void find_host(struct deferred *start)
{
    struct dial *dial = OWNER_OF(start, struct dial, start);
    bool is_left_to_proxy = dial->request.proxy && !dial->request.guard;
    if (is_left_to_proxy || !awaits_lookup(dial, dial->request.host))
        find_proxy(dial);
}

struct dial *dial_start(const struct dial_request *request, const struct dial_events *events, void *owner)
{
    struct dial *dial = NEW(struct dial);
    *dial = (struct dial){.request = *request, .events = events, .owner = owner};
    defer(&dial->start, find_host);
    return dial;
}
