#include "policy/value/headers.h"

/* The first letter alone turns nearly every other name away. */
static inline bool is_spelt(struct slice name, struct slice lower)
{
    return (name.data[0] | 0x20) == lower.data[0] && slice_equals_caseless(name, lower);
}

enum header_kind header_kind_of(struct slice name)
{
#define AS_TEST(kind, text)                                             \
    if (name.length == sizeof(text) - 1 && is_spelt(name, SLICE(text))) \
        return HEADER_##kind;
    HEADER_KINDS(AS_TEST)
#undef AS_TEST
    return slice_starts_with_caseless(name, SLICE("postern-")) ? HEADER_POSTERN : HEADER_OTHER;
}

void headers_reserve(struct headers *headers, struct arena *arena, size_t count)
{
    if (headers->items && headers->count + count <= headers->capacity)
        return;
    headers->capacity = GREATER(headers->count + count, GREATER(2 * headers->capacity, 8));
    struct header *items = arena_take(arena, headers->capacity * sizeof *items);
    if (headers->items)
        memcpy(items, headers->items, headers->count * sizeof *items);
    headers->items = items;
}

void headers_append(struct headers *headers, struct arena *arena, struct header header)
{
    if (headers->count >= headers->capacity)
        headers_reserve(headers, arena, 1);
    headers->items[headers->count++] = header;
}

void headers_add(struct headers *headers, struct arena *arena, struct slice name, struct slice value)
{
    headers_append(headers, arena, (struct header){name, value, header_kind_of(name)});
}

void headers_set(struct headers *headers, struct arena *arena, struct slice name, struct slice value)
{
    headers_remove(headers, name);
    headers_add(headers, arena, name, value);
}

void headers_add_copy(struct headers *headers, struct arena *arena, struct slice name, struct slice value)
{
    headers_add(headers, arena, arena_copy(arena, name), arena_copy(arena, value));
}

const struct header *headers_find(const struct headers *headers, struct slice name)
{
    HEADERS_FOREACH (header, headers)
        if (slice_equals_caseless(header->name, name))
            return header;
    return NULL;
}

const struct header *headers_find_kind(const struct headers *headers, enum header_kind kind)
{
    HEADERS_FOREACH (header, headers)
        if (header->kind == kind)
            return header;
    return NULL;
}

struct slice headers_get(const struct headers *headers, struct slice name)
{
    const struct header *header = headers_find(headers, name);
    return header ? header->value : (struct slice){0};
}

void headers_remove(struct headers *headers, struct slice name)
{
    size_t kept = 0;
    HEADERS_FOREACH (header, headers)
        if (!slice_equals_caseless(header->name, name))
            headers->items[kept++] = *header;
    headers->count = kept;
}

size_t header_token_length(struct slice text)
{
    static const bool allowed[256] = {
        ['0' ... '9'] = true, ['A' ... 'Z'] = true, ['^' ... 'z'] = true, ['#' ... '\''] = true,
        ['!'] = true,         ['*'] = true,         ['+'] = true,         ['-'] = true,
        ['.'] = true,         ['|'] = true,         ['~'] = true,
    };
    size_t length = 0;
    while (length < text.length && allowed[(unsigned char)text.data[length]])
        length++;
    return length;
}

/* Whether any of the eight bytes at `text` is below a space, or is DEL. */
static bool word_has_control(const char *text)
{
    const uint64_t each = UINT64_MAX / 0xff;
    uint64_t word;
    memcpy(&word, text, sizeof word);
    uint64_t dels = word ^ (each * 0x7f);
    return (((word - each * ' ') & ~word) | ((dels - each) & ~dels)) & (each * 0x80);
}

size_t header_value_length(struct slice text)
{
    size_t length = 0;
    while (length + sizeof(uint64_t) <= text.length && !word_has_control(text.data + length))
        length += sizeof(uint64_t);
    for (; length < text.length; length++) {
        unsigned char byte = (unsigned char)text.data[length];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            break;
    }
    return length;
}

bool header_is_token(struct slice text)
{
    return text.length > 0 && header_token_length(text) == text.length;
}

bool header_is_value(struct slice text)
{
    return header_value_length(text) == text.length;
}

bool header_lists(struct slice list, struct slice token)
{
    while (list.length)
        if (slice_equals_caseless(slice_trim(slice_cut(&list, ',')), token))
            return true;
    return false;
}
