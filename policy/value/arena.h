/* Memory that is handed out piece by piece and released all at once. A zeroed arena is ready to use. */
#pragma once

#include "policy/value/buffer.h"

struct arena {
    char *next;
    size_t left;
    struct arena_block *blocks;
};

/* Starts with `storage`, which the owner embeds so that a small arena never allocates. */
void arena_init(struct arena *arena, void *storage, size_t size);

/* Aligned for any of our types. Only the second is zeroed. */
MUST_USE __attribute__((returns_nonnull)) void *arena_take(struct arena *arena, size_t size);
MUST_USE __attribute__((returns_nonnull)) void *arena_new(struct arena *arena, size_t size);
#define ARENA_NEW(arena, type, count) ((type *)arena_new((arena), sizeof(type) * (count)))

/* Every slice made by an arena is followed by a NUL, so its `data` is also a C string. */
struct slice arena_copy(struct arena *arena, struct slice text);
/* With its ASCII letters in lower case. */
struct slice arena_lower(struct arena *arena, struct slice text);
struct slice arena_join(struct arena *arena, const struct slice *parts, size_t count);
#define ARENA_JOIN(arena, ...) \
    arena_join((arena), (const struct slice[]){__VA_ARGS__}, COUNT_OF(((const struct slice[]){__VA_ARGS__})))
struct slice arena_number(struct arena *arena, uint64_t number);
PRINTF_LIKE(2, 3) struct slice arena_format(struct arena *arena, const char *format, ...);
PRINTF_LIKE(2, 0) struct slice arena_format_list(struct arena *arena, const char *format, va_list arguments);

/* Both leave a zeroed arena. */
void arena_release(struct arena *arena);
void arena_release_secret(struct arena *arena);
