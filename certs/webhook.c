#include "certs/webhook.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "certs/hmac.h"
#include "policy/value/buffer.h"
#include "policy/value/memory.h"

struct webhook_mac {
    EVP_MAC_CTX *hmac;
};

static bool decode_key(struct slice text, struct buffer *key)
{
    size_t padding = text.length - slice_find(text, '=');
    if (text.length == 0 || padding > 2 ||
        !slice_starts_with(SLICE("=="), slice_skip(text, text.length - padding)))
        return false;
    unsigned char *into = (unsigned char *)buffer_reserve(key, text.length);
    int length = EVP_DecodeBlock(into, (const unsigned char *)text.data, (int)text.length);
    if (length <= (int)padding)
        return false;
    buffer_commit(key, (size_t)length - padding); /* OpenSSL decodes the padding too */
    return true;
}

struct webhook_mac *webhook_key(struct secret secret)
{
    struct slice prefix = SLICE("whsec_");
    struct slice text =
        slice_skip(secret.revealed, slice_starts_with(secret.revealed, prefix) ? prefix.length : 0);
    SCOPED(buffer_release_secret) struct buffer key = {0};
    /* Padding is often left off, and says nothing. */
    SCOPED(buffer_release_secret) struct buffer padded = {0};
    buffer_append(&padded, text);
    if (slice_find(text, '=') == text.length)
        buffer_append(&padded, slice_take(SLICE("=="), (4 - text.length % 4) % 4));
    if (!decode_key(buffer_slice(&padded), &key))
        return NULL;

    struct webhook_mac *mac = NEW(struct webhook_mac);
    mac->hmac = hmac_new((struct secret){buffer_slice(&key)});
    return mac;
}

void webhook_free(struct webhook_mac *mac)
{
    if (mac)
        EVP_MAC_CTX_free(mac->hmac);
    free(mac);
}

void webhook_begin(struct webhook_mac *mac, struct slice id, struct slice timestamp)
{
    hmac_begin(mac->hmac);
    webhook_add(mac, id);
    webhook_add(mac, SLICE("."));
    webhook_add(mac, timestamp);
    webhook_add(mac, SLICE("."));
}

void webhook_add(struct webhook_mac *mac, struct slice body)
{
    hmac_add(mac->hmac, body);
}

struct webhook_signature webhook_finish(struct webhook_mac *mac)
{
    struct hmac_digest digest = hmac_finish(mac->hmac);
    struct webhook_signature signature = {"v1,"};
    EVP_EncodeBlock((unsigned char *)signature.text + strlen(signature.text), digest.bytes,
                    sizeof digest.bytes);
    return signature;
}
