/* Runs libcurl's transfers on our loop. */
#pragma once

#include <curl/curl.h>

#include "policy/guard/address.h"
#include "policy/value/memory.h"

void transfers_open(void);
/* No transfer may be under way. */
void transfers_close(void);

/* Embed it in its owner, which makes `easy`. */
struct transfer {
    CURL *easy;
    /* The transfer is still there to be asked about, until transfer_release(). */
    void (*done)(struct transfer *transfer, CURLcode result);
    bool started;
    CURLSH *names;
    struct curl_slist *addresses;
};

/* An option fails only for want of memory, given a libcurl that knows it. */
#define SET_OPTION(transfer, option, value)                                           \
    do {                                                                              \
        if (curl_easy_setopt((transfer)->easy, option, value) == CURLE_OUT_OF_MEMORY) \
            memory_exhausted();                                                       \
    } while (0)

/* They stand for whatever name the transfer connects to, so libcurl looks nothing up. */
void transfer_set_addresses(struct transfer *transfer, const struct address *addresses, size_t count,
                            uint16_t port);

/* Neither may be called from inside one of libcurl's callbacks. Starting fails for want of a descriptor. */
MUST_USE bool transfer_start(struct transfer *transfer);
void transfer_release(struct transfer *transfer);

/* For CURLOPT_OPENSOCKETFUNCTION: a socket that is watched until it connects. -1, with errno, if there is
 * none. */
int transfer_open_socket(const struct curl_sockaddr *address);
/* The connection that a CURLOPT_CONNECT_ONLY transfer has made, or -1 with errno. It outlives the transfer.
 */
int transfer_copy_socket(const struct transfer *transfer);
