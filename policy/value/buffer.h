/* Growable bytes. A zeroed buffer is empty; once it holds any, a NUL follows them. */
#pragma once

#include <stdarg.h>

#include "policy/value/slice.h"

struct buffer {
    char *data;
    size_t length;
    size_t capacity;
};

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->length};
}

/* Makes room for `count` more bytes and returns where they go; buffer_commit() then takes them in. */
char *buffer_reserve(struct buffer *buffer, size_t count);
void buffer_commit(struct buffer *buffer, size_t count);

void buffer_append(struct buffer *buffer, struct slice bytes);
PRINTF_LIKE(2, 3) void buffer_format(struct buffer *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void buffer_format_list(struct buffer *buffer, const char *format, va_list arguments);
/* In decimal, or in hexadecimal, at a fraction of the cost of buffer_format(). */
void buffer_append_number(struct buffer *buffer, uint64_t number, unsigned base);
/* Appends `text` with all but RFC 3986's unreserved characters percent-encoded. */
void buffer_append_escaped(struct buffer *buffer, struct slice text);
void buffer_append_base64(struct buffer *buffer, struct slice bytes);

/* For a buffer that is a list of structs of one type. */
#define BUFFER_PUSH(buffer, item) buffer_append((buffer), (struct slice){(const char *)&(item), sizeof(item)})
#define BUFFER_FOREACH(each, buffer, type)                                              \
    for (type *each = (type *)(void *)(buffer)->data; /* NOLINT(*-macro-parentheses) */ \
         (each) && (const char *)(each) < (buffer)->data + (buffer)->length; (each)++)

/* Keeps the first `length` bytes, and the memory. */
void buffer_truncate(struct buffer *buffer, size_t length);
/* Removes the first `count` bytes by moving the rest. */
void buffer_drop(struct buffer *buffer, size_t count);

/* Both leave the buffer empty and usable. */
void buffer_release(struct buffer *buffer);
void buffer_release_secret(struct buffer *buffer);
