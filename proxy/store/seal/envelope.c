#include "proxy/store/seal/envelope.h"

#include <openssl/rand.h>
#include <stdlib.h>

#include "certs/seal.h"
#include "policy/value/memory.h"

/* No text, header or common file begins like this. */
#define MARK SLICE("\xf5\x00PSTN\x1a\x01")

enum {
    SALT_BYTES = 12,
    COUNT_BYTES = 4,
    NAME_BYTES = ENVELOPE_LABEL_BYTES + SALT_BYTES, /* all that comes before the count names the subkey */
    HEAD_BYTES = NAME_BYTES + COUNT_BYTES,
    VALUES_PER_SUBKEY = 1 << 20,
    KEPT_SUBKEYS = 32,
    KEPT_PLAIN_BYTES = 128 * 1024,
};

struct subkey {
    char name[NAME_BYTES];
    struct cipher *cipher;
};

struct envelopes {
    struct subkey own;
    uint32_t count; /* of the values that it has sealed */
    struct subkey met[KEPT_SUBKEYS];
    size_t oldest_met;
    struct buffer context;
    struct buffer plain;
};

static void write_number(char *out, uint64_t number, size_t length)
{
    for (size_t i = length; i--; number >>= 8)
        out[i] = (char)number;
}

struct envelope_label envelope_label(key_id id)
{
    struct envelope_label label;
    memcpy(label.bytes, MARK.data, ENVELOPE_MARK_BYTES);
    write_number(label.bytes + ENVELOPE_MARK_BYTES, (uint64_t)id, KEY_ID_BYTES);
    return label;
}

key_id envelope_key(struct slice stored)
{
    key_id id = NO_KEY;
    if (stored.length >= ENVELOPE_LABEL_BYTES && slice_starts_with(stored, MARK))
        for (size_t i = ENVELOPE_MARK_BYTES; i < ENVELOPE_LABEL_BYTES; i++)
            id = id << 8 | (unsigned char)stored.data[i];
    return id;
}

struct envelopes *envelopes_new(void)
{
    return NEW(struct envelopes);
}

void envelopes_free(struct envelopes *envelopes)
{
    cipher_free(envelopes->own.cipher);
    for (size_t i = 0; i < KEPT_SUBKEYS; i++)
        cipher_free(envelopes->met[i].cipher);
    buffer_release(&envelopes->context);
    buffer_release_secret(&envelopes->plain);
    free(envelopes);
}

/* ---- Subkeys ---- */

static void derive_subkey(struct subkey *subkey, const char *name, struct secret key)
{
    struct derived derived = derive(key, (struct slice){name, NAME_BYTES});
    cipher_free(subkey->cipher);
    subkey->cipher = cipher_new(&derived);
    memcpy(subkey->name, name, NAME_BYTES);
    explicit_bzero(&derived, sizeof derived);
}

static void draw_own_subkey(struct envelopes *envelopes)
{
    char name[NAME_BYTES];
    memcpy(name, envelope_label(keys_first()).bytes, ENVELOPE_LABEL_BYTES);
    int drawn = RAND_bytes((unsigned char *)name + ENVELOPE_LABEL_BYTES, SALT_BYTES);
    assert(drawn == 1);
    derive_subkey(&envelopes->own, name, keys_find(keys_first()));
    envelopes->count = 0;
}

static struct cipher *find_subkey(struct envelopes *envelopes, const char *name, struct secret key)
{
    for (size_t i = 0; i < KEPT_SUBKEYS; i++)
        if (memcmp(envelopes->met[i].name, name, NAME_BYTES) == 0)
            return envelopes->met[i].cipher;
    struct subkey *subkey = &envelopes->met[envelopes->oldest_met++ % KEPT_SUBKEYS];
    derive_subkey(subkey, name, key);
    return subkey->cipher;
}

/* ---- Values ---- */

/* The nonce is the count and the end of the salt before it. */
static struct cipher_message message_of(struct envelopes *envelopes, struct spot spot, const char *head,
                                        struct slice text)
{
    char numbers[sizeof spot.numbers];
    for (size_t i = 0; i < COUNT_OF(spot.numbers); i++)
        write_number(numbers + i * sizeof *spot.numbers, (uint64_t)spot.numbers[i], sizeof *spot.numbers);
    struct buffer *context = &envelopes->context;
    buffer_truncate(context, 0);
    buffer_append(context, (struct slice){numbers, sizeof numbers});
    buffer_append(context, (struct slice){spot.column, strlen(spot.column) + 1});
    buffer_append(context, spot.row);
    return (struct cipher_message){head + HEAD_BYTES - CIPHER_NONCE_BYTES, buffer_slice(context), text};
}

static struct slice escape(struct slice plain, struct arena *arena)
{
    if (!slice_starts_with(plain, MARK))
        return plain;
    struct envelope_label label = envelope_label(NO_KEY);
    return ARENA_JOIN(arena, (struct slice){label.bytes, sizeof label.bytes}, plain);
}

struct slice envelope_close(struct envelopes *envelopes, struct spot spot, struct slice plain,
                            struct arena *arena)
{
    if (keys_first() == NO_KEY || (!plain.length && !spot.always_sealed))
        return escape(plain, arena);
    if (!envelopes->own.cipher || envelopes->count == VALUES_PER_SUBKEY)
        draw_own_subkey(envelopes);
    size_t length = HEAD_BYTES + CIPHER_TAG_BYTES + plain.length;
    char *head = arena_take(arena, length);
    memcpy(head, envelopes->own.name, NAME_BYTES);
    write_number(head + NAME_BYTES, envelopes->count++, COUNT_BYTES);
    cipher_seal(envelopes->own.cipher, message_of(envelopes, spot, head, plain), head + HEAD_BYTES);
    return (struct slice){head, length};
}

static enum opening open_unsealed(struct spot spot, struct slice stored, struct slice *plain)
{
    bool escaped = slice_starts_with(stored, MARK);
    struct slice rest = slice_skip(stored, escaped ? ENVELOPE_LABEL_BYTES : 0);
    if (spot.always_sealed || (escaped && !slice_starts_with(rest, MARK)))
        return OPENING_BROKEN;
    *plain = rest;
    return OPENED;
}

enum opening envelope_open(struct envelopes *envelopes, struct spot spot, struct slice stored,
                           struct slice *plain)
{
    *plain = (struct slice){0};
    key_id id = envelope_key(stored);
    if (id == NO_KEY)
        return open_unsealed(spot, stored, plain);
    if (stored.length < HEAD_BYTES)
        return OPENING_BROKEN;
    struct secret key = keys_find(id);
    if (!key.revealed.length)
        return OPENING_LACKS_KEY;
    if (envelopes->plain.capacity > KEPT_PLAIN_BYTES)
        buffer_release(&envelopes->plain);
    buffer_truncate(&envelopes->plain, 0);
    if (!cipher_open(find_subkey(envelopes, stored.data, key),
                     message_of(envelopes, spot, stored.data, slice_skip(stored, HEAD_BYTES)),
                     &envelopes->plain))
        return OPENING_BROKEN;
    *plain = buffer_slice(&envelopes->plain);
    return OPENED;
}
