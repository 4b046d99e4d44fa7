#include "policy/guard/address.h"

#include <arpa/inet.h>

#define MAPPED_BITS (8 * IPV4_OFFSET)

/* clang-format off */
#define IPV4(a, b, c, d, bits) {{{[10] = 0xff, 0xff, a, b, c, d}}, MAPPED_BITS + (bits)}
#define GROUP(value) (value) >> 8, (value) & 0xff
#define IPV6(a, b, c, bits) {{{GROUP(a), GROUP(b), GROUP(c)}}, bits}
/* clang-format on */

static const struct network mapped = IPV4(0, 0, 0, 0, 0);
static const struct network nat64 = IPV6(0x64, 0xff9b, 0, 96);
static const struct network global_unicast = IPV6(0x2000, 0, 0, 3);

/* IANA's special-purpose registries, and multicast. The first row that matches counts. The few such ranges
 * that IANA calls globally reachable are anycast, which may end on the local network, and hold no API. */
static const struct {
    struct network network;
    enum address_class class;
} ranges[] = {
    {IPV4(0, 0, 0, 0, 32), ADDRESS_UNSPECIFIED},
    {IPV4(0, 0, 0, 0, 8), ADDRESS_RESERVED},
    {IPV4(10, 0, 0, 0, 8), ADDRESS_PRIVATE},
    {IPV4(100, 64, 0, 0, 10), ADDRESS_PRIVATE}, /* RFC 6598 */
    {IPV4(127, 0, 0, 0, 8), ADDRESS_LOOPBACK},
    {IPV4(168, 63, 129, 16, 32), ADDRESS_LINK_LOCAL}, /* not IANA's: on Azure it is the machine's own host */
    {IPV4(169, 254, 0, 0, 16), ADDRESS_LINK_LOCAL},
    {IPV4(172, 16, 0, 0, 12), ADDRESS_PRIVATE},
    {IPV4(192, 0, 0, 0, 24), ADDRESS_RESERVED},    /* protocol assignments */
    {IPV4(192, 0, 2, 0, 24), ADDRESS_RESERVED},    /* documentation */
    {IPV4(192, 31, 196, 0, 24), ADDRESS_RESERVED}, /* AS112 */
    {IPV4(192, 52, 193, 0, 24), ADDRESS_RESERVED}, /* AMT */
    {IPV4(192, 88, 99, 0, 24), ADDRESS_RESERVED},  /* 6to4 relays */
    {IPV4(192, 168, 0, 0, 16), ADDRESS_PRIVATE},
    {IPV4(192, 175, 48, 0, 24), ADDRESS_RESERVED}, /* AS112 */
    {IPV4(198, 18, 0, 0, 15), ADDRESS_RESERVED},   /* benchmarking */
    {IPV4(198, 51, 100, 0, 24), ADDRESS_RESERVED}, /* documentation */
    {IPV4(203, 0, 113, 0, 24), ADDRESS_RESERVED},  /* documentation */
    {IPV4(224, 0, 0, 0, 4), ADDRESS_MULTICAST},
    {IPV4(240, 0, 0, 0, 4), ADDRESS_RESERVED},

    {IPV6(0, 0, 0, 128), ADDRESS_UNSPECIFIED},
    {{{{[15] = 1}}, 128}, ADDRESS_LOOPBACK},
    {IPV6(0, 0, 0, 96), ADDRESS_TUNNELLED},             /* IPv4-compatible */
    {IPV6(0x64, 0xff9b, 1, 48), ADDRESS_TUNNELLED},     /* NAT64 within one network */
    {IPV6(0x2001, 0, 0, 32), ADDRESS_TUNNELLED},        /* Teredo */
    {IPV6(0x2001, 0, 0, 23), ADDRESS_RESERVED},         /* protocol assignments */
    {IPV6(0x2001, 0xdb8, 0, 32), ADDRESS_RESERVED},     /* documentation */
    {IPV6(0x2002, 0, 0, 16), ADDRESS_TUNNELLED},        /* 6to4 */
    {IPV6(0x2620, 0x4f, 0x8000, 48), ADDRESS_RESERVED}, /* AS112 */
    {IPV6(0x3fff, 0, 0, 20), ADDRESS_RESERVED},         /* documentation */
    {IPV6(0xfc00, 0, 0, 7), ADDRESS_PRIVATE},
    {IPV6(0xfe80, 0, 0, 10), ADDRESS_LINK_LOCAL},
    {IPV6(0xfec0, 0, 0, 10), ADDRESS_PRIVATE}, /* site-local */
    {IPV6(0xff00, 0, 0, 8), ADDRESS_MULTICAST},
};

static struct address first_bits(struct address address, unsigned bits)
{
    for (unsigned i = bits / 8; i < sizeof address.bytes; i++)
        address.bytes[i] &= (uint8_t)(i == bits / 8 ? 0xff00U >> bits % 8 : 0);
    return address;
}

static bool holds(struct network network, struct address address)
{
    return address_equals(first_bits(address, network.bits), network.first);
}

struct address address_of_ipv4(const void *four_bytes)
{
    struct address address = mapped.first;
    memcpy(address.bytes + IPV4_OFFSET, four_bytes, sizeof(struct in_addr));
    return address;
}

bool address_is_ipv4(struct address address)
{
    return holds(mapped, address);
}

bool address_equals(struct address a, struct address b)
{
    return memcmp(a.bytes, b.bytes, sizeof a.bytes) == 0;
}

struct address_text address_text(struct address address)
{
    struct address_text spelled = {"["};
    if (address_is_ipv4(address)) {
        inet_ntop(AF_INET, address.bytes + IPV4_OFFSET, spelled.text, sizeof spelled.text);
    } else {
        inet_ntop(AF_INET6, address.bytes, spelled.text + 1, sizeof spelled.text - 2);
        spelled.text[strlen(spelled.text)] = ']';
    }
    return spelled;
}

/* Text that is too long to be an address comes out empty. */
static struct address_text terminated(struct slice text)
{
    struct address_text copy = {{0}};
    if (text.length && text.length < sizeof copy.text && slice_find(text, '\0') == text.length)
        memcpy(copy.text, text.data, text.length);
    return copy;
}

bool address_of_host(struct slice host, struct address *address)
{
    if (slice_starts_with(host, SLICE("["))) {
        host = slice_skip(host, 1);
        return inet_pton(AF_INET6, terminated(slice_cut(&host, ']')).text, address->bytes) == 1;
    }
    if (host.length && host.data[host.length - 1] == '.')
        host.length--;
    struct in_addr number;
    if (!inet_aton(terminated(host).text, &number))
        return false;
    *address = address_of_ipv4(&number);
    return true;
}

enum address_class address_class(struct address address)
{
    /* On a network that has only IPv6, this is how the public IPv4 internet is reached (RFC 6052). */
    if (holds(nat64, address))
        address = address_of_ipv4(address.bytes + IPV4_OFFSET);
    for (size_t i = 0; i < COUNT_OF(ranges); i++)
        if (holds(ranges[i].network, address))
            return ranges[i].class;
    return address_is_ipv4(address) || holds(global_unicast, address) ? ADDRESS_PUBLIC : ADDRESS_RESERVED;
}

const char *address_class_phrase(enum address_class class)
{
    static const char *const phrases[] = {
        [ADDRESS_PUBLIC] = "a public address",
        [ADDRESS_UNSPECIFIED] = "the unspecified address",
        [ADDRESS_LOOPBACK] = "a loopback address",
        [ADDRESS_PRIVATE] = "a private address",
        [ADDRESS_LINK_LOCAL] = "a link-local address",
        [ADDRESS_MULTICAST] = "a multicast address",
        [ADDRESS_TUNNELLED] = "an IPv6 address that stands for an IPv4 one",
        [ADDRESS_RESERVED] = "a reserved address",
    };
    return phrases[class];
}

const char *network_parse(struct slice text, struct network *network)
{
    bool has_length = slice_find(text, '/') < text.length;
    struct address_text first = terminated(slice_cut(&text, '/'));
    struct in_addr number;
    bool is_ipv4 = inet_pton(AF_INET, first.text, &number) == 1;
    if (is_ipv4)
        network->first = address_of_ipv4(&number);
    else if (inet_pton(AF_INET6, first.text, network->first.bytes) != 1)
        return "it must start with an IP address";
    int64_t most = is_ipv4 ? 32 : 128;
    int64_t bits = most;
    if (has_length && (!slice_to_number(text, &bits) || bits > most))
        return is_ipv4 ? "the length after / must be from 0 to 32"
                       : "the length after / must be from 0 to 128";
    network->bits = (uint8_t)(bits + 128 - most);
    return holds(*network, network->first) ? NULL : "its address has bits set beyond the length after /";
}

bool networks_hold(const struct networks *networks, struct address address)
{
    for (size_t i = 0; i < networks->count; i++) {
        struct network network = networks->items[i];
        if (holds(network, address) && address_is_ipv4(network.first) == address_is_ipv4(address))
            return true;
    }
    return false;
}
