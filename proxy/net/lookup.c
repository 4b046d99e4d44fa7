#include "proxy/net/lookup.h"

#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "policy/share/conduct.h"
#include "policy/value/map.h"
#include "policy/value/memory.h"
#include "proxy/io/loop.h"
#include "proxy/io/watch.h"
#include "proxy/net/endpoint.h"

#define MEMORY_MS (30 * SECOND_MS)
/* Only what the resolver touches of it takes memory. */
#define STACK_BYTES (256 * KIB)

enum {
    MOST_ADDRESSES = 32
};

/* How many threads the hosts of each repute may have. A name that nobody has tried cannot be told from a slow
 * one, so there is room for a thousand of those and then some. */
static const size_t most_threads[REPUTES] = {
    [REPUTE_UNTRIED] = 1280, [REPUTE_SOUND] = 192, [REPUTE_TROUBLED] = 64};

struct lookup {
    struct map_entry by_name;
    struct buffer name;
    TAILQ_HEAD(, lookup_wait) waits;
    enum repute repute;
    TAILQ_ENTRY(lookup) queue_link;
    bool is_queued;
    mono_ms started_at;

    /* The thread's, until it is among the finished. */
    struct address addresses[MOST_ADDRESSES];
    size_t address_count;
    const char *error;
    struct lookup *next_finished;
};

static struct map lookups;
static struct {
    TAILQ_HEAD(, lookup) queue;
    size_t threads;
} crews[REPUTES];
static _Atomic(struct lookup *) finished;
static struct watch bell;
static int bell_descriptor = -1; /* never closed, since a thread may ring at any time */

/* ---- Hosts ---- */

static void keep_addresses(struct host *host, const struct address *addresses, size_t count, mono_ms until)
{
    host->addresses = memory_resize(host->addresses, count * sizeof *addresses);
    memcpy(host->addresses, addresses, count * sizeof *addresses);
    host->address_count = count;
    host->known_until = until;
}

/* RFC 6761, 6.3 */
static bool is_localhost(struct slice name)
{
    struct slice suffix = SLICE(".localhost");
    return slice_equals(name, SLICE("localhost")) ||
           (name.length > suffix.length &&
            slice_equals(slice_skip(name, name.length - suffix.length), suffix));
}

bool host_is_known(struct host *host)
{
    struct address fixed[] = {address_of_ipv4((uint8_t[]){127, 0, 0, 1}), {{[15] = 1}}};
    if (!host->addresses && is_localhost(host->name))
        keep_addresses(host, fixed, COUNT_OF(fixed), INT64_MAX);
    else if (!host->addresses && address_of_host(host->name, fixed))
        keep_addresses(host, fixed, 1, INT64_MAX);
    return host->addresses && loop_now() < host->known_until;
}

void host_release(struct host *host)
{
    free(host->addresses);
    host->addresses = NULL;
}

/* ---- Threads ---- */

static void finish(struct lookup *lookup)
{
    struct lookup *next = finished;
    do
        lookup->next_finished = next;
    while (!atomic_compare_exchange_weak(&finished, &next, lookup));
    eventfd_write(bell_descriptor, 1);
}

static void *resolve(void *argument)
{
    struct lookup *lookup = argument;
    struct addrinfo *found = NULL;
    int error = getaddrinfo(lookup->name.data, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (error) {
        lookup->error = gai_strerror(error);
    } else {
        for (const struct addrinfo *one = found; one && lookup->address_count < MOST_ADDRESSES;
             one = one->ai_next)
            lookup->addresses[lookup->address_count++] =
                endpoint_of_socket(one->ai_addr, one->ai_addrlen).address;
        freeaddrinfo(found);
    }
    finish(lookup);
    return NULL;
}

static void start_thread(struct lookup *lookup)
{
    crews[lookup->repute].threads++;
    lookup->started_at = loop_now();
    sigset_t signals; /* which are the loop's business */
    sigfillset(&signals);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    pthread_t thread;
    if (pthread_attr_setsigmask_np(&attributes, &signals) != 0 ||
        pthread_create(&thread, &attributes, resolve, lookup) != 0) {
        lookup->error = "no thread could be started for the lookup";
        finish(lookup);
    }
    pthread_attr_destroy(&attributes);
}

static void leave_queue(struct lookup *lookup)
{
    TAILQ_REMOVE(&crews[lookup->repute].queue, lookup, queue_link);
    lookup->is_queued = false;
}

static void start_next(enum repute repute)
{
    struct lookup *lookup = TAILQ_FIRST(&crews[repute].queue);
    if (lookup && crews[repute].threads < most_threads[repute]) {
        leave_queue(lookup);
        start_thread(lookup);
    }
}

/* ---- Lookups ---- */

static void lookup_free(struct lookup *lookup)
{
    buffer_release(&lookup->name);
    free(lookup);
}

static void tell(struct lookup *lookup)
{
    /* Whoever asks again from inside an event gets a lookup of its own. */
    map_remove(&lookups, &lookup->by_name);
    enum repute repute = loop_now() - lookup->started_at < OVERDUE_MS ? REPUTE_SOUND : REPUTE_TROUBLED;
    for (struct lookup_wait *wait; (wait = TAILQ_FIRST(&lookup->waits));) {
        lookup_cancel(wait);
        wait->host->repute = repute;
        if (!lookup->error)
            keep_addresses(wait->host, lookup->addresses, lookup->address_count, loop_now() + MEMORY_MS);
        wait->done(wait, lookup->error);
    }
}

static void on_bell(struct watch *watch)
{
    eventfd_read(watch->descriptor, &(eventfd_t){0});
    for (struct lookup *lookup = atomic_exchange(&finished, NULL), *next; lookup; lookup = next) {
        next = lookup->next_finished;
        crews[lookup->repute].threads--;
        start_next(lookup->repute);
        tell(lookup);
        lookup_free(lookup);
    }
}

static bool open_bell(void)
{
    bell_descriptor = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell_descriptor < 0)
        return false;
    watch_start_level(&bell, bell_descriptor, on_bell);
    for (size_t i = 0; i < REPUTES; i++)
        TAILQ_INIT(&crews[i].queue);
    return true;
}

static struct lookup *lookup_new(const struct host *host)
{
    struct lookup *lookup = NEW(struct lookup);
    buffer_append(&lookup->name, host->name);
    map_add(&lookups, &lookup->by_name, buffer_slice(&lookup->name));
    TAILQ_INIT(&lookup->waits);
    lookup->repute = host->repute;
    lookup->is_queued = true;
    TAILQ_INSERT_TAIL(&crews[lookup->repute].queue, lookup, queue_link);
    start_next(lookup->repute);
    return lookup;
}

bool lookup_start(struct lookup_wait *wait, struct host *host,
                  void (*done)(struct lookup_wait *wait, const char *error))
{
    if (bell_descriptor < 0 && !open_bell())
        return false;
    struct lookup *lookup = MAP_FIND(&lookups, host->name, struct lookup, by_name);
    *wait = (struct lookup_wait){.lookup = lookup ? lookup : lookup_new(host), .host = host, .done = done};
    TAILQ_INSERT_TAIL(&wait->lookup->waits, wait, link);
    return true;
}

void lookup_cancel(struct lookup_wait *wait)
{
    struct lookup *lookup = wait->lookup;
    if (!lookup)
        return;
    wait->lookup = NULL;
    TAILQ_REMOVE(&lookup->waits, wait, link);
    if (lookup->is_queued && TAILQ_EMPTY(&lookup->waits)) {
        leave_queue(lookup);
        map_remove(&lookups, &lookup->by_name);
        lookup_free(lookup);
    }
}

void lookups_close(void)
{
    watch_stop(&bell);
}
