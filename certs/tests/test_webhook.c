#include "certs/webhook.h"

#include "policy/value/tests/testing.h"

static struct webhook_signature sign(struct webhook_mac *mac, struct slice body, size_t split)
{
    webhook_begin(mac, SLICE("id"), SLICE("1700000000"));
    webhook_add(mac, slice_take(body, split));
    webhook_add(mac, slice_skip(body, split));
    return webhook_finish(mac);
}

/* From: printf 'id.1700000000.{"n":1}' | openssl dgst -sha256 -hmac 'a test key' -binary | base64 */
static void a_key_signs_alike_however_often_and_in_whatever_pieces(void **state)
{
    (void)state;
    const struct slice body = SLICE("{\"n\":1}");
    struct webhook_mac *mac = webhook_key((struct secret){SLICE("whsec_YSB0ZXN0IGtleQ==")});
    for (size_t split = 0; split <= body.length; split++) {
        struct webhook_signature signature = sign(mac, body, split);
        assert_string_equal(signature.text, "v1,O59P+F6WLJ14+V5Y646NrGfg8EZ/zy1D/HnlO9vKlGE=");
    }
    webhook_free(mac);
}

static void only_base64_is_a_key(void **state)
{
    (void)state;
    const char *const wrong[] = {"",           "whsec_",         "whsec_abcde", "whsec_ab=c",
                                 "whsec_a===", "whsec_abcd-efg", "whsec_ab!d"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_null(webhook_key((struct secret){slice_of(wrong[i])}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_signs_alike_however_often_and_in_whatever_pieces),
        cmocka_unit_test(only_base64_is_a_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
