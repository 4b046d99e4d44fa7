#include "certs/sigv4.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <time.h>

#include "certs/hmac.h"
#include "policy/aws/request.h"
#include "policy/value/memory.h"

#define ALGORITHM "AWS4-HMAC-SHA256"

struct sigv4_hasher {
    EVP_MD_CTX *context;
};

struct sigv4 {
    struct slice region;
    struct slice service;
    struct sigv4_hasher *hasher;

    time_t second;
    char stamp[sizeof "20130524T000000Z"]; /* of that second */

    /* The derived key, and what it came from. */
    EVP_MAC_CTX *key;
    struct buffer secret;
    struct buffer scope; /* "20130524/us-east-1/s3/aws4_request" */
};

static struct sigv4_hash in_hexadecimal(const unsigned char digest[SHA256_DIGEST_LENGTH])
{
    static const char digits[] = "0123456789abcdef";
    struct sigv4_hash hash = {0};
    for (size_t i = 0; i < SHA256_DIGEST_LENGTH; i++) {
        hash.text[2 * i] = digits[digest[i] >> 4];
        hash.text[2 * i + 1] = digits[digest[i] & 0xF];
    }
    return hash;
}

struct sigv4_hasher *sigv4_hasher_new(void)
{
    struct sigv4_hasher *hasher = NEW(struct sigv4_hasher);
    hasher->context = memory_checked(EVP_MD_CTX_new());
    EVP_MD *algorithm = memory_checked(EVP_MD_fetch(NULL, OSSL_DIGEST_NAME_SHA2_256, NULL));
    hash_must(EVP_DigestInit_ex2(hasher->context, algorithm, NULL));
    EVP_MD_free(algorithm);
    return hasher;
}

void sigv4_hasher_free(struct sigv4_hasher *hasher)
{
    if (hasher)
        EVP_MD_CTX_free(hasher->context);
    free(hasher);
}

void sigv4_hasher_add(struct sigv4_hasher *hasher, struct slice bytes)
{
    hash_must(EVP_DigestUpdate(hasher->context, bytes.data, bytes.length));
}

struct sigv4_hash sigv4_hasher_finish(struct sigv4_hasher *hasher)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    hash_must(EVP_DigestFinal_ex(hasher->context, digest, NULL));
    hash_must(EVP_DigestInit_ex2(hasher->context, NULL, NULL));
    return in_hexadecimal(digest);
}

struct sigv4 *sigv4_new(struct slice region, struct slice service)
{
    struct sigv4 *sigv4 = NEW(struct sigv4);
    *sigv4 = (struct sigv4){.region = region, .service = service, .hasher = sigv4_hasher_new(), .second = -1};
    return sigv4;
}

static void forget_key(struct sigv4 *sigv4)
{
    EVP_MAC_CTX_free(sigv4->key);
    buffer_release_secret(&sigv4->secret);
    buffer_release(&sigv4->scope);
}

void sigv4_free(struct sigv4 *sigv4)
{
    if (!sigv4)
        return;
    forget_key(sigv4);
    sigv4_hasher_free(sigv4->hasher);
    free(sigv4);
}

static struct slice stamp_of(struct sigv4 *sigv4, wall_ms now)
{
    time_t second = (time_t)(now / SECOND_MS);
    if (second != sigv4->second)
        (void)strftime(sigv4->stamp, sizeof sigv4->stamp, "%Y%m%dT%H%M%SZ",
                       gmtime_r(&second, &(struct tm){0}));
    sigv4->second = second;
    return slice_of(sigv4->stamp);
}

/* Each part of the scope in turn is signed, and the result is the key for the next. */
static void derive_key(struct sigv4 *sigv4, struct secret secret, struct slice day)
{
    forget_key(sigv4);
    buffer_append(&sigv4->secret, secret.revealed);
    buffer_format(&sigv4->scope, "%.*s/%.*s/%.*s/aws4_request", SLICE_ARGS(day), SLICE_ARGS(sigv4->region),
                  SLICE_ARGS(sigv4->service));
    SCOPED(arena_release_secret) struct arena scratch = {0};
    sigv4->key = hmac_new((struct secret){ARENA_JOIN(&scratch, SLICE("AWS4"), secret.revealed)});
    for (struct slice rest = buffer_slice(&sigv4->scope); rest.length;) {
        hmac_add(sigv4->key, slice_cut(&rest, '/'));
        struct hmac_digest next = hmac_finish(sigv4->key);
        EVP_MAC_CTX_free(sigv4->key);
        sigv4->key = hmac_new((struct secret){{(const char *)next.bytes, sizeof next.bytes}});
        explicit_bzero(&next, sizeof next);
    }
}

static struct sigv4_hash signature_of(struct sigv4 *sigv4, struct slice stamp, struct slice canonical,
                                      struct arena *arena)
{
    sigv4_hasher_add(sigv4->hasher, canonical);
    struct sigv4_hash hash = sigv4_hasher_finish(sigv4->hasher);
    hmac_begin(sigv4->key);
    hmac_add(sigv4->key, ARENA_JOIN(arena, SLICE(ALGORITHM "\n"), stamp, SLICE("\n"),
                                    buffer_slice(&sigv4->scope), SLICE("\n"), slice_of(hash.text)));
    struct hmac_digest signature = hmac_finish(sigv4->key);
    return in_hexadecimal(signature.bytes);
}

void sigv4_sign(struct sigv4 *sigv4, struct aws_keys keys, const struct aws_request *request, wall_ms now,
                struct headers *headers, struct arena *arena)
{
    assert(headers == request->headers);
    struct slice stamp = stamp_of(sigv4, now);
    struct slice day = slice_take(stamp, strlen("20130524"));
    if (!slice_starts_with(buffer_slice(&sigv4->scope), day) ||
        !slice_equals(buffer_slice(&sigv4->secret), keys.secret.revealed))
        derive_key(sigv4, keys.secret, day);

    headers_set(headers, arena, AWS_DATE, arena_copy(arena, stamp));
    headers_set(headers, arena, AWS_PAYLOAD_HASH, arena_copy(arena, request->payload_hash));
    if (keys.session_token.revealed.length)
        headers_set(headers, arena, AWS_SESSION_TOKEN, arena_copy(arena, keys.session_token.revealed));

    SCOPED(buffer_release_secret) struct buffer canonical = {0};
    buffer_reserve(&canonical, 512 + keys.session_token.revealed.length);
    struct slice names = aws_canonical_request(request, &canonical, arena);
    struct sigv4_hash signature = signature_of(sigv4, stamp, buffer_slice(&canonical), arena);
    headers_add(headers, arena, SLICE("Authorization"),
                ARENA_JOIN(arena, SLICE(ALGORITHM " Credential="), keys.id, SLICE("/"),
                           buffer_slice(&sigv4->scope), SLICE(", SignedHeaders="), names,
                           SLICE(", Signature="), slice_of(signature.text)));
}
