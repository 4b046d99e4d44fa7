#include "policy/guard/address.h"
#include "policy/value/tests/testing.h"
#include "policy/value/url.h"

static struct network network_of(const char *text)
{
    struct network network;
    assert_null(network_parse(slice_of(text), &network));
    return network;
}

static struct address address_of(const char *text)
{
    return network_of(text).first;
}

static struct address with_bit(struct address address, int bit, bool set)
{
    uint8_t mask = (uint8_t)(0x80 >> bit % 8);
    address.bytes[bit / 8] = (uint8_t)(set ? address.bytes[bit / 8] | mask : address.bytes[bit / 8] & ~mask);
    return address;
}

/* Every block of IANA's IPv4 and IPv6 special-purpose registries but the two that embed all of IPv4, and
 * multicast. */
static const char *const special[] = {
    "0.0.0.0/8",       "0.0.0.0/32",      "10.0.0.0/8",     "100.64.0.0/10",   "127.0.0.0/8",
    "169.254.0.0/16",  "172.16.0.0/12",   "192.0.0.0/24",   "192.0.0.0/29",    "192.0.0.8/32",
    "192.0.0.9/32",    "192.0.0.10/32",   "192.0.0.170/32", "192.0.0.171/32",  "192.0.2.0/24",
    "192.31.196.0/24", "192.52.193.0/24", "192.88.99.0/24", "192.168.0.0/16",  "192.175.48.0/24",
    "198.18.0.0/15",   "198.51.100.0/24", "203.0.113.0/24", "240.0.0.0/4",     "255.255.255.255/32",
    "224.0.0.0/4",     "::1/128",         "::/128",         "64:ff9b:1::/48",  "100::/64",
    "100:0:0:1::/64",  "2001::/23",       "2001::/32",      "2001:1::1/128",   "2001:1::2/128",
    "2001:1::3/128",   "2001:2::/48",     "2001:3::/32",    "2001:4:112::/48", "2001:10::/28",
    "2001:20::/28",    "2001:30::/28",    "2001:db8::/32",  "2002::/16",       "2620:4f:8000::/48",
    "3fff::/20",       "5f00::/16",       "fc00::/7",       "fe80::/10",       "ff00::/8",
};

static void no_address_of_a_special_range_is_public(void **state)
{
    (void)state;
    struct dice dice = {1};
    for (size_t i = 0; i < COUNT_OF(special); i++) {
        struct network range = network_of(special[i]);
        for (int sample = 0; sample < 200; sample++) {
            struct address address = range.first; /* the first, the last, and some between */
            for (int bit = range.bits; sample && bit < 128; bit++)
                address = with_bit(address, bit, sample == 1 || one_in(&dice, 2));
            if (address_class(address) == ADDRESS_PUBLIC)
                fail_msg("%s of %s is public", address_text(address).text, special[i]);
        }
    }
}

static void the_neighbours_of_special_ranges_are_public(void **state)
{
    (void)state;
    static const char *const neighbours[] = {
        "1.0.0.0",         "9.255.255.255",   "11.0.0.0",        "100.63.255.255", "100.128.0.0",
        "126.255.255.255", "128.0.0.0",       "169.253.255.255", "169.255.0.0",    "172.15.255.255",
        "172.32.0.0",      "191.255.255.255", "192.0.1.0",       "192.0.3.0",      "192.88.98.255",
        "192.88.100.0",    "192.167.255.255", "192.169.0.0",     "198.17.255.255", "198.20.0.0",
        "198.51.99.255",   "198.51.101.0",    "203.0.112.255",   "203.0.114.0",    "223.255.255.255",
        "2000::",          "2001:200::",      "2001:db7:ffff::", "2001:db9::",     "2003::",
        "2620:4f:8001::",  "3fff:1000::",
    };
    for (size_t i = 0; i < COUNT_OF(neighbours); i++)
        if (address_class(address_of(neighbours[i])) != ADDRESS_PUBLIC)
            fail_msg("%s is not public", neighbours[i]);
}

static void ipv6_cannot_hide_an_ipv4_address(void **state)
{
    (void)state;
    static const struct {
        const char *text;
        enum address_class class;
    } cases[] = {
        {"::ffff:127.0.0.1", ADDRESS_LOOPBACK},
        {"::ffff:a00:1", ADDRESS_PRIVATE},
        {"::ffff:0.0.0.0", ADDRESS_UNSPECIFIED},
        {"::ffff:11.0.0.1", ADDRESS_PUBLIC},
        {"::ffff:0:10.0.0.1", ADDRESS_RESERVED}, /* translated, as in RFC 2765 */
        {"::127.0.0.1", ADDRESS_TUNNELLED},
        {"::11.0.0.1", ADDRESS_TUNNELLED},
        {"64:ff9b::127.0.0.1", ADDRESS_LOOPBACK},
        {"64:ff9b::169.254.0.1", ADDRESS_LINK_LOCAL},
        {"64:ff9b::11.0.0.1", ADDRESS_PUBLIC},
        {"64:ff9b::1:11.0.0.1", ADDRESS_RESERVED},
        {"64:ff9b:1::11.0.0.1", ADDRESS_TUNNELLED},
        {"2002:7f00:1::", ADDRESS_TUNNELLED},
        {"2001:0:b00:1::80ff:fffe", ADDRESS_TUNNELLED},
        {"fe80::5efe:10.0.0.1", ADDRESS_LINK_LOCAL},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (address_class(address_of(cases[i].text)) != cases[i].class)
            fail_msg("%s is %s", cases[i].text,
                     address_class_phrase(address_class(address_of(cases[i].text))));
}

static void hosts_written_as_odd_numbers_are_addresses(void **state)
{
    (void)state;
    static const char *const hosts[] = {
        "127.0.0.1",  "2130706433",  "0x7f000001",         "017700000001",    "127.1",
        "127.0.1",    "0177.0.0.01", "0X7F.0.0.1",         "0x7f.1",          "127.000.000.001",
        "127.0.0.1.", "%31%32%37.1", "[::ffff:127.0.0.1]", "[::FFFF:7f00:1]", "[0:0:0:0:0:ffff:7f00:0001]",
    };
    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        SCOPED(arena_release) struct arena arena = {0};
        struct url url;
        struct address address;
        assert_null(url_parse(&url, arena_format(&arena, "https://%s:8443/", hosts[i]), &arena));
        if (!address_of_host(url.host, &address) || !address_equals(address, address_of("127.0.0.1")))
            fail_msg("%s is not read as 127.0.0.1", hosts[i]);
    }
    static const char *const names[] = {"",          ".",    "example.com", "127.0.0.1.example",
                                        "1.2.3.4.5", "0x7g", "[]"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_false(address_of_host(slice_of(names[i]), &(struct address){{0}}));
}

static void an_address_is_read_back_from_its_text(void **state)
{
    (void)state;
    struct dice dice = {2};
    for (int i = 0; i < 2000; i++) {
        struct address address;
        struct address read;
        for (size_t j = 0; j < sizeof address.bytes; j++)
            address.bytes[j] = (uint8_t)(one_in(&dice, 2) ? 0 : roll(&dice, 256));
        if (i % 2)
            address = address_of_ipv4(address.bytes);
        struct address_text spelled = address_text(address);
        assert_true(address_of_host(slice_of(spelled.text), &read) && address_equals(read, address));
    }
}

static bool range_holds(const char *range, const char *address)
{
    struct network network = network_of(range);
    return networks_hold(&(struct networks){&network, 1}, address_of(address));
}

static void a_range_holds_its_own_family_only(void **state)
{
    (void)state;
    assert_true(range_holds("10.8.0.0/13", "10.15.255.255") && range_holds("10.8.0.0/13", "::ffff:10.8.0.0"));
    assert_false(range_holds("10.8.0.0/13", "10.16.0.0") || range_holds("10.8.0.0/13", "10.7.255.255"));
    assert_false(range_holds("10.0.0.0/8", "64:ff9b::10.0.0.1") || range_holds("10.0.0.0/8", "::10.0.0.1"));
    assert_true(range_holds("0.0.0.0/0", "127.0.0.1") && range_holds("::/0", "::1"));
    assert_false(range_holds("0.0.0.0/0", "::1") || range_holds("::/0", "127.0.0.1"));
}

static void a_range_that_could_be_misread_is_refused(void **state)
{
    (void)state;
    static const char *const wrong[] = {
        "",       "/8",        "10/8",        "10.0.0.0/",    "10.0.0.0/33", "10.0.0.1/8", "010.0.0.0/8",
        "::/129", "[::1]/128", "10.0.0.0/-1", "10.0.0.0/8/8", "localhost"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        if (!network_parse(slice_of(wrong[i]), &(struct network){0}))
            fail_msg("\"%s\" is taken", wrong[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_address_of_a_special_range_is_public),
        cmocka_unit_test(the_neighbours_of_special_ranges_are_public),
        cmocka_unit_test(ipv6_cannot_hide_an_ipv4_address),
        cmocka_unit_test(hosts_written_as_odd_numbers_are_addresses),
        cmocka_unit_test(an_address_is_read_back_from_its_text),
        cmocka_unit_test(a_range_holds_its_own_family_only),
        cmocka_unit_test(a_range_that_could_be_misread_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
