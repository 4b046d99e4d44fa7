/* JSON whose strings may come from a variable, a file or a tenant. Each stays one string, whatever it holds.
 */
#include "policy/json/quoted.h"
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/secret_text.h"
#include "policy/value/utf8.h"

static void write_string(struct reader *reader, const struct node *node, struct buffer *out)
{
    struct credential text = {0};
    bool is_password = node->key && name_marks_password(node->key);
    if (!(is_password ? reference_exact_text : reference_text)(reader, node, &text))
        return;
    if (utf8_valid_length(text.value.revealed) < text.value.revealed.length)
        reader_fail(reader, node, "must be UTF-8 text");
    quoted_encode(out, text.value.revealed);
}

static void write_value(struct reader *reader, const struct node *node, struct buffer *out);

static void write_members(struct reader *reader, const struct node *node, struct buffer *out)
{
    bool is_object = cJSON_IsObject(node->json);
    buffer_append(out, is_object ? SLICE("{") : SLICE("["));
    NODE_FOREACH (member, node) {
        if (member.index)
            buffer_append(out, SLICE(","));
        if (is_object) {
            quoted_encode(out, slice_of(member.key));
            buffer_append(out, SLICE(":"));
        }
        write_value(reader, &member, out);
    }
    buffer_append(out, is_object ? SLICE("}") : SLICE("]"));
}

static void write_value(struct reader *reader, const struct node *node, struct buffer *out)
{
    const cJSON *json = node->json;
    if (cJSON_IsString(json) || reference_names_source(node))
        write_string(reader, node, out);
    else if (cJSON_IsObject(json) || cJSON_IsArray(json))
        write_members(reader, node, out);
    else if (cJSON_IsRaw(json))
        buffer_append(out, slice_of(json->valuestring));
    else if (cJSON_IsBool(json))
        buffer_append(out, cJSON_IsTrue(json) ? SLICE("true") : SLICE("false"));
    else
        buffer_append(out, SLICE("null"));
}

static bool read_secret_json(struct reader *reader, const struct node *node, const struct setting *setting,
                             void *field)
{
    if (reference_names_source(node))
        return reader_fail(reader, node, "must be written out; only its strings can come from elsewhere");
    if (!cJSON_IsObject(node->json) && !cJSON_IsArray(node->json))
        return setting_refuse(reader, node, setting);
    size_t before = reader->error_count;
    SCOPED(buffer_release_secret) struct buffer text = {0};
    write_members(reader, node, &text);
    *(struct slice *)field = arena_copy(reader->arena, buffer_slice(&text));
    return reader->error_count == before;
}

const struct kind kind_secret_json = {
    .read = read_secret_json, .allowed = "an object or a list", .schema = "{'type':['object','array']}"};

/* Under `oauth2`, a claim that looks like {"env": NAME} is that object itself. */
static bool read_claims(struct reader *reader, const struct node *node, const struct setting *setting,
                        void *field)
{
    bool is_login = OWNER_OF(field, struct auth_settings, claims)->type == AUTH_LOGIN;
    return (is_login && cJSON_IsObject(node->json) ? read_secret_json
                                                   : kind_json_object.read)(reader, node, setting, field);
}

const struct kind kind_claims = {.read = read_claims, .allowed = "an object", .schema = "{'type':'object'}"};
