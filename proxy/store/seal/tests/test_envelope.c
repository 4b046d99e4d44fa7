#include "policy/value/tests/testing.h"
#include "proxy/store/seal/envelope.h"

static const struct store_key keys[] = {{"the first key"}, {"the second key"}};
static const struct spot spot = {"content", SLICE_INIT("a run"), {1, 2}};
static const struct slice text = SLICE_INIT("a body");

static struct envelopes *envelopes;
static struct arena arena;

static int set_up(void **state)
{
    (void)state;
    keys_set((struct store_keys){keys, 2});
    envelopes = envelopes_new();
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    envelopes_free(envelopes);
    arena_release(&arena);
    return 0;
}

static enum opening try_opening(struct spot where, struct slice stored)
{
    struct slice plain = {0};
    enum opening opening = envelope_open(envelopes, where, stored, &plain);
    assert_true(slice_equals(plain, opening == OPENED ? text : SLICE("")));
    return opening;
}

static void it_opens_only_in_its_own_spot(void **state)
{
    (void)state;
    struct slice stored = envelope_close(envelopes, spot, text, &arena);
    const struct spot others[] = {
        {"contents", spot.row, {1, 2}},      {"content", SLICE("a ruN"), {1, 2}},
        {"contenta", SLICE(" run"), {1, 2}}, {"content", spot.row, {2, 2}},
        {"content", spot.row, {1, 1}},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        assert_int_equal(try_opening(others[i], stored), OPENING_BROKEN);
    assert_int_equal(try_opening(spot, stored), OPENED);
}

static void any_change_or_cut_is_noticed_where_it_must_be_sealed(void **state)
{
    (void)state;
    struct spot strict = spot;
    strict.always_sealed = true;
    SCOPED(buffer_release) struct buffer stored = {0};
    buffer_append(&stored, envelope_close(envelopes, strict, text, &arena));
    for (size_t i = 0; i < stored.length; i++) {
        assert_int_not_equal(try_opening(strict, slice_take(buffer_slice(&stored), i)), OPENED);
        stored.data[i] ^= 1;
        assert_int_not_equal(try_opening(strict, buffer_slice(&stored)), OPENED);
        stored.data[i] ^= 1;
    }
    assert_int_equal(try_opening(strict, text), OPENING_BROKEN);
    assert_int_equal(try_opening(spot, text), OPENED);
}

static void it_opens_the_values_of_more_writers_than_it_keeps_subkeys(void **state)
{
    (void)state;
    struct slice stored[50];
    for (size_t i = 0; i < COUNT_OF(stored); i++) {
        keys_set((struct store_keys){&keys[i % 2], 1});
        struct envelopes *writer = envelopes_new();
        stored[i] = envelope_close(writer, spot, text, &arena);
        envelopes_free(writer);
    }
    assert_int_equal(try_opening(spot, stored[0]), OPENING_LACKS_KEY);
    keys_set((struct store_keys){keys, 2});
    for (size_t i = 0; i < 2 * COUNT_OF(stored); i++)
        assert_int_equal(try_opening(spot, stored[i % COUNT_OF(stored)]), OPENED);
}

/* The salt and the count follow the label. */
static void no_nonce_comes_twice_under_a_subkey(void **state)
{
    (void)state;
    char last[12 + 4] = {0};
    int salts = 0;
    for (int i = 0; i < (1 << 20) + 2; i++) {
        struct slice stored = envelope_close(envelopes, spot, text, &arena);
        const char *head = stored.data + ENVELOPE_LABEL_BYTES;
        if (memcmp(head, last, 12) != 0) {
            salts++;
            assert_int_equal(try_opening(spot, stored), OPENED);
        } else {
            assert_true(memcmp(head, last, sizeof last) > 0);
        }
        memcpy(last, head, sizeof last);
        if (i % 4096 == 0)
            arena_release(&arena);
    }
    assert_int_equal(salts, 2);
}

int main(void)
{
#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(it_opens_only_in_its_own_spot),
        TEST(any_change_or_cut_is_noticed_where_it_must_be_sealed),
        TEST(it_opens_the_values_of_more_writers_than_it_keeps_subkeys),
        TEST(no_nonce_comes_twice_under_a_subkey),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
