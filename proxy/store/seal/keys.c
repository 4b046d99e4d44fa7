#include "proxy/store/seal/keys.h"

#include "certs/seal.h"

struct known_key {
    key_id id;
    struct store_key key;
};

static struct arena arena;
static struct known_key *known;
static size_t count;

static struct secret secret_of(const struct store_key *key)
{
    return (struct secret){{key->bytes, sizeof key->bytes}};
}

key_id key_id_of(const struct store_key *key)
{
    struct derived derived = derive(secret_of(key), SLICE("postern key id"));
    key_id id = 0;
    for (size_t i = 0; i < KEY_ID_BYTES; i++)
        id = id << 8 | (unsigned char)derived.bytes[i];
    return GREATER(id, NO_KEY + 1);
}

void keys_set(struct store_keys keys)
{
    arena_release_secret(&arena);
    count = keys.count;
    known = count ? ARENA_NEW(&arena, struct known_key, count) : NULL;
    for (size_t i = 0; i < count; i++)
        known[i] = (struct known_key){key_id_of(&keys.items[i]), keys.items[i]};
}

key_id keys_first(void)
{
    return count ? known[0].id : NO_KEY;
}

struct secret keys_find(key_id id)
{
    for (size_t i = 0; i < count; i++)
        if (known[i].id == id)
            return secret_of(&known[i].key);
    return (struct secret){0};
}

void keys_describe(struct buffer *out)
{
    buffer_format(out, "storeKey %s", count ? "has" : "is not set");
    for (size_t i = 0; i < count; i++)
        buffer_format(out, "%s " KEY_ID_FORMAT, i ? "," : "", known[i].id);
}
