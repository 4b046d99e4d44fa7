#include "certs/signing_key.h"

#include <openssl/pem.h>

#include "policy/value/arena.h"
#include "policy/value/tests/testing.h"

static struct secret new_pem(struct arena *arena)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    BIO *out = BIO_new(BIO_s_mem());
    assert_true(PEM_write_bio_PrivateKey(out, key, NULL, NULL, 0, NULL, NULL));
    char *text = NULL;
    size_t length = (size_t)BIO_get_mem_data(out, &text);
    struct secret pem = {arena_copy(arena, (struct slice){text, length})};
    BIO_free(out);
    EVP_PKEY_free(key);
    return pem;
}

static void the_same_text_is_parsed_once(void **state)
{
    (void)state;
    SCOPED(arena_release) struct arena arena = {0};
    struct secret pem = new_pem(&arena);
    struct signing_key *first = signing_key_get(pem);
    struct signing_key *same = signing_key_get((struct secret){arena_copy(&arena, pem.revealed)});
    struct signing_key *other = signing_key_get(new_pem(&arena));
    assert_ptr_equal(signing_key_parsed(first), signing_key_parsed(same));
    signing_key_free(first);
    assert_int_equal(EVP_PKEY_eq(signing_key_parsed(same), signing_key_parsed(other)), 0);
    signing_key_free(same);
    signing_key_free(other);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_same_text_is_parsed_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
