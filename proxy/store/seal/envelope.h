/* The form in which a sealed column holds a value. Each value says what it is, since one row may be written
 * under several keys, or under none:
 *
 *   plain     the bytes themselves, unless they begin with the mark
 *   escaped   the mark (8 bytes), NO_KEY (6), the bytes
 *   sealed    the mark, the key's id (6), a salt (12), a count (4), the tag (16), the encrypted bytes
 *
 * Random nonces are safe for 2^32 values under one key (NIST SP 800-38D, 8.3), and a busy store seals that
 * many in a day. So a key only derives subkeys, each from a salt that one thread draws for itself, and the
 * nonce is that thread's count. */
#pragma once

#include "proxy/store/seal/keys.h"

enum {
    ENVELOPE_MARK_BYTES = 8,
    ENVELOPE_LABEL_BYTES = ENVELOPE_MARK_BYTES + KEY_ID_BYTES
};

/* Where a value belongs. A sealed one opens nowhere else. */
struct spot {
    const char *column; /* its name, which no other sealed column has */
    struct slice row;   /* a run's id, or whatever else names the row for good */
    int64_t numbers[2]; /* for what `row` alone does not tell apart */
    /* It is never written plain, and does not open if it is found so. Without this, whoever can write to the
     * database can put a plain value of their own in its place. */
    bool always_sealed;
};

/* From the best to the worst. */
enum opening {
    OPENED,
    OPENING_BROKEN, /* it was changed, or moved from another spot */
    OPENING_LACKS_KEY,
};

/* What all values under one key begin with. */
struct envelope_label {
    char bytes[ENVELOPE_LABEL_BYTES];
};

struct envelope_label envelope_label(key_id id);
/* NO_KEY unless it is sealed. */
key_id envelope_key(struct slice stored);

/* The subkeys that one thread has in use. */
struct envelopes;

struct envelopes *envelopes_new(void);
void envelopes_free(struct envelopes *envelopes);

/* Seals with the first key, if there is one. An empty value has nothing to hide, and stays empty. The result
 * is `plain` itself, or is in `arena`. */
struct slice envelope_close(struct envelopes *envelopes, struct spot spot, struct slice plain,
                            struct arena *arena);
/* `plain` is part of `stored`, or is valid until the next call. It is empty unless the value opened. */
MUST_USE enum opening envelope_open(struct envelopes *envelopes, struct spot spot, struct slice stored,
                                    struct slice *plain);
