/* Reads objects by the table. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/document.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/started.h"
#include "policy/settings/suggest.h"

#include <ctype.h>
#include <inttypes.h>

void setting_list_choices(const struct setting *setting, unsigned variants, struct buffer *out)
{
    unsigned left = variants & (VARIANT(setting->most + 1) - VARIANT(setting->least));
    for (int64_t value = setting->least; left; value++) {
        if (!(left & VARIANT(value)))
            continue;
        left &= ~VARIANT(value);
        const char *joint = left & (left - 1) ? ", " : " or ";
        buffer_format(out, "\"%s\"%s", setting->choices[value], left ? joint : "");
    }
}

void setting_allowed(const struct setting *setting, struct buffer *out)
{
    if (setting->kind == &kind_choice)
        setting_list_choices(setting, EVERY_VARIANT, out);
    else if (setting->kind == &kind_number || setting->kind == &kind_number_or_null)
        buffer_format(out, "a whole number from %" PRId64 " to %" PRId64 "%s", setting->least, setting->most,
                      setting->kind == &kind_number ? "" : ", or null");
    else
        buffer_format(out, "%s%s", setting->kind->allowed, setting->can_be_off ? ", or false" : "");
}

static bool say_allowed(struct reader *reader, const struct node *node, const struct setting *setting,
                        const char *opening)
{
    SCOPED(buffer_release) struct buffer allowed = {0};
    setting_allowed(setting, &allowed);
    return reader_fail(reader, node, "%smust be %s", opening, allowed.data);
}

/* What is likely to be wrong with a string where a number or a boolean belongs. */
static const char *string_mistake(const struct setting *setting, struct slice text)
{
    int64_t number = 0;
    bool has_unit = text.length && isdigit((unsigned char)text.data[0]) && !slice_to_number(text, &number);
    if (setting->kind == &kind_async && !slice_equals(text, SLICE("true")) &&
        !slice_equals(text, SLICE("false")))
        return "";
    if (setting->kind == &kind_boolean || !has_unit)
        return NULL;
    if (strstr(setting->key, "Ms") || strcmp(setting->key, "ms") == 0)
        return "counts milliseconds and takes no unit (30 seconds is 30000), and ";
    return strstr(setting->key, "Bytes") ? "counts bytes and takes no unit (1 MiB is 1048576), and " : NULL;
}

bool setting_refuse(struct reader *reader, const struct node *node, const struct setting *setting)
{
    if (!setting->kind->is_scalar || !cJSON_IsString(node->json))
        return say_allowed(reader, node, setting, "");
    const char *mistake = string_mistake(setting, slice_of(node->json->valuestring));
    struct node written = node_member(node->parent, node->key);
    const char *usual =
        reference_is_outside(&written) ? "names a value of another sort, and " : "takes no quotes, and ";
    return say_allowed(reader, node, setting, mistake ? mistake : usual);
}

bool setting_read(struct reader *reader, const struct node *node, const struct setting *setting, void *field)
{
    const struct kind *kind = setting->kind;
    if (kind->is_structural && reference_is_tenants(node))
        return reader_fail(reader, node, SAME_FOR_ALL_TENANTS);
    struct node value = *node;
    struct node list = reference_tenants_list(reader, node);
    if (kind->takes_list && list.json)
        value = list;
    if (kind->read)
        return (!kind->is_scalar || reference_scalar(reader, &value)) &&
               kind->read(reader, &value, setting, field);
    if (!reference_is_text(node))
        return say_allowed(reader, node, setting, cJSON_IsRaw(node->json) ? "needs quotes, and " : "");
    struct credential text = {0};
    return (kind->keeps_spaces ? reference_exact_text : reference_text)(reader, node, &text) &&
           kind->parse(reader, node, setting, text, field);
}

static void *field_of(const struct setting *setting, void *target)
{
    return (char *)target + setting->offset;
}

static void require_store(struct reader *reader, const struct node *node)
{
    const struct started *started = reader->input->started;
    if (!node_has(reader->top, "store"))
        reader_fail(reader, node,
                    "needs a store: set the top-level \"store\" to a folder or a postgresql:// URL");
    else if (started && !started_has_store(started))
        reader_fail(reader, node,
                    "needs a store, and Postern started without one: restart it to open \"store\"");
}

static bool read_written(struct reader *reader, const struct node *node, const struct setting *setting,
                         void *target)
{
    void *field = field_of(setting, target);
    struct headers *wanted = reader->wanted;
    const struct tenants_settings *tenants =
        setting->takes_tenant ? ((struct connection_settings *)target)->tenants : NULL;
    if (tenants)
        reader->wanted = (struct headers *)&tenants->values;
    bool good = setting_read(reader, node, setting, field);
    reader->wanted = wanted;
    bool is_off = setting->kind == &kind_async ? !*(enum async_mode *)field
                                               : cJSON_IsArray(node->json) && !node->json->child;
    if (good && setting->needs_store && !is_off && !cJSON_IsNull(node->json) && !reader->pattern)
        require_store(reader, node);
    return good;
}

static void read_default(struct reader *reader, struct node node, const struct setting *setting, int variant,
                         void *target)
{
    const char *text =
        setting->except.variants & VARIANT(variant) ? setting->except.fallback : setting->fallback;
    if (!text)
        return;
    if (setting->kind == &kind_section) {
        section_read_defaults(reader, setting->section, variant, field_of(setting, target));
        return;
    }
    SCOPED(json_release)
    cJSON *json = document_parse("the table of settings", slice_of(text), reader->errors);
    assert(json);
    node.json = json;
    setting_read(reader, &node, setting, field_of(setting, target));
}

void section_read_defaults(struct reader *reader, const struct section *section, int variant, void *target)
{
    SETTINGS_FOREACH (setting, section)
        read_default(reader, (struct node){0}, setting, variant, target);
}

static bool has_key(const struct section *section, const char *key)
{
    SETTINGS_FOREACH (setting, section)
        if (strcmp(setting->key, key) == 0)
            return true;
    return section->has_policy && has_key(&policy_section, key);
}

static void gather_keys(const struct section *section, struct suggestion *suggestion, struct buffer *keys)
{
    SETTINGS_FOREACH (setting, section) {
        suggestion_consider(suggestion, setting->key);
        buffer_format(keys, "%s%s", keys->length ? ", " : "", setting->key);
    }
    if (section->has_policy)
        gather_keys(&policy_section, suggestion, keys);
}

void section_refuse_unknown(struct reader *reader, const struct node *node, const struct section *section)
{
    NODE_FOREACH (member, node) {
        if (has_key(section, member.key))
            continue;
        struct suggestion suggestion = {.typed = member.key};
        SCOPED(buffer_release) struct buffer keys = {0};
        gather_keys(section, &suggestion, &keys);
        if (suggestion.best)
            reader_fail(reader, &member, "unknown key; did you mean \"%s\"?", suggestion.best);
        else
            reader_fail(reader, &member, "unknown key; the keys here are %s", keys.data);
    }
}

static void refuse_other_type(struct reader *reader, const struct node *node, const struct section *section,
                              const struct setting *setting)
{
    SCOPED(buffer_release) struct buffer types = {0};
    setting_list_choices(section->settings, setting->only, &types);
    reader_fail(reader, node, "applies only when \"type\" is %s", types.data);
}

/* A typed section's variant is 0 until its type is known, and then nothing is held against any type. */
static void read_member(struct reader *reader, const struct node *object, const struct section *section,
                        const struct setting *setting, void *target)
{
    int variant = section->typed ? *(int *)field_of(section->settings, target) : 0;
    bool applies = !setting->only || setting->only & VARIANT(variant);
    struct node node = node_member(object, setting->key);
    if (node.json && !applies && variant)
        refuse_other_type(reader, &node, section, setting);
    else if (node.json)
        read_written(reader, &node, setting, target);
    else if (setting->required & VARIANT(variant))
        say_allowed(reader, &node, setting, "is required, and ");
    else if (applies)
        read_default(reader, node, setting, variant, target);
}

bool section_read(struct reader *reader, const struct node *node, const struct section *section, void *target)
{
    if (!cJSON_IsObject(node->json))
        return reader_fail(reader, node, "must be an object");
    size_t before = reader->error_count;
    section_refuse_unknown(reader, node, section);
    SETTINGS_FOREACH (setting, section)
        read_member(reader, node, section, setting, target);
    if (section->finish)
        section->finish(reader, node, target);
    return reader->error_count == before;
}

void section_read_written(struct reader *reader, const struct node *node, const struct section *section,
                          void *target)
{
    SETTINGS_FOREACH (setting, section) {
        struct node member = node_member(node, setting->key);
        if (member.json)
            read_written(reader, &member, setting, target);
    }
}

void section_merge(const struct section *section, const cJSON *json, const void *from, void *into)
{
    if (!cJSON_IsObject(json))
        return;
    SETTINGS_FOREACH (setting, section) {
        const cJSON *member = cJSON_GetObjectItemCaseSensitive(json, setting->key);
        const void *value = (const char *)from + setting->offset;
        if (member && setting->kind == &kind_section)
            section_merge(setting->section, member, value, field_of(setting, into));
        else if (member)
            memcpy(field_of(setting, into), value, setting->size);
    }
}

static bool read_section(struct reader *reader, const struct node *node, const struct setting *setting,
                         void *field)
{
    if (setting->can_be_off && cJSON_IsFalse(node->json))
        return true;
    if (!cJSON_IsObject(node->json))
        return setting_refuse(reader, node, setting);
    return section_read(reader, node, setting->section, field);
}

const struct kind kind_section = {.read = read_section, .allowed = "an object"};

static bool read_tenants(struct reader *reader, const struct node *node, const struct setting *setting,
                         void *field)
{
    struct tenants_settings *tenants = ARENA_NEW(reader->arena, struct tenants_settings, 1);
    *(const struct tenants_settings **)field = tenants;
    return read_section(reader, node, setting, tenants);
}

const struct kind kind_tenants = {.read = read_tenants, .allowed = "an object"};

static bool read_pace(struct reader *reader, const struct node *node, const struct setting *setting,
                      void *field)
{
    struct connection_settings *connection = OWNER_OF(field, struct connection_settings, pace);
    connection->pace_is_auto = cJSON_IsString(node->json) && strcmp(node->json->valuestring, "auto") == 0;
    return connection->pace_is_auto || read_section(reader, node, setting, field);
}

const struct kind kind_pace = {.read = read_pace, .allowed = "an object, \"auto\""};
