/* An address and a port, and the same as the kernel has them. */
#pragma once

#include <netinet/in.h>

#include "policy/guard/address.h"

struct endpoint {
    struct address address;
    uint16_t port;
};

union socket_address {
    struct sockaddr_in6 ipv6;
    struct sockaddr_in ipv4;
    struct sockaddr any;
};

/* Its family must be one of IP's two. */
struct endpoint endpoint_of_socket(const struct sockaddr *address, socklen_t length);
union socket_address endpoint_for_socket(struct endpoint endpoint);
