#include "certs/seal.h"

#include <limits.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "policy/value/memory.h"

struct cipher {
    EVP_CIPHER_CTX *sealing;
    EVP_CIPHER_CTX *opening;
};

/* With a key of the right length, these fail only for want of memory. */
static void must(int succeeded)
{
    if (succeeded != 1)
        memory_exhausted();
}

static const unsigned char *bytes_of(const char *data)
{
    return (const unsigned char *)data;
}

struct derived derive(struct secret key, struct slice purpose)
{
    struct derived derived;
    memory_checked(HMAC(EVP_sha256(), key.revealed.data, (int)key.revealed.length, bytes_of(purpose.data),
                        purpose.length, (unsigned char *)derived.bytes, NULL));
    return derived;
}

struct cipher *cipher_new(const struct derived *key)
{
    struct cipher *cipher = NEW(struct cipher);
    cipher->sealing = memory_checked(EVP_CIPHER_CTX_new());
    cipher->opening = memory_checked(EVP_CIPHER_CTX_new());
    must(EVP_EncryptInit_ex(cipher->sealing, EVP_aes_256_gcm(), NULL, bytes_of(key->bytes), NULL));
    must(EVP_DecryptInit_ex(cipher->opening, EVP_aes_256_gcm(), NULL, bytes_of(key->bytes), NULL));
    return cipher;
}

void cipher_free(struct cipher *cipher)
{
    if (!cipher)
        return;
    EVP_CIPHER_CTX_free(cipher->sealing);
    EVP_CIPHER_CTX_free(cipher->opening);
    free(cipher);
}

static void feed(EVP_CIPHER_CTX *context, struct slice bytes, char *out)
{
    assert(bytes.length <= INT_MAX); /* no database holds a longer value */
    if (bytes.length)
        must(EVP_CipherUpdate(context, (unsigned char *)out, &(int){0}, bytes_of(bytes.data),
                              (int)bytes.length));
}

static void transform(EVP_CIPHER_CTX *context, struct cipher_message message, char *out)
{
    must(EVP_CipherInit_ex(context, NULL, NULL, NULL, bytes_of(message.nonce), -1));
    feed(context, message.context, NULL);
    feed(context, message.text, out);
}

/* GCM holds nothing back, so the last step writes nothing. */
static int finish(EVP_CIPHER_CTX *context)
{
    unsigned char rest[EVP_MAX_BLOCK_LENGTH];
    return EVP_CipherFinal_ex(context, rest, &(int){0});
}

void cipher_seal(struct cipher *cipher, struct cipher_message message, char *out)
{
    transform(cipher->sealing, message, out + CIPHER_TAG_BYTES);
    must(finish(cipher->sealing));
    must(EVP_CIPHER_CTX_ctrl(cipher->sealing, EVP_CTRL_GCM_GET_TAG, CIPHER_TAG_BYTES, out));
}

bool cipher_open(struct cipher *cipher, struct cipher_message message, struct buffer *out)
{
    char tag[CIPHER_TAG_BYTES];
    if (message.text.length < sizeof tag)
        return false;
    memcpy(tag, message.text.data, sizeof tag);
    message.text = slice_skip(message.text, sizeof tag);
    transform(cipher->opening, message, buffer_reserve(out, message.text.length));
    must(EVP_CIPHER_CTX_ctrl(cipher->opening, EVP_CTRL_GCM_SET_TAG, sizeof tag, tag));
    bool opened = finish(cipher->opening) == 1;
    buffer_commit(out, opened ? message.text.length : 0);
    return opened;
}

/* ---- One message: the nonce, the tag, and then the text ---- */

static struct cipher *cipher_of(struct secret key)
{
    struct derived digest;
    memory_checked(SHA256(bytes_of(key.revealed.data), key.revealed.length, (unsigned char *)digest.bytes));
    struct cipher *cipher = cipher_new(&digest);
    explicit_bzero(&digest, sizeof digest);
    return cipher;
}

void seal(struct secret key, struct secret secret, struct buffer *out)
{
    size_t length = CIPHER_NONCE_BYTES + CIPHER_TAG_BYTES + secret.revealed.length;
    char *nonce = buffer_reserve(out, length);
    must(RAND_bytes((unsigned char *)nonce, CIPHER_NONCE_BYTES));
    struct cipher *cipher = cipher_of(key);
    cipher_seal(cipher, (struct cipher_message){nonce, .text = secret.revealed}, nonce + CIPHER_NONCE_BYTES);
    cipher_free(cipher);
    buffer_commit(out, length);
}

bool unseal(struct secret key, struct slice sealed, struct buffer *out)
{
    if (sealed.length <= CIPHER_NONCE_BYTES + CIPHER_TAG_BYTES)
        return false;
    struct cipher *cipher = cipher_of(key);
    bool opened = cipher_open(
        cipher, (struct cipher_message){sealed.data, .text = slice_skip(sealed, CIPHER_NONCE_BYTES)}, out);
    cipher_free(cipher);
    return opened;
}
