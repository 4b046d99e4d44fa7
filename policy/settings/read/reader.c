#include "policy/settings/read/reader.h"

#include <stdlib.h>

#include "policy/settings/read/document.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/read/text.h"

enum {
    LONGEST_KEY_SHOWN = 80
};

struct node node_member(const struct node *object, const char *key)
{
    const cJSON *json =
        cJSON_IsObject(object->json) ? cJSON_GetObjectItemCaseSensitive(object->json, key) : NULL;
    return (struct node){.parent = object, .json = json, .key = key};
}

bool node_has(const struct node *object, const char *key)
{
    return node_member(object, key).json != NULL;
}

struct node node_child(const struct node *whole, const cJSON *json, size_t index)
{
    return (struct node){.parent = whole, .json = json, .key = json ? json->string : NULL, .index = index};
}

enum flag node_flag(const struct node *node)
{
    for (; node; node = node->parent)
        if (node->json && node->json->valueint)
            return (enum flag)node->json->valueint;
    return FLAG_NONE;
}

/* Stops at ":" and "=", because a key such as "Authorization: Bearer ..." holds a secret. */
static void append_key(struct buffer *path, const char *key)
{
    struct slice shown = slice_take((struct slice){key, strcspn(key, ":=\t")}, LONGEST_KEY_SHOWN);
    shown.length = utf8_valid_length(shown);
    while (!header_is_value(shown))
        shown.length--;
    buffer_format(path, "%.*s%s", SLICE_ARGS(shown), key[shown.length] ? "..." : *key ? "" : "\"\"");
}

static void append_path(struct buffer *path, const struct node *node)
{
    if (!node->parent)
        return;
    append_path(path, node->parent);
    if (reference_is_tenants(node->parent))
        return; /* the tenant's list stands in its place */
    if (!node->key) {
        buffer_format(path, "[%zu]", node->index);
        return;
    }
    if (node->parent->parent)
        buffer_append(path, SLICE("."));
    append_key(path, node->key);
}

const char *reader_path(struct reader *reader, const struct node *node)
{
    switch (node_flag(node)) {
    case FLAG_LISTEN:
        return "--listen";
    case FLAG_ADMIN:
        return "--admin";
    case FLAG_STORE:
        return "--store";
    case FLAG_CONNECT:
        while (!node->json || !node->json->valueint)
            node = node->parent;
        return arena_format(&reader->scratch, "--connect %s", node->key).data;
    case FLAG_NONE:
        break;
    }
    SCOPED(buffer_release) struct buffer path = {0};
    append_path(&path, node);
    return arena_copy(&reader->scratch, buffer_slice(&path)).data;
}

/* Whoever supplies a tenant's values knows them by their names, and may never have seen the file. */
static const char *place_of_value(struct reader *reader, const struct node *node)
{
    const char *path = reader_path(reader, node);
    for (; node; node = node->parent)
        if (reference_is_tenants(node))
            return arena_format(&reader->scratch, "The value \"%s\" (%s)", node->json->child->valuestring,
                                path)
                .data;
    return path;
}

const char *reader_place(struct reader *reader, const struct node *node)
{
    if (reader->pattern)
        return place_of_value(reader, node);
    const char *file = node_flag(node) == FLAG_NONE ? reader->input->file : NULL;
    const char *path = reader_path(reader, node);
    return file ? arena_format(&reader->scratch, "%s%s%s", file, *path ? ": " : "", path).data : path;
}

PRINTF_LIKE(3, 0)
static void list_error(struct reader *reader, const char *place, const char *format, va_list arguments)
{
    buffer_format(reader->errors, "%s: ", place);
    buffer_format_list(reader->errors, format, arguments);
    buffer_append(reader->errors, SLICE("\n"));
    reader->error_count++;
}

bool reader_fail(struct reader *reader, const struct node *node, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    list_error(reader, reader_place(reader, node), format, arguments);
    va_end(arguments);
    return false;
}

bool reader_fail_at(struct reader *reader, const char *place, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    list_error(reader, place, format, arguments);
    va_end(arguments);
    return false;
}

void reader_refuse_duplicates(struct reader *reader, const struct node *object,
                              int (*compare)(const char *, const char *))
{
    size_t count = 0;
    const cJSON **members = document_sorted_members(object->json, compare, &count);
    for (size_t i = 1; i < count; i++) {
        struct node member = node_child(object, members[i], i);
        if (compare(members[i - 1]->string, member.key) == 0)
            reader_fail(reader, &member, "duplicate key; write it once");
    }
    free(members);
}
