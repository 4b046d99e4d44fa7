#include "policy/aws/canonical.h"

#include <stdlib.h>

#include "policy/routing/path.h"
#include "policy/routing/query.h"

/* A parameter or a header. */
struct pair {
    struct slice name;
    struct slice value;
    size_t place;
};

static int compare_bytes(struct slice a, struct slice b)
{
    size_t common = LESSER(a.length, b.length);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

/* Every service but S3 tidies the path, and encodes it a second time. Routing lets no ".." through. */
static void append_tidy_path(struct buffer *out, struct slice path)
{
    size_t start = out->length;
    for (struct slice rest = path, segment; path_next(&rest, &segment);) {
        if (segment.length == 0 || slice_equals(segment, SLICE(".")))
            continue;
        buffer_append(out, SLICE("/"));
        buffer_append_escaped(out, segment);
    }
    if (out->length == start || path_without_final_slash(path).length < path.length)
        buffer_append(out, SLICE("/"));
}

static int compare_parameters(const void *left, const void *right)
{
    const struct pair *a = left;
    const struct pair *b = right;
    int order = compare_bytes(a->name, b->name);
    return order ? order : compare_bytes(a->value, b->value);
}

static void append_query(struct buffer *out, struct slice query, struct arena *arena)
{
    size_t count = 0;
    struct parameter parameter;
    for (struct slice rest = query; query_next(&rest, &parameter);)
        count++;
    if (count == 0)
        return;
    struct pair *pairs = ARENA_NEW(arena, struct pair, count);
    for (size_t i = 0; query_next(&query, &parameter); i++)
        pairs[i] = (struct pair){parameter.name, parameter.value};
    qsort(pairs, count, sizeof *pairs, compare_parameters);
    for (size_t i = 0; i < count; i++) {
        buffer_append(out, i ? SLICE("&") : SLICE(""));
        buffer_append(out, pairs[i].name);
        buffer_append(out, SLICE("="));
        buffer_append(out, pairs[i].value);
    }
}

/* Those that a proxy on the way may change, which AWS's SDKs leave out too. `name` is in lower case. */
static bool is_left_unsigned(struct slice name)
{
    static const struct slice names[] = {
        SLICE_INIT("cache-control"), SLICE_INIT("from"),       SLICE_INIT("max-forwards"),
        SLICE_INIT("pragma"),        SLICE_INIT("user-agent"), SLICE_INIT("x-amzn-trace-id"),
        SLICE_INIT("referer"),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (slice_equals(name, names[i]))
            return true;
    return slice_starts_with(name, SLICE("proxy-")) || slice_starts_with(name, SLICE("sec-"));
}

static int compare_headers(const void *left, const void *right)
{
    const struct pair *a = left;
    const struct pair *b = right;
    int order = compare_bytes(a->name, b->name);
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* Sorted. Returns their count. */
static size_t list_headers(const struct aws_request *request, struct pair *pairs, struct arena *arena)
{
    size_t count = 0;
    pairs[count++] = (struct pair){SLICE("host"), request->authority};
    HEADERS_FOREACH (header, request->headers) {
        pairs[count] = (struct pair){arena_lower(arena, header->name), header->value, count};
        count += !is_left_unsigned(pairs[count].name);
    }
    qsort(pairs, count, sizeof *pairs, compare_headers);
    return count;
}

/* With one space for each run of blanks. */
static void append_value(struct buffer *out, struct slice value)
{
    value = slice_trim(value);
    char *into = buffer_reserve(out, value.length);
    size_t length = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (value.data[i] != ' ' && value.data[i] != '\t')
            into[length++] = value.data[i];
        else if (length && into[length - 1] != ' ')
            into[length++] = ' ';
    }
    buffer_commit(out, length);
}

static bool repeats_name(const struct pair *pairs, size_t i)
{
    return i && slice_equals(pairs[i].name, pairs[i - 1].name);
}

/* Each name begins a line. */
static void append_headers(struct buffer *out, const struct pair *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (repeats_name(pairs, i)) {
            buffer_append(out, SLICE(","));
        } else {
            buffer_append(out, SLICE("\n"));
            buffer_append(out, pairs[i].name);
            buffer_append(out, SLICE(":"));
        }
        append_value(out, pairs[i].value);
    }
}

static struct slice append_names(struct buffer *out, const struct pair *pairs, size_t count,
                                 struct arena *arena)
{
    size_t start = out->length;
    for (size_t i = 0; i < count; i++) {
        if (repeats_name(pairs, i))
            continue;
        buffer_append(out, i ? SLICE(";") : SLICE(""));
        buffer_append(out, pairs[i].name);
    }
    return arena_copy(arena, slice_skip(buffer_slice(out), start));
}

struct slice aws_canonical_request(const struct aws_request *request, struct buffer *out, struct arena *arena)
{
    buffer_append(out, request->method);
    buffer_append(out, SLICE("\n"));
    if (request->is_s3)
        buffer_append(out, target_path(request->target));
    else
        append_tidy_path(out, target_path(request->target));
    buffer_append(out, SLICE("\n"));
    append_query(out, target_query(request->target), arena);

    struct pair *headers = arena_take(arena, (request->headers->count + 1) * sizeof *headers);
    size_t count = list_headers(request, headers, arena);
    append_headers(out, headers, count);
    buffer_append(out, SLICE("\n\n"));
    struct slice names = append_names(out, headers, count, arena);
    buffer_append(out, SLICE("\n"));
    buffer_append(out, request->payload_hash);
    return names;
}
