#include "certs/jwt.h"

#include <openssl/ec.h>
#include <openssl/err.h>

#include "policy/value/json.h"
#include "policy/value/memory.h"

/* RFC 7518, 3.3 and 3.4. */
struct algorithm {
    const char *name;
    const char *digest;
    const char *curve; /* NULL for RSA */
    int number_bytes;  /* of each half of an ECDSA signature */
};

enum {
    LEAST_RSA_BITS = 2048
};

static const struct algorithm *algorithm_for(const EVP_PKEY *key)
{
    static const struct algorithm rsa = {"RS256", "SHA256"};
    static const struct algorithm curves[] = {
        {"ES256", "SHA256", SN_X9_62_prime256v1, 32},
        {"ES384", "SHA384", SN_secp384r1, 48},
        {"ES512", "SHA512", SN_secp521r1, 66},
    };
    if (EVP_PKEY_is_a(key, "RSA"))
        return EVP_PKEY_get_bits(key) >= LEAST_RSA_BITS ? &rsa : NULL;
    char curve[64] = "";
    (void)EVP_PKEY_get_group_name(key, curve, sizeof curve, NULL);
    for (size_t i = 0; i < COUNT_OF(curves); i++)
        if (strcmp(curve, curves[i].curve) == 0)
            return &curves[i];
    return NULL;
}

bool jwt_can_sign(const EVP_PKEY *key)
{
    return algorithm_for(key) != NULL;
}

/* RFC 7515, appendix C. */
static void append_base64url(struct buffer *out, struct slice bytes)
{
    size_t at = out->length;
    buffer_append_base64(out, bytes);
    for (; at < out->length && out->data[at] != '='; at++) {
        if (out->data[at] == '+')
            out->data[at] = '-';
        if (out->data[at] == '/')
            out->data[at] = '_';
    }
    buffer_truncate(out, at);
}

static void append_header(struct buffer *out, const struct algorithm *algorithm, struct slice key_id)
{
    SCOPED(json_release) cJSON *header = cJSON_CreateObject();
    cJSON_AddStringToObject(header, "alg", algorithm->name);
    cJSON_AddStringToObject(header, "typ", "JWT");
    if (key_id.length)
        json_add_text(header, "kid", key_id);
    char *text = memory_checked(cJSON_PrintUnformatted(header));
    append_base64url(out, slice_of(text));
    cJSON_free(text);
}

/* OpenSSL gives ECDSA's two numbers in DER; a JWT wants them side by side, each at its full width. */
static struct slice unwrap_ecdsa(struct slice der, int width, struct arena *arena)
{
    const unsigned char *cursor = (const unsigned char *)der.data;
    ECDSA_SIG *numbers = memory_checked(d2i_ECDSA_SIG(NULL, &cursor, (long)der.length));
    unsigned char *joined = arena_new(arena, 2 * (size_t)width);
    BN_bn2binpad(ECDSA_SIG_get0_r(numbers), joined, width);
    BN_bn2binpad(ECDSA_SIG_get0_s(numbers), joined + width, width);
    ECDSA_SIG_free(numbers);
    return (struct slice){(const char *)joined, 2 * (size_t)width};
}

/* Empty if it fails. */
static struct slice sign(EVP_PKEY *key, const struct algorithm *algorithm, struct slice text,
                         struct arena *arena)
{
    size_t length = (size_t)EVP_PKEY_get_size(key);
    unsigned char *bytes = arena_new(arena, length);
    EVP_MD_CTX *context = memory_checked(EVP_MD_CTX_new());
    bool done = EVP_DigestSignInit_ex(context, NULL, algorithm->digest, NULL, NULL, key, NULL) == 1 &&
                EVP_DigestSign(context, bytes, &length, (const unsigned char *)text.data, text.length) == 1;
    EVP_MD_CTX_free(context);
    ERR_clear_error();
    if (!done)
        return (struct slice){0};
    struct slice signature = {(const char *)bytes, length};
    return algorithm->curve ? unwrap_ecdsa(signature, algorithm->number_bytes, arena) : signature;
}

struct secret jwt_sign(EVP_PKEY *key, struct slice key_id, struct slice claims, struct arena *arena)
{
    const struct algorithm *algorithm = key ? algorithm_for(key) : NULL;
    if (!algorithm)
        return (struct secret){0};

    SCOPED(buffer_release_secret) struct buffer token = {0};
    append_header(&token, algorithm, key_id);
    buffer_append(&token, SLICE("."));
    append_base64url(&token, claims);
    struct slice signature = sign(key, algorithm, buffer_slice(&token), arena);
    if (signature.length == 0)
        return (struct secret){0};
    buffer_append(&token, SLICE("."));
    append_base64url(&token, signature);
    return (struct secret){arena_copy(arena, buffer_slice(&token))};
}
