#include "proxy/runs/packing.h"

#define BASE_MARK "\r" /* which no field can hold */

struct slice pack_headers(const struct headers *headers, struct arena *arena)
{
    size_t length = 0;
    HEADERS_FOREACH (header, headers)
        length += header->name.length + header->value.length + 2;
    char *start = arena_new(arena, length + 1);
    char *end = start;
    HEADERS_FOREACH (header, headers) {
        end = mempcpy(end, header->name.data, header->name.length);
        *end++ = ':';
        end = mempcpy(end, header->value.length ? header->value.data : "", header->value.length);
        *end++ = '\n';
    }
    return (struct slice){start, length};
}

struct headers unpack_headers(struct slice packed, struct arena *arena)
{
    struct headers headers = {0};
    while (packed.length) {
        struct slice value = slice_cut(&packed, '\n');
        struct slice name = slice_cut(&value, ':');
        headers_add_copy(&headers, arena, name, value);
    }
    return headers;
}

struct slice pack_answer_headers(const struct call_result *result, const struct route *route,
                                 struct arena *arena)
{
    struct headers headers = {0};
    /* These two answers have no body, and tell the length of one. */
    bool describes = result->answer->status == 304 || slice_equals(route->method, SLICE("HEAD"));
    HEADERS_FOREACH (header, &result->answer->headers)
        if (describes || !slice_equals_caseless(header->name, SLICE("Content-Length")))
            headers_add(&headers, arena, header->name, header->value);
    if (result->truncated)
        headers_add(&headers, arena, SLICE("Postern-Truncated"), SLICE("true"));
    struct route marked = *route;
    marked.caller_base = SLICE(BASE_MARK);
    route_rewrite_links(&marked, result->api_target, (struct slice){0}, &headers, arena);
    return pack_headers(&headers, arena);
}

struct headers unpack_answer_headers(struct slice packed, struct slice base, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer text = {0};
    buffer_append(&text, slice_cut(&packed, BASE_MARK[0]));
    while (packed.length) {
        buffer_append(&text, base);
        buffer_append(&text, slice_cut(&packed, BASE_MARK[0]));
    }
    return unpack_headers(buffer_slice(&text), arena);
}
