/* A line of `treat` rules, then an answer's headers, an empty line and its body. */
#include "policy/delivery/treat.h"

#include "integration/fuzz/input.h"
#include "policy/settings/load.h"

#define NOW ((wall_ms)1800000000000)
#define MOST_BYTES (64 * KIB)

static const char *no_variable(const char *name)
{
    (void)name;
    return NULL;
}

static const char *no_file(struct surroundings *surroundings, const char *path, struct buffer *bytes)
{
    (void)surroundings;
    (void)path;
    (void)bytes;
    return "is missing";
}

/* The same rules, which scan every body. */
static struct treat_rules without_clues(struct treat_rules rules, struct arena *arena)
{
    struct treat_rule *items = ARENA_NEW(arena, struct treat_rule, rules.count);
    for (size_t i = 0; i < rules.count; i++) {
        items[i] = rules.items[i];
        items[i].clue = (struct clue){0};
    }
    rules.items = items;
    return rules;
}

static void check_answer(const struct treat_rules *rules, int status, const struct headers *headers,
                         struct slice body, struct arena *arena)
{
    struct treatment found = treat_match(rules, status, headers, body, MOST_BYTES, NOW);
    struct treat_rules slow = without_clues(*rules, arena);
    struct treatment expected = treat_match(&slow, status, headers, body, MOST_BYTES, NOW);
    assert(found.rule ? expected.rule == slow.items + (found.rule - rules->items) : !expected.rule);
    assert(found.wait_ms == expected.wait_ms && found.wait_ms >= 0 && found.wait_ms < INT64_MAX / 4);
    if (!treat_needs_body(rules, status, headers))
        assert(found.rule == treat_match(rules, status, headers, (struct slice){0}, MOST_BYTES, NOW).rule);
}

void fuzz(struct slice input, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer errors = {0};
    struct slice text =
        ARENA_JOIN(arena, SLICE("{\"connections\":{\"a\":{\"baseUrl\":\"http://a\",\"treat\":"),
                   input_line(&input, arena), SLICE("}}}"));
    struct surroundings nothing = {no_variable, no_file};
    struct settings *settings = settings_load(
        &(struct settings_input){.file = "p.json", .text = text, .surroundings = &nothing}, &errors);
    struct headers headers = input_sound_headers(&input, arena);
    if (settings && settings->connections[0]->policy->treat.count) {
        check_answer(&settings->connections[0]->policy->treat, 200, &headers, arena_copy(arena, input),
                     arena);
        check_answer(&settings->connections[0]->policy->treat, 429, &headers, arena_copy(arena, input),
                     arena);
    }
    settings_free(settings);

    treat_narrow_encodings(&headers);
    struct slice codings = headers_get(&headers, SLICE("Accept-Encoding"));
    assert(!codings.length || slice_equals(codings, SLICE("gzip")) ||
           slice_equals(codings, SLICE("identity")));
}
