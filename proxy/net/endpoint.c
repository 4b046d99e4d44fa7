#include "proxy/net/endpoint.h"

struct endpoint endpoint_of_socket(const struct sockaddr *address, socklen_t length)
{
    union socket_address whole = {{0}};
    memcpy(&whole, address, LESSER(length, sizeof whole));
    if (whole.any.sa_family == AF_INET)
        return (struct endpoint){address_of_ipv4(&whole.ipv4.sin_addr), ntohs(whole.ipv4.sin_port)};
    assert(whole.any.sa_family == AF_INET6);
    struct endpoint endpoint = {.port = ntohs(whole.ipv6.sin6_port)};
    memcpy(endpoint.address.bytes, &whole.ipv6.sin6_addr, sizeof endpoint.address.bytes);
    return endpoint;
}

union socket_address endpoint_for_socket(struct endpoint endpoint)
{
    union socket_address whole = {{0}};
    if (address_is_ipv4(endpoint.address)) {
        whole.ipv4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(endpoint.port)};
        memcpy(&whole.ipv4.sin_addr, endpoint.address.bytes + IPV4_OFFSET, sizeof whole.ipv4.sin_addr);
    } else {
        whole.ipv6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(endpoint.port)};
        memcpy(&whole.ipv6.sin6_addr, endpoint.address.bytes, sizeof whole.ipv6.sin6_addr);
    }
    return whole;
}
