#include "policy/message/own_headers.h"

#include "policy/settings/suggest.h"

#define PREFIX "Postern-"

enum {
    QUOTED_BYTES = 100
};

/* NULL, or what the value must be. */
static const char *read_timeout(struct slice value, struct own_headers *own)
{
    if (own->timeout_ms || !slice_to_number(value, &own->timeout_ms) || own->timeout_ms < 1)
        return "a whole number of milliseconds, 1 or more, and be given once";
    own->timeout_ms = LESSER(own->timeout_ms, DAY_MS);
    return NULL;
}

static const char *read_order(struct slice value, struct own_headers *own)
{
    if (own->order.length || value.length == 0 || value.length > 256)
        return "a key of 1 to 256 bytes, and be given once";
    own->order = value;
    return NULL;
}

static const char *read_not_before(struct slice value, struct own_headers *own)
{
    return own->delay.given ? "given once" : delay_read(value, own->read_at, &own->delay);
}

/* Routing has judged the id by now. */
static const char *read_tenant(struct slice value, struct own_headers *own)
{
    bool is_repeated = own->tenant.data != NULL;
    own->tenant = value;
    return is_repeated ? "given once" : NULL;
}

/* Without PREFIX. */
static const struct own_header {
    const char *name;
    const char *(*read)(struct slice value, struct own_headers *own);
    bool is_of_responses; /* a service that passes on a response's headers sends it back, and means nothing */
    bool is_of_runs;
} known[] = {
    {"Token"}, /* see access.h */
    {"Timeout-Ms", read_timeout},
    {"Tenant", read_tenant},
    {"Order", read_order, .is_of_runs = true},
    {"Not-Before", read_not_before, .is_of_runs = true},
    {"Attempts", .is_of_responses = true},
    {"Connection", .is_of_responses = true},
    {"Fault", .is_of_responses = true},
    {"Id", .is_of_responses = true},
    {"Run-State", .is_of_responses = true},
    {"Treated-As", .is_of_responses = true},
    {"Truncated", .is_of_responses = true},
};

static const struct own_header *find(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (slice_equals_caseless(slice_skip(name, strlen(PREFIX)), slice_of(known[i].name)))
            return &known[i];
    return NULL;
}

static struct fault refuse_unknown(struct slice name, struct arena *arena)
{
    name = arena_copy(arena, slice_take(name, QUOTED_BYTES));
    struct suggestion suggestion = {.typed = name.data + strlen(PREFIX)};
    struct slice all = {0};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (known[i].is_of_responses)
            continue;
        suggestion_consider(&suggestion, known[i].name);
        all =
            ARENA_JOIN(arena, all, all.length ? SLICE(", " PREFIX) : SLICE(PREFIX), slice_of(known[i].name));
    }
    if (suggestion.best)
        return fault_make(arena, FAULT_BAD_REQUEST, "The header %s is unknown; did you mean " PREFIX "%s?",
                          name.data, suggestion.best);
    return fault_make(arena, FAULT_BAD_REQUEST, "The header %s is unknown. Postern takes: %s.", name.data,
                      all.data);
}

struct fault own_headers_read(const struct headers *headers, struct own_headers *own, struct arena *arena)
{
    HEADERS_FOREACH (header, headers) {
        if (header->kind != HEADER_POSTERN)
            continue;
        const struct own_header *row = find(header->name);
        if (!row)
            return refuse_unknown(header->name, arena);
        if (row->is_of_runs && !own->is_run)
            return fault_make(arena, FAULT_BAD_REQUEST,
                              PREFIX "%s is only for a call that is handed over as a run, with \"Prefer: "
                                     "respond-async\" or the setting \"async\".",
                              row->name);
        const char *allowed = row->read ? row->read(header->value, own) : NULL;
        if (allowed)
            return fault_make(arena, FAULT_BAD_REQUEST, PREFIX "%s must be %s.", row->name, allowed);
    }
    return (struct fault){0};
}

struct slice own_headers_tenant(const struct headers *headers)
{
    HEADERS_FOREACH (header, headers)
        if (header->kind == HEADER_POSTERN && slice_equals_caseless(header->name, SLICE(PREFIX "Tenant")))
            return header->value.length ? header->value : SLICE("");
    return (struct slice){0};
}
