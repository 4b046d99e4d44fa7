/* Text that goes into a request: methods, paths, headers and parameters. Also JSON Pointers. */
#include "policy/routing/path.h"
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/read/text.h"
#include "policy/settings/secret_text.h"

const char *line_problem(struct slice text)
{
    if (slice_find(text, '\n') < text.length || slice_find(text, '\r') < text.length)
        return "must be one line, but holds a line break";
    if (utf8_valid_length(text) < text.length)
        return "must be UTF-8 text";
    return header_is_value(text) ? NULL : "must not hold a control character";
}

const char *header_value_problem(struct slice text)
{
    const char *problem = line_problem(text);
    return problem || slice_trim(text).length == text.length ? problem : "must not start or end with a space";
}

/* Stores `text` in the field if it is good, and otherwise says what the setting must be. */
static bool keep_if(bool good, struct reader *reader, const struct node *node, const struct setting *setting,
                    struct credential text, void *field)
{
    if (good)
        *(struct slice *)field = text.value.revealed;
    return good || setting_refuse(reader, node, setting);
}

static bool parse_line(struct reader *reader, const struct node *node, const struct setting *setting,
                       struct credential text, void *field)
{
    struct slice line = text.value.revealed;
    return keep_if(line.length && !line_problem(line), reader, node, setting, text, field);
}

const struct kind kind_line = {.parse = parse_line, .allowed = "a line of text", .schema = "{'minLength':1}"};

static bool parse_prefix(struct reader *reader, const struct node *node, const struct setting *setting,
                         struct credential text, void *field)
{
    struct slice prefix = text.value.revealed;
    bool indented = slice_trim(slice_take(prefix, 1)).length < slice_take(prefix, 1).length;
    return keep_if(!line_problem(prefix) && !indented, reader, node, setting, text, field);
}

const struct kind kind_prefix = {
    .parse = parse_prefix,
    .allowed = "a line of text that does not start with a space, or \"\"",
    .schema = "{'pattern':'^([^ ].*)?$'}",
    .keeps_spaces = true,
};

static bool parse_method(struct reader *reader, const struct node *node, const struct setting *setting,
                         struct credential text, void *field)
{
    struct slice method = text.value.revealed;
    bool good = method.length && strspn(method.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") == method.length &&
                !slice_equals(method, SLICE("CONNECT"));
    return keep_if(good, reader, node, setting, text, field);
}

const struct kind kind_method = {
    .parse = parse_method,
    .allowed = "a method in upper case, such as \"GET\", but not CONNECT",
    .schema = "{'pattern':'^[A-Z_-]+$','not':{'const':'CONNECT'}}",
};

static const char *braces_problem(struct slice path)
{
    for (const char *at = strpbrk(path.data, "{}"); at; at = strpbrk(at + 1, "{}")) {
        size_t length = strcspn(at + 1, "{}/%&=+");
        if (*at == '}' || length == 0 || at[length + 1] != '}')
            return "each parameter must be a name in braces, such as {id}";
        at += length + 1;
    }
    return NULL;
}

static const char *path_problem(struct slice path, struct arena *arena)
{
    if (!slice_starts_with(path, SLICE("/")))
        return "must start with /, and follows the connection's baseUrl";
    if (strpbrk(path.data, "?#"))
        return "must not hold ? or #; put parameters under \"query\"";
    if (!text_is_visible(path))
        return "must have its spaces and characters beyond ASCII percent-encoded";
    return path_climbs(path, arena) ? "must not have a .. segment" : braces_problem(path);
}

static bool parse_path(struct reader *reader, const struct node *node, const struct setting *setting,
                       struct credential text, void *field)
{
    const char *problem = path_problem(text.value.revealed, &reader->scratch);
    return problem ? reader_fail(reader, node, "%s", problem)
                   : keep_if(true, reader, node, setting, text, field);
}

const struct kind kind_path = {
    .parse = parse_path,
    .allowed = "a path such as \"/contacts/{id}\"",
    .schema = "{'pattern':'^/[^?# ]*$'}",
};

static bool parse_pointer(struct reader *reader, const struct node *node, const struct setting *setting,
                          struct credential text, void *field)
{
    struct slice pointer = text.value.revealed;
    bool good = pointer.length == 0 || pointer.data[0] == '/';
    for (const char *tilde = strchr(pointer.data, '~'); good && tilde; tilde = strchr(tilde + 1, '~'))
        good = tilde[1] == '0' || tilde[1] == '1';
    return keep_if(good, reader, node, setting, text, field);
}

const struct kind kind_pointer = {
    .parse = parse_pointer,
    .allowed = "a JSON Pointer, such as \"/meta/next\"",
    .schema = "{'pattern':'^(/([^~]|~[01])*)?$'}",
};

#define HEADER_NAME_SCHEMA "{'pattern':'^[!#-\\u0027*+.0-9A-Z^-z|~-]+$'}"

static bool parse_header_name(struct reader *reader, const struct node *node, const struct setting *setting,
                              struct credential text, void *field)
{
    return keep_if(header_is_token(text.value.revealed), reader, node, setting, text, field);
}

const struct kind kind_header_name = {
    .parse = parse_header_name,
    .allowed = "a header's name",
    .schema = HEADER_NAME_SCHEMA,
};

static bool check_added_header(struct reader *reader, const struct node *node, struct slice name)
{
    if (!header_is_token(name))
        return reader_fail(reader, node,
                           "is not a header's name, which is letters, digits and - with no space");
    return !header_is_posterns(header_kind_of(name)) ||
           reader_fail(reader, node,
                       "cannot be set: Host, framing, hop-by-hop and Postern-* headers are Postern's");
}

static bool parse_added_header(struct reader *reader, const struct node *node, const struct setting *setting,
                               struct credential name, void *field)
{
    return check_added_header(reader, node, name.value.revealed) &&
           keep_if(true, reader, node, setting, name, field);
}

const struct kind kind_added_header = {
    .parse = parse_added_header,
    .is_structural = true,
    .allowed = "a header's name",
    .schema = HEADER_NAME_SCHEMA,
};

static bool read_added_header_or_null(struct reader *reader, const struct node *node,
                                      const struct setting *setting, void *field)
{
    if (cJSON_IsNull(node->json))
        return true;
    if (!reference_is_text(node))
        return setting_refuse(reader, node, setting);
    struct credential name = {0};
    return reference_text(reader, node, &name) && parse_added_header(reader, node, setting, name, field);
}

const struct kind kind_added_header_or_null = {
    .read = read_added_header_or_null,
    .allowed = "a header's name, or null",
    .schema = "{'anyOf':[{'type':['string','null'],'allOf':[" HEADER_NAME_SCHEMA
              "]},{'$ref':'#/definitions/reference'}]}",
};

bool pair_is_credential(const struct node *member)
{
    return reference_is_outside(member) && name_marks_credential(member->key);
}

static bool read_pair_text(struct reader *reader, const struct node *member, struct credential *text)
{
    bool is_password = name_marks_password(member->key);
    if (!(is_password ? reference_exact_text : reference_text)(reader, member, text))
        return false;
    if (!pair_is_credential(member))
        return true;
    struct slice value = text->value.revealed;
    if (!value.length)
        return reader_fail(reader, member, "must not be empty");
    const char *problem = is_password ? line_problem(value) : secret_text_problem(value, &reader->scratch);
    return !problem || reader_fail(reader, member, "%s", problem);
}

/* A number or a boolean stands for its text. */
static bool add_pair(struct reader *reader, const struct node *member, struct headers *pairs)
{
    struct credential text = {0};
    if (cJSON_IsRaw(member->json))
        text.value.revealed = arena_copy(reader->arena, slice_of(member->json->valuestring));
    else if (cJSON_IsBool(member->json))
        text.value.revealed = cJSON_IsTrue(member->json) ? SLICE("true") : SLICE("false");
    else if (!read_pair_text(reader, member, &text) && !reference_is_unfilled(reader, member))
        return false;
    headers_add(pairs, reader->arena, arena_copy(reader->arena, slice_of(member->key)), text.value.revealed);
    return true;
}

#define PAIRS_SCHEMA(names)                                                                                  \
    "{'type':'object','propertyNames':" names ",'additionalProperties':{'anyOf':[{'type':['string','number'" \
    ",'boolean']},{'$ref':'#/definitions/reference'}]}}"

static void add_header(struct reader *reader, const struct node *member, struct headers *headers)
{
    if (!check_added_header(reader, member, slice_of(member->key)) || !add_pair(reader, member, headers))
        return;
    const char *problem = header_value_problem(headers->items[headers->count - 1].value);
    if (problem)
        reader_fail(reader, member, "%s", problem);
}

static bool read_headers(struct reader *reader, const struct node *node, const struct setting *setting,
                         void *field)
{
    if (!cJSON_IsObject(node->json))
        return setting_refuse(reader, node, setting);
    size_t before = reader->error_count;
    NODE_FOREACH (member, node)
        add_header(reader, &member, field);
    return reader->error_count == before;
}

const struct kind kind_headers = {
    .read = read_headers,
    .allowed = "an object of header names and values",
    .schema = PAIRS_SCHEMA(HEADER_NAME_SCHEMA),
};

static bool read_parameters(struct reader *reader, const struct node *node, const struct setting *setting,
                            void *field)
{
    if (!cJSON_IsObject(node->json))
        return setting_refuse(reader, node, setting);
    bool good = true;
    NODE_FOREACH (member, node)
        good =
            (*member.key ? add_pair(reader, &member, field) : reader_fail(reader, &member, "needs a name")) &&
            good;
    return good;
}

const struct kind kind_parameters = {
    .read = read_parameters,
    .allowed = "an object of names and values, not encoded",
    .schema = PAIRS_SCHEMA("{'minLength':1}"),
};
