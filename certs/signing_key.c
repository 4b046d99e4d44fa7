#include "certs/signing_key.h"

#include <stdlib.h>

#include "certs/pem.h"
#include "policy/value/buffer.h"
#include "policy/value/map.h"
#include "policy/value/memory.h"

struct signing_key {
    struct map_entry by_text;
    struct buffer text;
    size_t references;
    EVP_PKEY *parsed;
};

static struct map in_use;

struct signing_key *signing_key_get(struct secret text)
{
    struct signing_key *key = MAP_FIND(&in_use, text.revealed, struct signing_key, by_text);
    if (!key) {
        key = NEW(struct signing_key);
        key->parsed = pem_private_key(text);
        buffer_append(&key->text, text.revealed);
        map_add(&in_use, &key->by_text, buffer_slice(&key->text));
    }
    key->references++;
    return key;
}

EVP_PKEY *signing_key_parsed(const struct signing_key *key)
{
    return key ? key->parsed : NULL;
}

void signing_key_free(struct signing_key *key)
{
    if (!key || --key->references)
        return;
    map_remove(&in_use, &key->by_text);
    key_release(&key->parsed);
    buffer_release_secret(&key->text);
    free(key);
}
