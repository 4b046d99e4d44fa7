#include "policy/routing/path.h"
#include "policy/routing/tests/example.h"

#define CONNECTIONS                                                                   \
    "'connections': {"                                                                \
    " 'crm': {'baseUrl': 'https://api.test/v2'},"                                     \
    " 'Deep': {'baseUrl': 'https://api.test/v2/deep/', 'query': {'api_key': 'a&b'}}," \
    " 'root': {'baseUrl': 'http://127.0.0.1:8001'},"                                  \
    " 'twin': {'baseUrl': 'http://127.0.0.1:8002'},"                                  \
    " 'six': {'baseUrl': 'http://[::1]:8003/x'}}"

static struct example load(void)
{
    return example_load(
        SLICE("{" CONNECTIONS ", 'functions': {"
              " 'one': {'connection': 'crm', 'method': 'GET', 'path': '/a/{id}'},"
              " 'me': {'connection': 'crm', 'method': 'GET', 'path': '/a/me'},"
              " 'left': {'connection': 'crm', 'method': 'GET', 'path': '/a/{x}/c'},"
              " 'right': {'connection': 'crm', 'method': 'GET', 'path': '/{x}/b/c'},"
              " 'back': {'connection': 'crm', 'method': 'GET', 'path': '/{x}/me/d'},"
              " 'file': {'connection': 'crm', 'method': 'GET', 'path': '/a/{name}.json'},"
              " 'pair': {'connection': 'crm', 'method': 'PUT', 'path': '/p/{a}{b}'},"
              " 'fixed': {'connection': 'crm', 'method': 'GET', 'path': '/fixed', 'query': {'n': '1'}}}}"));
}

/* "connection api_target", one of Postern's own paths, or a fault's code. */
static struct slice describe(struct example *example, struct route route)
{
    if (route.kind == ROUTE_REFUSED)
        return slice_of(fault_kind(route.fault.code)->code);
    if (route.kind != ROUTE_CALL)
        return ARENA_JOIN(&example->arena, route.kind == ROUTE_RUNS ? SLICE("runs ") : SLICE("audit "),
                          route.target);
    return ARENA_JOIN(&example->arena, route.connection->name, SLICE(" "),
                      route_api_target(&route, &example->arena));
}

static void test_every_form_reaches_its_connection(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/crm/contacts?x=1", "crm /v2/contacts?x=1"},
        {"/crm", "crm /v2"},
        {"/crm/", "crm /v2/"},
        {"/crm?x", "crm /v2?x"},
        {"/crm//a/./b/?", "crm /v2//a/./b/?"},
        {"/root", "root /"},
        {"/root?x", "root /?x"},
        {"/Deep", "Deep /v2/deep/?api_key=a%26b"},
        {"/Deep/a?z=%FF&api%5Fkey=mine&&y", "Deep /v2/deep/a?z=%FF&&y&api_key=a%26b"},
        {"/crm/_runs", "crm /v2/_runs"},
        {"/crm/a..b/...?up=../..", "crm /v2/a..b/...?up=../.."},
        {"http://crm/contacts", "crm /v2/contacts"},
        {"http://crm?x", "crm /v2?x"},
        {"http://deep/a", "Deep /v2/deep/a?api_key=a%26b"},
        {"HTTP://API.test/v2/deeper", "crm /v2/deeper"},
        {"http://api.test:443/v2/deep/a", "Deep /v2/deep/a?api_key=a%26b"},
        {"http://127.0.0.1:8002/a", "twin /a"},
        {"http://[::1]:8003/x/y", "six /x/y"},
        {"http://127.0.0.1/a", "unknown_connection"},
        {"http://127.0.0.1:8009/a", "unknown_connection"},
        {"http://api.test/v21", "unknown_connection"},
        {"/", "unknown_connection"},
        {"/crmx", "unknown_connection"},
        {"/_runs/7?x", "runs /7?x"},
        {"http://crm/_audit?limit=1", "audit ?limit=1"},
        {"http://elsewhere/_fn/me", "crm /v2/a/me"},
        {"/_fn/one?x=1&id=a%2Fb+c&y", "crm /v2/a/a%2Fb%20c?x=1&y"},
        {"/_fn/file?name=7", "crm /v2/a/7.json"},
        {"/_fn/fixed?n=2&m=3", "crm /v2/fixed?m=3&n=1"},
        {"/_fn", "unknown_function"},
        {"/_fn/one/7", "unknown_function"},
        {"/_fn/one", "bad_request"},
        {"/_fn/one?id=", "bad_request"},
        {"/_fn/one?id=.", "bad_request"},
        {"/_fn/one?id=%2E%2e", "bad_request"},
        {"/_fn/one?id=1&id=2", "bad_request"},
        {"/_fn/pair?a=%252&b=e.", "bad_request"},
        {"*", "bad_request"},
        {"", "bad_request"},
        {"ftp://crm/a", "bad_request"},
        {"http://user@crm/a", "bad_request"},
        {"/crm/a b", "bad_request"},
        {"/crm/a?\t", "bad_request"},
        {"/crm/a#b", "bad_request"},
        {"http://crm/..", "bad_request"},
    };
    SCOPED(example_release) struct example example = load();
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_slice_equal(describe(&example, example_route(&example, "GET", cases[i][0])), cases[i][1]);
    assert_slice_equal(describe(&example, example_route(&example, "CONNECT", "/crm")), "bad_request");
}

static void test_own_listener_takes_every_path_but_posterns(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"/root/a", "crm /v2/root/a"}, {"/_runs", "runs "}, {"/_auditors", "crm /v2/_auditors"}};
    SCOPED(example_release) struct example example = load();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route_request request = {SLICE("GET"), slice_of(cases[i][0]), SLICE("crm")};
        assert_slice_equal(describe(&example, route_find(example.router, &request, &example.arena)),
                           cases[i][1]);
    }
}

static void test_leftmost_literal_lends_its_policy(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"GET", "/crm/a/7?x=/", "one"}, {"GET", "/crm/a/me", "me"},     {"GET", "/crm/a/b/c", "left"},
        {"GET", "/crm/z/b/c", "right"}, {"GET", "/crm/a/me/d", "back"}, {"GET", "/crm/a/x.json.json", "file"},
        {"GET", "/crm/a/.json", "one"}, {"PUT", "/crm/p/xy", "pair"},   {"PUT", "/crm/p/x", NULL},
        {"GET", "/crm/a/", NULL},       {"GET", "/crm/a/7/", NULL},     {"POST", "/crm/a/7", NULL},
        {"GET", "/root/a/7", NULL},     {"GET", "/crm/fixed", NULL},
    };
    SCOPED(example_release) struct example example = load();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route route = example_route(&example, cases[i][0], cases[i][1]);
        const struct function_settings *lender = settings_function(example.settings, slice_of(cases[i][2]));
        assert_ptr_equal(route.policy, cases[i][2] ? &lender->policy : route.connection->policy);
        assert_null(route.function);
    }
}

static void test_each_of_many_functions_is_found(void **state)
{
    (void)state;
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_format(&text, "{" CONNECTIONS ", 'functions': {");
    for (int i = 0; i < 500; i++)
        buffer_format(&text, "'f%d': {'connection': 'crm', 'method': 'GET', 'path': '/%d/{id}/%d'}%s", i,
                      i % 20, i, i < 499 ? "," : "}}");
    SCOPED(example_release) struct example example = example_load(buffer_slice(&text));
    for (int i = 0; i < 500; i++) {
        struct slice target = arena_format(&example.arena, "/crm/%d/x/%d", i % 20, i);
        assert_ptr_equal(
            example_route(&example, "GET", target.data).policy,
            &settings_function(example.settings, arena_format(&example.arena, "f%d", i))->policy);
    }
}

static void test_stored_route_is_restored_unless_it_is_gone(void **state)
{
    (void)state;
    static const char *const cases[][3] = {
        {"crm", "", "crm /v2/t"},
        {"crm", "fixed", "crm /v2/t?n=1"},
        {"gone", "", "unknown_connection"},
        {"crm", "gone", "unknown_function"},
        {"root", "fixed", "unknown_function"},
    };
    SCOPED(example_release) struct example example = load();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route route = route_restore(example.router, slice_of(cases[i][0]), slice_of(cases[i][1]),
                                           SLICE("GET"), SLICE("/t"), &example.arena);
        assert_slice_equal(describe(&example, route), cases[i][2]);
    }
}

static struct slice encode_at_random(struct slice text, struct dice *dice, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer out = {0};
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '%' || one_in(dice, 2))
            buffer_format(&out, one_in(dice, 2) ? "%%%02x" : "%%%02X", (unsigned char)text.data[i]);
        else
            buffer_append(&out, (struct slice){text.data + i, 1});
    }
    return arena_copy(arena, buffer_slice(&out));
}

static void test_climbing_is_found_under_any_number_of_encodings(void **state)
{
    (void)state;
    static const char *const climbing[] = {"/..",  "/a/../b", "/a\\..\\b", "/..;x/b",
                                           "/..?", "/.. /",   "/%u002e./", "/\xC0\xAE\xC0\xAE\xC0\xAF"};
    static const char *const level[] = {"/.", "/a../b", "/..a", "/.../", "/a;..", "/100%", "/caf\xC3\xA9.."};
    for (uint64_t seed = 0; seed < 5000; seed++) {
        struct dice dice = {seed};
        SCOPED(arena_release) struct arena arena = {0};
        bool climbs = one_in(&dice, 2);
        struct slice path = slice_of(climbs ? climbing[roll(&dice, COUNT_OF(climbing))]
                                            : level[roll(&dice, COUNT_OF(level))]);
        for (int64_t times = roll(&dice, 5); times; times--)
            path = encode_at_random(path, &dice, &arena);
        if (path_climbs(path, &arena) != climbs)
            fail_msg("%s", path.data);
    }
}

static void test_links_lead_back_through_postern(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"/crm/a/b?q=/", "Location", "https://api.test/v2/c?d=%2f#e", "http://here/crm/c?d=%2f#e"},
        {"/crm/a/b?q=/", "location", "?p=2", "http://here/crm/a/b?p=2"},
        {"/crm/a/b?q=/", "Location", "../c%2Fd", "http://here/crm/c%2Fd"},
        {"/crm/a", "Location", "//API.test:443/v2", "http://here/crm"},
        {"/crm/a", "Location", "/v21", "https://api.test/v21"},
        {"/crm/a", "Location", "https://other.test/v2/a", "https://other.test/v2/a"},
        {"/crm/a", "Location", "http://api.test/v2/a", "http://api.test/v2/a"},
        {"/crm/a", "Location", "mailto:x@api.test", "mailto:x@api.test"},
        {"/crm/a", "Location", "urn:uuid:7", "urn:uuid:7"},
        {"/crm/a", "Location", "b?from=http://x/", "http://here/crm/b?from=http://x/"},
        {"/Deep/a", "Location", "b?api_key=a%26b&p=2", "http://here/Deep/b?p=2"},
        {"/Deep/a", "Location", "#top", "http://here/Deep/a#top"},
        {"/Deep/a", "Location", "/login?api_key=a%26b", "https://api.test/login"},
        {"/Deep/a", "Location", "http://api.test/v2/deep/b?api_key=a%26b", "http://api.test/v2/deep/b"},
        {"http://crm/a", "Location", "b", "http://crm/b"},
        {"http://api.test/v2/a", "Location", "b", "http://api.test/v2/b"},
        {"/_fn/me", "Location", "b", "http://here/crm/a/b"},
        {"/crm/a", "Link", "<?i=1,2>; t=\"<x>,\" ,<https://other.test/>;rel=next,<b>",
         "<http://here/crm/a?i=1,2>; t=\"<x>,\" ,<https://other.test/>;rel=next,<http://here/crm/b>"},
        {"/crm/a", "X-Location", "b", "b"},
    };
    SCOPED(example_release) struct example example = load();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct route route = example_route(&example, "GET", cases[i][0]);
        struct header header = {slice_of(cases[i][1]), slice_of(cases[i][2])};
        route_rewrite_links(&route, route_api_target(&route, &example.arena), SLICE("here"),
                            &(struct headers){.items = &header, .count = 1}, &example.arena);
        assert_slice_equal(header.value, cases[i][3]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_form_reaches_its_connection),
        cmocka_unit_test(test_own_listener_takes_every_path_but_posterns),
        cmocka_unit_test(test_leftmost_literal_lends_its_policy),
        cmocka_unit_test(test_each_of_many_functions_is_found),
        cmocka_unit_test(test_stored_route_is_restored_unless_it_is_gone),
        cmocka_unit_test(test_climbing_is_found_under_any_number_of_encodings),
        cmocka_unit_test(test_links_lead_back_through_postern),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
