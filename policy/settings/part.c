#include "policy/settings/part.h"

#include <stdlib.h>

#include "policy/value/memory.h"

/* A plain part fits in two copies of its source and its spare bytes, and so takes one allocation. */
enum {
    SPARE_BYTES = 64,
    CONNECTION_SPARE_BYTES = 512, /* for a URL's pieces and a list of headers */
    MOST_EMBEDDED_BYTES = 1024
};

struct need {
    struct need *next;
    const struct part *part;
};

struct part *part_new(enum part_kind kind, struct slice name, struct slice source, size_t size)
{
    size_t spare = kind == PART_CONNECTION ? CONNECTION_SPARE_BYTES : SPARE_BYTES;
    size_t room = LESSER(2 * source.length + spare, MOST_EMBEDDED_BYTES);
    struct part *part = memory_new(size + room);
    atomic_init(&part->references, 1);
    part->kind = kind;
    part->size = size + room;
    arena_init(&part->arena, (char *)part + size, room);
    part->name = arena_copy(&part->arena, name);
    part->source = arena_copy(&part->arena, source);
    return part;
}

void part_need(struct part *part, const struct part *needed)
{
    struct need *need = ARENA_NEW(&part->arena, struct need, 1);
    *need = (struct need){part->needs, needed};
    part->needs = need;
    part_retain(needed);
}

const struct part *part_needed(const struct part *part, enum part_kind kind, struct slice name)
{
    for (const struct need *need = part->needs; need; need = need->next)
        if (need->part->kind == kind && slice_equals(need->part->name, name))
            return need->part;
    return NULL;
}

bool part_equals(const struct part *part, const struct part *other)
{
    const struct need *ours = part->needs;
    const struct need *theirs = other->needs;
    while (ours && theirs && ours->part == theirs->part) {
        ours = ours->next;
        theirs = theirs->next;
    }
    return !ours && !theirs && slice_equals(part->source, other->source);
}

void part_retain(const struct part *part)
{
    ((struct part *)part)->references++;
}

/* Recurses no deeper than from a function or a tenant to its connection, to `defaults`, to a file. */
void part_free(const struct part *part)
{
    struct part *owned = (struct part *)part;
    if (!owned || --owned->references)
        return;
    for (const struct need *need = owned->needs; need; need = need->next)
        part_free(need->part);
    arena_release_secret(&owned->arena);
    explicit_bzero(owned, owned->size);
    free(owned);
}
