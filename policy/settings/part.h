/* A piece of a configuration that has a life of its own. A reload keeps each part that it does not change, so
 * two parts are the same exactly when their addresses are, and whoever needs one can keep it without the
 * rest.
 *
 * A part never changes once it is read. Any thread may take and give up references. */
#pragma once

#include <stdatomic.h>

#include "policy/value/arena.h"

enum part_kind {
    PART_FILE,   /* named by its path */
    PART_POLICY, /* a profile, or `defaults` */
    PART_ENVIRONMENT,
    PART_CONNECTION,
    PART_FUNCTION,
};

enum {
    PART_KINDS = PART_FUNCTION + 1
};

/* The first member of its owner, which it frees. */
struct part {
    atomic_size_t references;
    enum part_kind kind;
    struct slice name;
    struct slice source; /* the JSON that it was read from, or a file's contents */
    struct need *needs;
    struct arena arena; /* for all that the owner points to, unless a part that it needs has that */
    size_t size;
};

/* A zeroed owner of `size` bytes. `name` and `source` are copied. */
MUST_USE struct part *part_new(enum part_kind kind, struct slice name, struct slice source, size_t size);
/* `part` points into `needed`, or took values from it, and so keeps it alive. */
void part_need(struct part *part, const struct part *needed);
/* The one of this kind and name that `part` needs, or NULL. */
const struct part *part_needed(const struct part *part, enum part_kind kind, struct slice name);
/* Whether both were read from the same text and the same parts, and so hold the same settings. */
bool part_equals(const struct part *part, const struct part *other);

void part_retain(const struct part *part);
/* Gives up one reference. The last wipes it. */
void part_free(const struct part *part);
