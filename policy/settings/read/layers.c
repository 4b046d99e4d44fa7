/* Policy: each setting is taken from the function, else the connection, else `defaults`, else the profile. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/draft.h"
#include "policy/settings/table/rules.h"

struct policy_part {
    struct part part;
    struct policy values;
};

/* The policy settings that one object writes, to be laid over those of others. */
struct layer {
    const cJSON *json; /* NULL writes nothing */
    const struct policy *values;
};

struct connection_object {
    struct map_entry by_name;
    const cJSON *json;
};

static struct layer read_layer(struct reader *reader, const struct node *node, struct policy *values)
{
    section_read_written(reader, node, &policy_section, values);
    return (struct layer){node->json, values};
}

static struct layer defaults_layer(struct reader *reader)
{
    if (!reader->defaults)
        return (struct layer){0};
    draft_need(reader, &reader->defaults->part);
    return (struct layer){node_member(reader->top, "defaults").json, &reader->defaults->values};
}

static struct layer connection_layer(const struct reader *reader,
                                     const struct connection_settings *connection)
{
    const struct connection_object *object =
        MAP_FIND(&reader->connections, connection->name, struct connection_object, by_name);
    return (struct layer){object ? object->json : NULL, connection->written};
}

static void lay_over(struct policy *policy, const struct layer *layers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        section_merge(&policy_section, layers[i].json, layers[i].values, policy);
}

/* The layers come from the weakest up. They are laid twice, since the profile beneath them is theirs to name.
 */
static struct policy merge(struct reader *reader, const struct layer *layers, size_t count)
{
    struct policy policy = {.profile = PROFILE_CALL};
    lay_over(&policy, layers, count);
    const struct policy_part *profile = reader->profiles[policy.profile];
    draft_need(reader, &profile->part);
    policy = profile->values;
    lay_over(&policy, layers, count);
    return policy;
}

void layers_read_profiles(struct reader *reader)
{
    for (int profile = 0; profile < (int)COUNT_OF(reader->profiles); profile++) {
        struct slice name = arena_format(&reader->scratch, "profile %d", profile);
        struct draft draft = draft_begin(reader, PART_POLICY, name, SLICE(""), sizeof(struct policy_part));
        section_read_defaults(reader, &policy_section, profile, &((struct policy_part *)draft.part)->values);
        reader->profiles[profile] = draft_end(reader, draft);
    }
}

struct policy layers_for_connection(struct reader *reader, const struct node *node, struct policy *written)
{
    if (!map_find(&reader->connections, slice_of(node->key))) {
        struct connection_object *object = ARENA_NEW(&reader->scratch, struct connection_object, 1);
        object->json = node->json;
        map_add(&reader->connections, &object->by_name, slice_of(node->key));
    }
    struct layer own = read_layer(reader, node, written);
    const struct layer layers[] = {defaults_layer(reader), own};
    return merge(reader, layers, COUNT_OF(layers));
}

struct policy layers_for_function(struct reader *reader, const struct node *node,
                                  const struct connection_settings *connection)
{
    struct policy written = {0};
    struct layer own = read_layer(reader, node, &written);
    if (!connection)
        return written;
    const struct layer layers[] = {defaults_layer(reader), connection_layer(reader, connection), own};
    return merge(reader, layers, COUNT_OF(layers));
}

static bool read_defaults(struct reader *reader, const struct node *node, const struct setting *setting,
                          void *field)
{
    (void)field;
    if (!cJSON_IsObject(node->json))
        return setting_refuse(reader, node, setting);
    size_t before = reader->error_count;
    section_refuse_unknown(reader, node, setting->section);
    struct draft draft = draft_begin_at(reader, PART_POLICY, node, sizeof(struct policy_part));
    read_layer(reader, node, &((struct policy_part *)draft.part)->values);
    reader->defaults = draft_end(reader, draft);
    return reader->error_count == before;
}

const struct kind kind_defaults = {.read = read_defaults, .allowed = "an object of policy settings"};
