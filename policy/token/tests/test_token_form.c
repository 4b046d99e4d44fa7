#include "policy/token/form.h"

#include <curl/curl.h>

#include "policy/token/client.h"
#include "policy/value/tests/testing.h"

static struct auth_settings example(struct arena *arena)
{
    struct auth_settings auth = {.type = AUTH_OAUTH2,
                                 .assertion_ms = 5 * MINUTE_MS,
                                 .client_id = SLICE("app"),
                                 .client_secret.value = {SLICE("a+b:c%")}};
    assert_null(url_parse(&auth.token_url, SLICE("https://id.example/token"), arena));
    return auth;
}

static void basic_encodes_the_secret_twice(void **state)
{
    (void)state;
    SCOPED(arena_release) struct arena arena = {0};
    struct auth_settings auth = example(&arena);
    struct token_form form = token_form(&auth, &(struct token_proofs){0}, &arena);
    assert_string_equal(form.authorization.revealed.data,
                        "Basic YXBwOmElMkJiJTNBYyUyNQ=="); /* app:a%2Bb%3Ac%25 */
    assert_string_equal(form.body.revealed.data, "grant_type=client_credentials");
}

static void a_param_takes_the_place_of_our_field(void **state)
{
    (void)state;
    SCOPED(arena_release) struct arena arena = {0};
    struct auth_settings auth = example(&arena);
    headers_add(&auth.params, &arena, SLICE("grant_type"), SLICE("account_credentials"));
    struct token_form form = token_form(&auth, &(struct token_proofs){0}, &arena);
    assert_string_equal(form.body.revealed.data, "grant_type=account_credentials");
}

static void any_secret_stays_one_field(void **state)
{
    (void)state;
    struct dice dice = {7};
    for (int i = 0; i < 2000; i++) {
        SCOPED(arena_release) struct arena arena = {0};
        char bytes[24];
        for (size_t at = 0; at < sizeof bytes; at++)
            bytes[at] = (char)roll(&dice, 256);
        struct auth_settings auth = example(&arena);
        auth.client_auth = CLIENT_AUTH_BODY;
        auth.client_secret.value.revealed = (struct slice){bytes, sizeof bytes};
        struct slice body = token_form(&auth, &(struct token_proofs){0}, &arena).body.revealed;

        struct slice start = SLICE("grant_type=client_credentials&client_id=app&client_secret=");
        assert_true(slice_starts_with(body, start));
        assert_null(strpbrk(body.data + start.length, "&=+ "));
        int length = 0;
        char *decoded = curl_easy_unescape(NULL, body.data + start.length, 0, &length);
        assert_int_equal(length, sizeof bytes);
        assert_memory_equal(decoded, bytes, sizeof bytes);
        curl_free(decoded);
    }
}

static void configured_claims_win_and_keep_their_digits(void **state)
{
    (void)state;
    SCOPED(arena_release) struct arena arena = {0};
    struct auth_settings auth = example(&arena);
    auth.claims = SLICE("{\"aud\":\"other\",\"n\":9007199254740993}");
    assert_string_equal(assertion_claims(&auth, ASSERTION_FOR_CLIENT, 1000999, SLICE("id"), &arena).data,
                        "{\"iss\":\"app\",\"sub\":\"app\",\"iat\":1000,\"exp\":1300,\"jti\":\"id\","
                        "\"aud\":\"other\",\"n\":9007199254740993}");
    auth.claims = SLICE("{ }");
    assert_string_equal(assertion_claims(&auth, ASSERTION_FOR_CLIENT, 0, SLICE("id"), &arena).data,
                        "{\"iss\":\"app\",\"sub\":\"app\",\"aud\":\"https://id.example/token\","
                        "\"iat\":0,\"exp\":300,\"jti\":\"id\"}");
}

static void a_copy_outlives_its_settings_and_notices_a_change(void **state)
{
    (void)state;
    struct arena gone = {0};
    SCOPED(arena_release) struct arena arena = {0};
    struct auth_settings original = example(&gone);
    struct auth_settings copy = client_copy(&original, &arena);
    arena_release_secret(&gone);
    struct auth_settings next = example(&arena);
    assert_true(client_equals(&copy, &next));
    next.scope = SLICE("read");
    assert_false(client_equals(&copy, &next));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(basic_encodes_the_secret_twice),
        cmocka_unit_test(a_param_takes_the_place_of_our_field),
        cmocka_unit_test(any_secret_stays_one_field),
        cmocka_unit_test(configured_claims_win_and_keep_their_digits),
        cmocka_unit_test(a_copy_outlives_its_settings_and_notices_a_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
