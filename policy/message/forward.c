#include "policy/message/forward.h"

#include <stdlib.h>
#include <strings.h>

#include "policy/aws/request.h"
#include "policy/message/prefer.h"

#define IDEMPOTENCY_KEY SLICE("Idempotency-Key")

static int compare_names(const void *a, const void *b)
{
    struct slice first = ((const struct header *)a)->name;
    struct slice second = ((const struct header *)b)->name;
    if (first.length != second.length)
        return first.length < second.length ? -1 : 1;
    return strncasecmp(first.data, second.data, first.length);
}

/* The further names that the message's Connection fields make hop-by-hop, sorted. */
static struct headers listed_in_connection(const struct headers *headers, struct arena *arena)
{
    struct headers listed = {0};
    HEADERS_FOREACH (header, headers) {
        if (header->kind != HEADER_CONNECTION)
            continue;
        for (struct slice rest = header->value; rest.length;) {
            struct slice name = slice_trim(slice_cut(&rest, ','));
            if (name.length && !header_is_hop_by_hop(header_kind_of(name)))
                headers_add(&listed, arena, name, SLICE(""));
        }
    }
    if (listed.count)
        qsort(listed.items, listed.count, sizeof *listed.items, compare_names);
    return listed;
}

static bool is_listed(const struct headers *listed, const struct header *header)
{
    return listed->count && bsearch(header, listed->items, listed->count, sizeof *header, compare_names);
}

void forward_clean_answer(struct headers *headers, struct arena *arena)
{
    struct headers listed = listed_in_connection(headers, arena);
    size_t kept = 0;
    HEADERS_FOREACH (header, headers)
        if (!header_is_hop_by_hop(header->kind) && !is_listed(&listed, header))
            headers->items[kept++] = *header;
    headers->count = kept;
}

/* Postern reads pages itself, so a walk chooses their encoding. */
static bool is_walks_own(const struct route *route, struct slice name)
{
    return route->function && route->function->paginate.type != PAGING_NONE &&
           slice_equals_caseless(name, SLICE("Accept-Encoding"));
}

bool forward_replaces(const struct route *route, const struct header *header)
{
    if (is_walks_own(route, header->name))
        return false;
    if (slice_equals_caseless(header->name, route->connection->auth.header))
        return true;
    if (route->connection->auth.type == AUTH_AWS && aws_header_signs(header->name))
        return true;
    return headers_find(&route->connection->headers, header->name) ||
           (route->function && headers_find(&route->function->headers, header->name));
}

/* What a service's client adds to every request was not meant for whatever host a tenant chose. */
static bool is_withheld(const struct route *route, const struct header *header)
{
    if (forward_replaces(route, header))
        return true;
    return connection_goes_anywhere(route->connection) &&
           (slice_equals_caseless(header->name, SLICE("Authorization")) ||
            slice_equals_caseless(header->name, SLICE("Cookie")) ||
            slice_equals_caseless(header->name, SLICE("baggage")));
}

struct headers forward_headers(const struct headers *received, const struct route *route, bool run,
                               bool *has_own, struct arena *arena)
{
    struct headers listed = listed_in_connection(received, arena);
    struct headers forwarded = {0};
    /* Without `respond-async`, a `wait` is meant for the API. */
    bool prefers_run = run && prefer_find(received, SLICE("respond-async"), NULL);
    headers_reserve(&forwarded, arena, received->count);
    HEADERS_FOREACH (header, received) {
        struct slice value = header->value;
        *has_own |= header->kind == HEADER_POSTERN;
        if (header_is_posterns(header->kind) || is_listed(&listed, header) || is_withheld(route, header))
            continue;
        if (prefers_run && value.length && header->kind == HEADER_PREFER) {
            value =
                prefer_without(prefer_without(value, SLICE("respond-async"), arena), SLICE("wait"), arena);
            if (value.length == 0)
                continue;
        }
        headers_append(&forwarded, arena, (struct header){header->name, value, header->kind});
    }
    return forwarded;
}

struct slice forward_callers_key(const struct headers *received, const struct policy *policy)
{
    struct slice key = headers_get(received, policy->idempotency_header);
    return key.length ? key : headers_get(received, IDEMPOTENCY_KEY);
}

/* Adds those of `configured` whose names are not in `overriding`, which may be NULL. */
static void add_configured(struct headers *headers, const struct headers *configured,
                           const struct headers *overriding, const struct route *route, struct arena *arena)
{
    HEADERS_FOREACH (header, configured)
        if (!(overriding && headers_find(overriding, header->name)) && !is_walks_own(route, header->name))
            headers_append(headers, arena, *header);
}

/* The caller's own field keeps its place and spelling when it holds the key. */
static void set_key(struct headers *headers, struct slice name, struct slice key, struct arena *arena)
{
    const struct header *present = headers_find(headers, name);
    if (name.length == 0 || (present && slice_equals(present->value, key)))
        return;
    if (present)
        headers_remove(headers, name);
    headers_add(headers, arena, name, key);
}

struct headers forward_ask_headers(const struct headers *forwarded, const struct route *route,
                                   struct slice key, bool json_body, struct arena *arena)
{
    const struct headers *functions = route->function ? &route->function->headers : NULL;
    struct headers headers = {0};
    headers_reserve(&headers, arena, forwarded->count + route->connection->headers.count + 2);
    /* A run's fields were chosen under the configuration of the day it was accepted. */
    HEADERS_FOREACH (header, forwarded)
        if (!is_withheld(route, header) &&
            !(json_body && slice_starts_with_caseless(header->name, SLICE("Content-"))))
            headers_append(&headers, arena, *header);
    add_configured(&headers, &route->connection->headers, functions, route, arena);
    if (functions)
        add_configured(&headers, functions, NULL, route, arena);
    if (json_body && !headers_find(&headers, SLICE("Content-Type")))
        headers_add(&headers, arena, SLICE("Content-Type"), SLICE("application/json"));
    set_key(&headers, route->policy->idempotency_header, key, arena);
    return headers;
}
