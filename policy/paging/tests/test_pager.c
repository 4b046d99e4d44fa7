#include <inttypes.h>

#include "policy/paging/pager.h"
#include "policy/paging/seen.h"
#include "policy/routing/query.h"
#include "policy/routing/tests/example.h"

static struct example load(const char *paginate, const char *secret)
{
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_format(&text,
                  "{'connections': {'api': {'baseUrl': 'https://api.test/bot%s', 'query': {'key': '%s'}}},"
                  " 'functions': {'all': {'connection': 'api', 'method': 'GET', 'path': '/items',"
                  " 'query': {'sig': '%s'}, 'paginate': {'items': '/data', %s}}}}",
                  secret, secret, secret, paginate);
    return example_load(buffer_slice(&text));
}

static struct walk_step step_over(struct example *example, const struct walk_position *position,
                                  struct slice page, struct slice link)
{
    struct route route = example_route(example, "GET", "/_fn/all");
    SCOPED(buffer_release) struct buffer body = {0};
    buffer_append(&body, page);
    struct contents contents = contents_read(&route.function->paginate, &body, &example->arena);
    const struct page_head head = {
        .api_target = pager_api_target(&route, position, &example->arena),
        .status = 200,
        .headers = {.items = &(struct header){SLICE("Link"), link}, .count = 1},
    };
    return pager_step(&route, position, &head, &contents, &example->arena);
}

static struct slice target_at(struct example *example, const struct walk_position *position)
{
    struct route route = example_route(example, "GET", "/_fn/all");
    struct slice problem = pager_check(&route, position, &example->arena);
    return problem.length ? problem : pager_api_target(&route, position, &example->arena);
}

static void test_position_holds_no_secret_and_takes_todays(void **state)
{
    (void)state;
    SCOPED(example_release) struct example before = load("'type': 'link'", "OLD");
    SCOPED(example_release) struct example after = load("'type': 'link'", "NEW");
    struct walk_step step =
        step_over(&before, &(struct walk_position){0}, SLICE("{\"data\":[]}"),
                  SLICE("<https://api.test/botOLD/items?key=OLD&sig=OLD&p=1,2>; rel=next"));
    assert_null(strstr(step.next.cursor.data, "OLD"));
    assert_slice_equal(target_at(&after, &step.next), "/botNEW/items?sig=NEW&p=1,2&key=NEW");
}

static void test_position_of_another_type_is_refused(void **state)
{
    (void)state;
    SCOPED(example_release) struct example example = load("'type': 'link'", "");
    struct slice problem =
        target_at(&example, &(struct walk_position){.pages = 1, .cursor = SLICE("\"/a\"")});
    assert_non_null(strstr(problem.data, "has changed"));
}

static void test_position_is_stored_whole_and_a_bare_cursor_is_one_too(void **state)
{
    (void)state;
    SCOPED(arena_release) struct arena arena = {0};
    const struct walk_position position = {
        3, 7, SLICE("\"# a\""), SLICE("{\"a b\":1}"), {2, INT64_MAX}, 41, 43, FOUND_NEXT | ROWS_DWINDLED};
    struct walk_position again = position_unpack(3, 7, position_pack(&position, &arena));
    assert_slice_equal(again.cursor, position.cursor.data);
    assert_slice_equal(again.kept, position.kept.data);
    assert_memory_equal(&again.latest, &position.latest, sizeof again.latest);
    assert_int_equal(again.first_rows, position.first_rows);
    assert_int_equal(again.tenant_url, position.tenant_url);
    assert_int_equal(again.notes, position.notes);

    static const char *const released[] = {"", "~/items?#sig&p=2", "/other", "\"#\"", "7", "{\"a\":[1]}"};
    for (size_t i = 0; i < COUNT_OF(released); i++) {
        again = position_unpack(3, 7, slice_of(released[i]));
        assert_slice_equal(again.cursor, released[i]);
        assert_slice_equal(again.kept, "");
    }
}

static const char *const styles[] = {
    "'type': 'link'",
    "'type': 'url', 'next': '/url'",
    "'type': 'cursor', 'param': 'at', 'next': '/end'",
    "'type': 'cursor', 'param': 'at', 'lastItem': '', 'more': '/more'",
    "'type': 'offset', 'param': 'at'",
};

/* An API with the rows 1 to `total` that pages in every style at once, in pages of any size. */
static struct walk_step serve(struct example *example, const struct walk_position *position, int64_t total,
                              struct dice *dice)
{
    struct arena *arena = &example->arena;
    struct slice at = SLICE("0");
    query_get(target_query(target_at(example, position)), SLICE("at"), &at, arena);
    int64_t start = 0;
    assert_true(slice_to_number(at, &start));
    assert_int_equal(start, position->items);
    int64_t end = start + 1 + roll(dice, 5);
    end = LESSER(end, total);

    SCOPED(buffer_release) struct buffer page = {0};
    buffer_format(&page, "{\"data\": [");
    for (int64_t row = start + 1; row <= end; row++)
        buffer_format(&page, "%" PRId64 "%s", row, row < end ? ", " : "");
    if (end == total)
        return step_over(example, position,
                         ARENA_JOIN(arena, buffer_slice(&page), SLICE("], \"more\": false}")), SLICE(""));
    buffer_format(&page, "], \"more\": true, \"end\": %" PRId64 ", \"url\": \"items?at=%" PRId64 "\"}", end,
                  end);
    return step_over(example, position, buffer_slice(&page),
                     arena_format(arena, "<?at=%" PRId64 ">; rel=next", end));
}

static void test_every_style_asks_for_each_row_once(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        struct dice dice = {seed};
        SCOPED(example_release) struct example example = load(styles[seed % COUNT_OF(styles)], "S");
        SCOPED(seen_release) struct seen seen = {0};
        int64_t total = roll(&dice, 40);
        struct walk_step step = {0};
        while (!step.last) {
            step = serve(&example, &step.next, total, &dice);
            assert_slice_equal(step.problem, "");
            assert_false(seen_has(&seen, step.next_digest));
            seen_add(&seen, step.digest);
        }
        assert_int_equal(step.next.items, total);
    }
}

static void test_circle_is_found_in_bounded_memory(void **state)
{
    (void)state;
    const int64_t tail = SEEN_EXACT + 1000;
    const int64_t circle = 777;
    SCOPED(seen_release) struct seen seen = {0};
    int64_t page = 1;
    for (int64_t digest = 2; !seen_has(&seen, digest); page++) {
        assert_true(page < tail + 4 * circle);
        seen_add(&seen, digest);
        digest = 2 * (page < tail ? page + 1 : tail + (page + 1 - tail) % circle);
    }
    assert_true(page >= tail + circle);
    assert_true(seen_has(&seen, 2));
    assert_true(seen.slot_count * sizeof *seen.slots <= 2 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_position_holds_no_secret_and_takes_todays),
        cmocka_unit_test(test_position_of_another_type_is_refused),
        cmocka_unit_test(test_position_is_stored_whole_and_a_bare_cursor_is_one_too),
        cmocka_unit_test(test_every_style_asks_for_each_row_once),
        cmocka_unit_test(test_circle_is_found_in_bounded_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
