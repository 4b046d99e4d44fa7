#include "policy/routing/query.h"

#include <curl/curl.h>

#include "policy/value/memory.h"

struct slice target_path(struct slice target)
{
    return slice_take(target, slice_find(target, '?'));
}

struct slice target_query(struct slice target)
{
    size_t mark = slice_find(target, '?');
    return mark < target.length ? slice_skip(target, mark + 1) : (struct slice){0};
}

bool query_next(struct slice *rest, struct parameter *parameter)
{
    if (!rest->data)
        return false;
    size_t length = rest->length;
    parameter->text = slice_cut(rest, '&');
    if (parameter->text.length == length)
        *rest = (struct slice){0};
    parameter->value = parameter->text;
    parameter->name = slice_cut(&parameter->value, '=');
    return true;
}

struct slice percent_decode(struct slice text, struct arena *arena)
{
    if (slice_find(text, '%') == text.length)
        return text;
    int length = 0;
    char *bytes = memory_checked(curl_easy_unescape(NULL, text.data, (int)text.length, &length));
    struct slice decoded = arena_copy(arena, (struct slice){bytes, (size_t)length});
    curl_free(bytes);
    return decoded;
}

struct slice query_decode(struct slice text, struct arena *arena)
{
    if (slice_find(text, '+') == text.length)
        return percent_decode(text, arena);
    char *spaced = (char *)arena_copy(arena, text).data;
    for (size_t i = 0; i < text.length; i++)
        if (spaced[i] == '+')
            spaced[i] = ' ';
    return percent_decode((struct slice){spaced, text.length}, arena);
}

size_t query_get(struct slice query, struct slice name, struct slice *value, struct arena *arena)
{
    size_t count = 0;
    for (struct parameter parameter; query_next(&query, &parameter);)
        if (slice_equals(query_decode(parameter.name, arena), name) && count++ == 0)
            *value = query_decode(parameter.value, arena);
    return count;
}

void query_append(struct buffer *out, const struct header *parameter)
{
    buffer_append_escaped(out, parameter->name);
    buffer_append(out, SLICE("="));
    buffer_append_escaped(out, parameter->value);
}

const struct header *parameters_find(const struct headers *parameters, struct slice name)
{
    HEADERS_FOREACH (parameter, parameters)
        if (slice_equals(parameter->name, name))
            return parameter;
    return NULL;
}

bool parameter_echoes(const struct parameter *parameter, const struct headers *parameters,
                      struct arena *arena)
{
    const struct header *own = parameters_find(parameters, query_decode(parameter->name, arena));
    /* An API may leave the "+" of base64 as it is. */
    return own && (slice_equals(own->value, query_decode(parameter->value, arena)) ||
                   slice_equals(own->value, parameter->value));
}

static bool is_named(const struct parameter *parameter, const struct headers *parameters, struct arena *arena)
{
    return parameters_find(parameters, query_decode(parameter->name, arena));
}

typedef bool match_fn(const struct parameter *parameter, const struct headers *parameters,
                      struct arena *arena);

static struct slice replace(struct slice target, match_fn *is_among, const struct headers *removed,
                            const struct headers *added, struct arena *arena)
{
    if (removed->count == 0)
        return target;
    SCOPED(buffer_release) struct buffer out = {0};
    buffer_append(&out, target_path(target));
    size_t count = 0;
    struct slice rest = target_query(target);
    if (rest.length == 0 && added->count)
        rest.data = NULL; /* a bare "?" needs no ampersand after it */
    for (struct parameter parameter; query_next(&rest, &parameter);) {
        if (is_among(&parameter, removed, arena))
            continue;
        buffer_append(&out, count++ ? SLICE("&") : SLICE("?"));
        buffer_append(&out, parameter.text);
    }
    HEADERS_FOREACH (parameter, added) {
        buffer_append(&out, count++ ? SLICE("&") : SLICE("?"));
        query_append(&out, parameter);
    }
    return arena_copy(arena, buffer_slice(&out));
}

struct slice target_without(struct slice target, const struct headers *parameters, struct arena *arena)
{
    return replace(target, is_named, parameters, &(struct headers){0}, arena);
}

struct slice target_with(struct slice target, const struct headers *parameters, struct arena *arena)
{
    return replace(target, is_named, parameters, parameters, arena);
}

struct slice target_without_echoes(struct slice target, const struct headers *parameters, struct arena *arena)
{
    return replace(target, parameter_echoes, parameters, &(struct headers){0}, arena);
}
