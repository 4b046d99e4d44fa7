/* Environments, connections and functions: the things that have names, and references to them. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/document.h"
#include "policy/settings/read/draft.h"
#include "policy/settings/read/text.h"
#include "policy/settings/suggest.h"
#include "policy/settings/table/rules.h"

#include <stdlib.h>

enum {
    /* Each suggestion looks at every name, so a file with nothing but wrong ones gets only so many. */
    MOST_ERRORS_WITH_SUGGESTIONS = 100
};

/* How to make an environment, a connection or a function. */
struct sort {
    enum part_kind kind;
    size_t size;
    size_t name_offset;
};

#define SORT(kind, type) ((struct sort){(kind), sizeof(type), offsetof(type, name)})

/* Before it is read, since the rules look even at a connection that is no object. */
static void link_policies(struct whole_connection *whole)
{
    whole->settings.policy = &whole->policy;
    whole->settings.written = &whole->written;
}

static const void *read_member(struct reader *reader, const struct node *member,
                               const struct setting *setting, struct sort sort)
{
    struct draft draft = draft_begin_at(reader, sort.kind, member, sort.size);
    *(struct slice *)(void *)((char *)draft.part + sort.name_offset) = draft.part->name;
    if (sort.kind == PART_CONNECTION)
        link_policies((struct whole_connection *)draft.part);
    if (!text_is_name(draft.part->name))
        reader_fail(reader, member, "a name must be " NAME_RULE);
    section_read(reader, member, setting->section, draft.part);
    return draft_end(reader, draft);
}

/* Returns an array of `count` pointers to what it read, sorted by name. */
static const void *read_named(struct reader *reader, const struct node *node, const struct setting *setting,
                              struct sort sort, size_t *count)
{
    if (!cJSON_IsObject(node->json)) {
        setting_refuse(reader, node, setting);
        return NULL;
    }
    const cJSON **members = document_sorted_members(node->json, strcmp, count);
    const void **items = ARENA_NEW(reader->arena, const void *, *count);
    for (size_t i = 0; i < *count; i++) {
        struct node member = node_child(node, members[i], i);
        items[i] = read_member(reader, &member, setting, sort);
    }
    free(members);
    return items;
}

static bool read_environments(struct reader *reader, const struct node *node, const struct setting *setting,
                              void *field)
{
    (void)field;
    size_t before = reader->error_count;
    reader->settings->environments =
        read_named(reader, node, setting, SORT(PART_ENVIRONMENT, struct environment_settings),
                   &reader->settings->environment_count);
    return reader->error_count == before;
}

static bool read_connections(struct reader *reader, const struct node *node, const struct setting *setting,
                             void *field)
{
    (void)field;
    size_t before = reader->error_count;
    reader->settings->connections = read_named(reader, node, setting,
                                               (struct sort){PART_CONNECTION, sizeof(struct whole_connection),
                                                             offsetof(struct connection_settings, name)},
                                               &reader->settings->connection_count);
    return reader->error_count == before;
}

static bool read_functions(struct reader *reader, const struct node *node, const struct setting *setting,
                           void *field)
{
    (void)field;
    size_t before = reader->error_count;
    reader->settings->functions =
        read_named(reader, node, setting, SORT(PART_FUNCTION, struct function_settings),
                   &reader->settings->function_count);
    return reader->error_count == before;
}

const struct kind kind_environments = {.read = read_environments,
                                       .allowed = "an object of environments by name"};
const struct kind kind_connections = {.read = read_connections,
                                      .allowed = "an object of connections by name"};
const struct kind kind_functions = {.read = read_functions, .allowed = "an object of functions by name"};

bool setting_is_map(const struct setting *setting)
{
    return setting->kind == &kind_environments || setting->kind == &kind_connections ||
           setting->kind == &kind_functions;
}

bool refuse_name(struct reader *reader, const struct node *node, struct slice name, const char *map_key)
{
    struct node map = node_member(reader->top, map_key);
    if (!cJSON_IsObject(map.json) && map.json)
        return false; /* that is the error, and it is listed */
    struct suggestion suggestion = {.typed = name.data};
    if (map.json && reader->error_count < MOST_ERRORS_WITH_SUGGESTIONS) {
        NODE_FOREACH (member, &map)
            if (text_is_name(slice_of(member.key)))
                suggestion_consider(&suggestion, member.key);
    }
    if (suggestion.best)
        return reader_fail(reader, node, "must be a name under \"%s\"; did you mean \"%s\"?", map_key,
                           suggestion.best);
    return reader_fail(reader, node, "must be a name under \"%s\"", map_key);
}

static bool parse_environment_name(struct reader *reader, const struct node *node,
                                   const struct setting *setting, struct credential text, void *field)
{
    (void)setting;
    const struct environment_settings **found = field;
    *found = settings_environment(reader->settings, text.value.revealed);
    if (!*found)
        return refuse_name(reader, node, text.value.revealed, "environments");
    draft_need(reader, &(*found)->part);
    return true;
}

static bool parse_connection_name(struct reader *reader, const struct node *node,
                                  const struct setting *setting, struct credential text, void *field)
{
    (void)setting;
    const struct connection_settings **found = field;
    *found = settings_connection(reader->settings, text.value.revealed);
    if (!*found)
        return refuse_name(reader, node, text.value.revealed, "connections");
    draft_need(reader, &(*found)->part);
    return true;
}

const struct kind kind_environment_name = {
    .parse = parse_environment_name,
    .allowed = "an environment's name",
    .schema = "{'pattern':'" NAME_PATTERN "'}",
};

const struct kind kind_connection_name = {
    .parse = parse_connection_name,
    .allowed = "a connection's name",
    .schema = "{'pattern':'" NAME_PATTERN "'}",
};
