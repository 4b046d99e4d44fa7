#include "proxy/net/transfers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "policy/value/buffer.h"
#include "proxy/io/timer.h"
#include "proxy/io/watch.h"

static CURLM *multi;         /* made at the first transfer */
static struct watch sockets; /* an epoll set of libcurl's own, which is level-triggered as it expects */
static struct timer timeout;
static struct deferred due;

static char *copy_text(const char *text)
{
    return memory_checked(strdup(text));
}

void transfers_open(void)
{
    if (curl_global_init_mem(CURL_GLOBAL_DEFAULT, memory_take, free, memory_resize, copy_text,
                             memory_new_array) != CURLE_OK)
        memory_exhausted();
}

void transfers_close(void)
{
    if (multi) {
        curl_multi_cleanup(multi);
        watch_close(&sockets);
    }
    multi = NULL;
    timer_stop(&timeout);
    defer_cancel(&due);
    curl_global_cleanup();
}

static void act(curl_socket_t descriptor, int what)
{
    int count;
    if (curl_multi_socket_action(multi, descriptor, what, &count) == CURLM_OUT_OF_MEMORY)
        memory_exhausted();
    for (const CURLMsg *message; (message = curl_multi_info_read(multi, &count));) {
        char *owner = NULL;
        curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &owner);
        struct transfer *transfer = (struct transfer *)(void *)owner;
        transfer->done(transfer, message->data.result);
    }
}

static void on_sockets_ready(struct watch *watch)
{
    struct epoll_event events[64];
    int count = epoll_wait(watch->descriptor, events, (int)COUNT_OF(events), 0);
    for (int i = 0; i < count; i++)
        act(events[i].data.fd, 0); /* libcurl tests the socket itself */
}

static void on_due(struct deferred *deferred)
{
    (void)deferred;
    act(CURL_SOCKET_TIMEOUT, 0);
}

static void on_timeout(struct timer *timer)
{
    (void)timer;
    act(CURL_SOCKET_TIMEOUT, 0);
}

static int on_timeout_changed(CURLM *handle, long delay_ms, void *unused)
{
    (void)handle, (void)unused;
    timer_stop(&timeout);
    if (delay_ms == 0)
        defer(&due, on_due);
    else if (delay_ms > 0)
        timer_start(&timeout, delay_ms, on_timeout);
    return 0;
}

/* One that cannot be watched times out. Failing here would end every other transfer too. */
static void watch_for(int descriptor, uint32_t events)
{
    struct epoll_event event = {events, {.fd = descriptor}};
    if (epoll_ctl(sockets.descriptor, EPOLL_CTL_MOD, descriptor, &event) != 0)
        epoll_ctl(sockets.descriptor, EPOLL_CTL_ADD, descriptor, &event);
}

static int on_interest(CURL *easy, curl_socket_t descriptor, int what, void *unused, void *also_unused)
{
    (void)easy, (void)unused, (void)also_unused;
    if (what == CURL_POLL_REMOVE)
        epoll_ctl(sockets.descriptor, EPOLL_CTL_DEL, descriptor, NULL);
    else
        watch_for(descriptor, (what & CURL_POLL_IN ? EPOLLIN : 0) | (what & CURL_POLL_OUT ? EPOLLOUT : 0));
    return 0;
}

/* Moving on to its next address, libcurl may get the number of the socket that it has just closed, and then
 * says nothing of the change. */
int transfer_open_socket(const struct curl_sockaddr *address)
{
    int descriptor = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
    if (descriptor >= 0)
        watch_for(descriptor, EPOLLOUT);
    return descriptor;
}

int transfer_copy_socket(const struct transfer *transfer)
{
    curl_socket_t descriptor = CURL_SOCKET_BAD;
    curl_easy_getinfo(transfer->easy, CURLINFO_ACTIVESOCKET, &descriptor);
    /* An epoll set would keep watching it for as long as the copy is open. */
    epoll_ctl(sockets.descriptor, EPOLL_CTL_DEL, descriptor, NULL);
    return fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
}

static bool open_multi(void)
{
    int set = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0)
        return false;
    if (!(multi = curl_multi_init())) {
        close(set);
        return false;
    }
    watch_start_level(&sockets, set, on_sockets_ready);
    curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timeout_changed);
    return true;
}

void transfer_set_addresses(struct transfer *transfer, const struct address *addresses, size_t count,
                            uint16_t port)
{
    /* They go into a cache of names, so it must be one that no other transfer has. */
    transfer->names = memory_checked(curl_share_init());
    if (curl_share_setopt(transfer->names, CURLSHOPT_SHARE, CURL_LOCK_DATA_DNS) != CURLSHE_OK)
        memory_exhausted();
    SET_OPTION(transfer, CURLOPT_SHARE, transfer->names);
    SCOPED(buffer_release) struct buffer entry = {0};
    buffer_format(&entry, "*:%d", port);
    for (size_t i = 0; i < count; i++)
        buffer_format(&entry, "%c%s", i ? ',' : ':', address_text(addresses[i]).text);
    transfer->addresses = memory_checked(curl_slist_append(NULL, entry.data));
    SET_OPTION(transfer, CURLOPT_RESOLVE, transfer->addresses);
}

bool transfer_start(struct transfer *transfer)
{
    if (!multi && !open_multi())
        return false;
    SET_OPTION(transfer, CURLOPT_PRIVATE, transfer);
    SET_OPTION(transfer, CURLOPT_NOSIGNAL, 1L);
    if (curl_multi_add_handle(multi, transfer->easy) != CURLM_OK)
        memory_exhausted();
    transfer->started = true;
    defer(&due, on_due);
    return true;
}

void transfer_release(struct transfer *transfer)
{
    if (transfer->started)
        curl_multi_remove_handle(multi, transfer->easy);
    curl_easy_cleanup(transfer->easy);
    if (transfer->names)
        curl_share_cleanup(transfer->names);
    curl_slist_free_all(transfer->addresses);
    *transfer = (struct transfer){0};
}
