/* IP addresses and ranges of them, and which belong to the public internet. */
#pragma once

#include "policy/value/slice.h"

/* An IPv4 address is kept in its mapped form, ::ffff:a.b.c.d, so the two spellings are one value. */
struct address {
    uint8_t bytes[16];
};

enum {
    IPV4_OFFSET = 12
};

struct address_text {
    char text[sizeof "[ffff:ffff:ffff:ffff:ffff:ffff:255.255.255.255]"];
};

struct address address_of_ipv4(const void *four_bytes);
bool address_is_ipv4(struct address address);
bool address_equals(struct address a, struct address b);
/* As a URL's host: IPv6 has brackets. */
struct address_text address_text(struct address address);
/* False if the URL's host is a name. It reads all that a resolver takes for a number, such as 0x7f.1. */
MUST_USE bool address_of_host(struct slice host, struct address *address);

enum address_class {
    ADDRESS_PUBLIC,
    ADDRESS_UNSPECIFIED, /* which, as a destination, is this machine */
    ADDRESS_LOOPBACK,
    ADDRESS_PRIVATE,
    ADDRESS_LINK_LOCAL,
    ADDRESS_MULTICAST,
    ADDRESS_TUNNELLED, /* IPv6 that stands for an IPv4 address, by way of a relay */
    ADDRESS_RESERVED
};

enum address_class address_class(struct address address);
/* Such as "a loopback address". */
const char *address_class_phrase(enum address_class class);

struct network {
    struct address first;
    uint8_t bits; /* of the 128 */
};

struct networks {
    const struct network *items;
    size_t count;
};

/* Reads CIDR notation, or one address. Returns NULL, or what is wrong as a phrase. */
MUST_USE const char *network_parse(struct slice text, struct network *network);
/* A range of IPv6, even ::/0, holds no IPv4 address. */
bool networks_hold(const struct networks *networks, struct address address);
