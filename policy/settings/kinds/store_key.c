/* The keys that seal the store. */
#include <openssl/evp.h>

#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"

#define HOW_TO_MAKE "; `openssl rand -base64 32` makes a key"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

enum {
    KEY_DIGITS = 43, /* in base64, before its one "=" */
    /* Of 32 random bytes, fewer than this many differ once in 10^18 keys. */
    FEWEST_DISTINCT_BYTES = 16
};

static bool looks_random(const struct store_key *key)
{
    size_t distinct = 0;
    for (size_t i = 0; i < sizeof key->bytes; i++)
        distinct += !memchr(key->bytes, key->bytes[i], i);
    return distinct >= FEWEST_DISTINCT_BYTES;
}

static void decode(const char *digits, struct store_key *key)
{
    unsigned char padded[KEY_DIGITS + 1] = {[KEY_DIGITS] = '='};
    unsigned char decoded[sizeof key->bytes + 1]; /* OpenSSL decodes the padding too */
    memcpy(padded, digits, KEY_DIGITS);
    EVP_DecodeBlock(decoded, padded, sizeof padded);
    memcpy(key->bytes, decoded, sizeof key->bytes);
    explicit_bzero(padded, sizeof padded);
    explicit_bzero(decoded, sizeof decoded);
}

static bool read_key(struct reader *reader, const struct node *node, const struct setting *setting,
                     struct store_key *key)
{
    struct credential written = {0};
    if (!reference_is_text(node))
        return setting_refuse(reader, node, setting);
    if (!reference_text(reader, node, &written))
        return false;
    struct slice text = written.value.revealed;
    size_t digits = strspn(text.data, LETTERS "0123456789+/");
    if (text.length == 2 * sizeof key->bytes && strspn(text.data, "0123456789abcdefABCDEF") == text.length)
        return reader_fail(reader, node, "is in hexadecimal, and must be in base64" HOW_TO_MAKE);
    if (strpbrk(text.data, ", \n"))
        return reader_fail(reader, node,
                           "must be one key: several go in a list, each as a value of its own" HOW_TO_MAKE);
    if (!slice_starts_with(SLICE("=="), slice_skip(text, digits)))
        return reader_fail(
            reader, node,
            "is not base64, which has only letters, digits, + and /, and no quotes" HOW_TO_MAKE);
    if (digits != KEY_DIGITS)
        return reader_fail(reader, node, "holds %zu bytes, and must hold %zu" HOW_TO_MAKE, digits * 3 / 4,
                           sizeof key->bytes);
    decode(text.data, key);
    return looks_random(key) || reader_fail(reader, node, "is not random" HOW_TO_MAKE);
}

static bool read_keys(struct reader *reader, const struct node *node, const struct setting *setting,
                      void *field)
{
    bool listed = cJSON_IsArray(node->json);
    size_t count = listed ? (size_t)cJSON_GetArraySize(node->json) : 1;
    if (count == 0)
        return setting_refuse(reader, node, setting);
    struct store_key *items = ARENA_NEW(reader->arena, struct store_key, count);
    *(struct store_keys *)field = (struct store_keys){items, count};
    if (!listed)
        return read_key(reader, node, setting, items);
    bool good = true;
    NODE_FOREACH (item, node)
        good = read_key(reader, &item, setting, &items[item.index]) && good;
    return good;
}

#define KEY_SCHEMA \
    "{'type':'string','pattern':'^[A-Za-z0-9+/]{43}={0,2}$'},{'$ref':'#/definitions/reference'}"

const struct kind kind_store_keys = {
    .read = read_keys,
    .allowed = "32 random bytes in base64, or a list of such keys",
    .schema = "{'anyOf':[" KEY_SCHEMA ",{'type':'array','minItems':1,'items':{'anyOf':[" KEY_SCHEMA "]}}]}",
};
