#include "policy/message/same_request.h"

#include <stdlib.h>

#include "policy/settings/secret_text.h"

static bool holds_any(struct slice name, const char *const *parts, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strstr(name.data, parts[i]))
            return true;
    return false;
}

static bool ends_with(struct slice name, struct slice end)
{
    return name.length >= end.length && slice_equals(slice_skip(name, name.length - end.length), end);
}

/* A proxy that has signed a user in says who that is in fields such as X-Forwarded-User. */
static bool says_whose_it_is(struct slice name)
{
    static const char *const parts[] = {"user", "email", "account", "tenant", "cert", "mandate", "candidate"};
    return name_marks_credential(name.data) || holds_any(name, parts, COUNT_OF(parts));
}

/* `name` is in lower case. */
static bool changes_between_tries(struct slice name)
{
    static const char *const names[] = {"accept-encoding", "prefer", "idempotency-key"};
    static const char *const parts[] = {"trace",       "span",     "b3",        "baggage",   "request-id",
                                        "correlation", "retry",    "attempt",   "timeout",   "telemetry",
                                        "datadog",     "newrelic", "forwarded", "stainless", "amz-sdk-"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name.data, names[i]) == 0)
            return true;
    if (ends_with(name, SLICE("user-agent"))) /* SDKs describe their host there, as Stripe's does */
        return true;
    return (ends_with(name, SLICE("date")) || holds_any(name, parts, COUNT_OF(parts))) &&
           !says_whose_it_is(name);
}

struct field {
    const struct header *header;
    struct slice name; /* in lower case */
};

struct fields {
    struct field *items;
    size_t count;
};

/* RFC 9110, 5.3: order counts only among fields of one name. */
static int compare_fields(const void *left, const void *right)
{
    const struct field *a = left;
    const struct field *b = right;
    int by_name = strcmp(a->name.data, b->name.data);
    return by_name ? by_name : (a->header > b->header) - (a->header < b->header);
}

/* Those that tell requests apart, sorted. The key's own field may be left out or renamed between tries. */
static struct fields telling_fields(const struct headers *headers, const struct route *route,
                                    struct arena *arena)
{
    struct fields fields = {ARENA_NEW(arena, struct field, headers->count + 1), 0};
    HEADERS_FOREACH (header, headers) {
        struct slice name = arena_lower(arena, header->name);
        if (!changes_between_tries(name) && !slice_equals_caseless(name, route->policy->idempotency_header))
            fields.items[fields.count++] = (struct field){header, name};
    }
    qsort(fields.items, fields.count, sizeof *fields.items, compare_fields);
    return fields;
}

struct slice request_difference(const struct headers *first, const struct headers *again,
                                const struct route *route, struct arena *arena)
{
    struct fields a = telling_fields(first, route, arena);
    struct fields b = telling_fields(again, route, arena);
    size_t common = LESSER(a.count, b.count);
    for (size_t i = 0; i < common; i++) {
        int order = strcmp(a.items[i].name.data, b.items[i].name.data);
        if (order || !slice_equals(a.items[i].header->value, b.items[i].header->value))
            return (order < 0 ? a : b).items[i].header->name;
    }
    return a.count == b.count ? (struct slice){0} : (a.count > common ? a : b).items[common].header->name;
}
