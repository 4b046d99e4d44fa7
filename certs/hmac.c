#include "certs/hmac.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "policy/value/memory.h"

void hash_must(int succeeded)
{
    if (!succeeded)
        memory_exhausted();
}

EVP_MAC_CTX *hmac_new(struct secret key)
{
    EVP_MAC *algorithm = memory_checked(EVP_MAC_fetch(NULL, OSSL_MAC_NAME_HMAC, NULL));
    EVP_MAC_CTX *hmac = memory_checked(EVP_MAC_CTX_new(algorithm));
    EVP_MAC_free(algorithm);
    char digest[] = OSSL_DIGEST_NAME_SHA2_256;
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0),
                               OSSL_PARAM_END};
    hash_must(EVP_MAC_init(hmac, (const unsigned char *)key.revealed.data, key.revealed.length, parameters));
    return hmac;
}

void hmac_begin(EVP_MAC_CTX *hmac)
{
    hash_must(EVP_MAC_init(hmac, NULL, 0, NULL));
}

void hmac_add(EVP_MAC_CTX *hmac, struct slice bytes)
{
    hash_must(EVP_MAC_update(hmac, (const unsigned char *)bytes.data, bytes.length));
}

struct hmac_digest hmac_finish(EVP_MAC_CTX *hmac)
{
    struct hmac_digest digest;
    size_t length = 0;
    hash_must(EVP_MAC_final(hmac, digest.bytes, &length, sizeof digest.bytes));
    return digest;
}
