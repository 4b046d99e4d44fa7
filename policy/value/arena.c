#include "policy/value/arena.h"

#include <stdlib.h>

#include "policy/value/memory.h"

enum {
    ALIGNMENT = sizeof(int64_t),
    USUAL_TEXT_BYTES = 255
};

/* A piece in a block of its own is one whose end AddressSanitizer can guard. */
#ifdef __SANITIZE_ADDRESS__
#define FIRST_BLOCK_BYTES 0
#define LARGEST_BLOCK_BYTES 1
#else
#define FIRST_BLOCK_BYTES (KIB - sizeof(struct arena_block))
#define LARGEST_BLOCK_BYTES (64 * KIB)
#endif

struct arena_block {
    struct arena_block *older;
    size_t size;
    char bytes[];
};

void arena_init(struct arena *arena, void *storage, size_t size)
{
    *arena = (struct arena){.next = storage, .left = size};
}

static void add_block(struct arena *arena, size_t needed)
{
    size_t size = arena->blocks ? LESSER(2 * arena->blocks->size, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;
    size = GREATER(size, needed);
    struct arena_block *block = memory_take(sizeof *block + size);
    block->older = arena->blocks;
    block->size = size;
    *arena = (struct arena){.next = block->bytes, .left = size, .blocks = block};
}

static char *take(struct arena *arena, size_t size, size_t alignment)
{
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    if (!arena->next || padding + size > arena->left) {
        add_block(arena, size);
        padding = 0;
    }
    char *piece = arena->next + padding;
    arena->next = piece + size;
    arena->left -= padding + size;
    return piece;
}

void *arena_take(struct arena *arena, size_t size)
{
    return take(arena, size, ALIGNMENT);
}

void *arena_new(struct arena *arena, size_t size)
{
    return memset(arena_take(arena, size), 0, size);
}

struct slice arena_lower(struct arena *arena, struct slice text)
{
    char *lower = arena_take(arena, text.length + 1);
    for (size_t i = 0; i < text.length; i++)
        lower[i] = ascii_lower(text.data[i]);
    lower[text.length] = '\0';
    return (struct slice){lower, text.length};
}

struct slice arena_join(struct arena *arena, const struct slice *parts, size_t count)
{
    size_t length = 0;
    for (size_t i = 0; i < count; i++)
        length += parts[i].length;
    char *text = take(arena, length + 1, 1);
    char *end = text;
    for (size_t i = 0; i < count; i++)
        if (parts[i].length)
            end = mempcpy(end, parts[i].data, parts[i].length);
    *end = '\0';
    return (struct slice){text, length};
}

struct slice arena_copy(struct arena *arena, struct slice text)
{
    return arena_join(arena, &text, 1);
}

struct slice arena_number(struct arena *arena, uint64_t number)
{
    SCOPED(buffer_release) struct buffer digits = {0};
    buffer_append_number(&digits, number, 10);
    return arena_copy(arena, buffer_slice(&digits));
}

struct slice arena_format_list(struct arena *arena, const char *format, va_list arguments)
{
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_reserve(&text, USUAL_TEXT_BYTES); /* or most would be formatted twice */
    buffer_format_list(&text, format, arguments);
    return arena_copy(arena, buffer_slice(&text));
}

struct slice arena_format(struct arena *arena, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct slice text = arena_format_list(arena, format, arguments);
    va_end(arguments);
    return text;
}

void arena_release(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks; block;) {
        struct arena_block *older = block->older;
        free(block);
        block = older;
    }
    *arena = (struct arena){0};
}

void arena_release_secret(struct arena *arena)
{
    for (struct arena_block *block = arena->blocks; block; block = block->older)
        explicit_bzero(block->bytes, block->size);
    arena_release(arena);
}
