/* Credentials, keys and certificates. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/secret_text.h"
#include "policy/value/key_file.h"

#define NOT_EMPTY "{'minLength':1}"

static bool keep_unless(const char *problem, struct reader *reader, const struct node *node,
                        struct credential text, void *field)
{
    if (problem)
        return reader_fail(reader, node, "%s", problem);
    *(struct credential *)field = text;
    return true;
}

static bool parse_token(struct reader *reader, const struct node *node, const struct setting *setting,
                        struct credential text, void *field)
{
    struct slice token = text.value.revealed;
    if (!token.length)
        return setting_refuse(reader, node, setting);
    return keep_unless(secret_text_problem(token, &reader->scratch), reader, node, text, field);
}

const struct kind kind_token = {.parse = parse_token, .allowed = "a line of text", .schema = NOT_EMPTY};

static bool parse_id(struct reader *reader, const struct node *node, const struct setting *setting,
                     struct credential text, void *field)
{
    *(struct slice *)field = text.value.revealed;
    if (!reference_is_outside(node))
        return kind_line.parse(reader, node, setting, text, field);
    return parse_token(reader, node, setting, text, &text);
}

const struct kind kind_id = {.parse = parse_id, .allowed = "a line of text", .schema = NOT_EMPTY};

static bool parse_password(struct reader *reader, const struct node *node, const struct setting *setting,
                           struct credential text, void *field)
{
    (void)setting;
    return keep_unless(line_problem(text.value.revealed), reader, node, text, field);
}

const struct kind kind_password = {
    .parse = parse_password, .allowed = "a line of text, or \"\"", .schema = "{}", .keeps_spaces = true};

static bool parse_secret(struct reader *reader, const struct node *node, const struct setting *setting,
                         struct credential text, void *field)
{
    return text.value.revealed.length ? parse_password(reader, node, setting, text, field)
                                      : setting_refuse(reader, node, setting);
}

const struct kind kind_secret = {
    .parse = parse_secret, .allowed = "a line of text", .schema = NOT_EMPTY, .keeps_spaces = true};

/* RFC 7617, 2: the first colon ends the user's name. */
static bool parse_user_name(struct reader *reader, const struct node *node, const struct setting *setting,
                            struct credential text, void *field)
{
    return strchr(text.value.revealed.data, ':') ? setting_refuse(reader, node, setting)
                                                 : parse_password(reader, node, setting, text, field);
}

const struct kind kind_user_name = {
    .parse = parse_user_name,
    .allowed = "a line of text with no colon",
    .schema = "{'pattern':'^[^:]*$'}",
};

static bool is_pem(struct slice text)
{
    return strstr(text.data, "-----BEGIN") != NULL;
}

/* NULL for a whole key file, and for text that is nothing like one. */
static const char *key_file_problem(struct secret text, struct arena *scratch)
{
    struct key_file file = key_file_read(text, scratch);
    if (file.private_key.revealed.length)
        return NULL;
    if (file.is_json)
        return "is JSON of another sort than a service account's key file: it has no \"private_key\"";
    if (key_file_is_meant(text))
        return "starts like a service account's key file, but is not whole JSON";
    if (strstr(text.revealed.data, "\\\"client_email\\\""))
        return "is a service account's key file that was saved as one JSON string; unquote it";
    if (strstr(text.revealed.data, "\"client_email\""))
        return "is a service account's key file with other text before its {";
    if (slice_starts_with(text.revealed, SLICE("ewog"))) /* "{\n " */
        return "is in base64; decode it";
    return NULL;
}

static bool parse_jwt_key(struct reader *reader, const struct node *node, const struct setting *setting,
                          struct credential text, void *field)
{
    const char *problem = key_file_problem(text.value, &reader->scratch);
    if (problem)
        return reader_fail(reader, node, "%s", problem);
    if (!key_file_is_meant(text.value) && !is_pem(text.value.revealed))
        return setting_refuse(reader, node, setting);
    *(struct credential *)field = text;
    return reference_check(reader, node, MATERIAL_JWT_KEY, text.value.revealed, (struct slice){0});
}

const struct kind kind_jwt_key = {
    .parse = parse_jwt_key,
    .allowed = "a private key in PEM or a Google service account's key file, usually as {\"file\": \"PATH\"}",
    .schema = "{'pattern':'-----BEGIN'}",
};

static bool parse_webhook_secret(struct reader *reader, const struct node *node,
                                 const struct setting *setting, struct credential text, void *field)
{
    return parse_token(reader, node, setting, text, field) &&
           reference_check(reader, node, MATERIAL_WEBHOOK_SECRET, text.value.revealed, (struct slice){0});
}

#define A_WEBHOOK_SECRET "\"whsec_\" and the key in base64"
#define MOST_WEBHOOK_SECRETS 8

static bool read_webhook_secrets(struct reader *reader, const struct node *node,
                                 const struct setting *setting, void *field)
{
    static const struct kind one_kind = {.parse = parse_webhook_secret, .allowed = A_WEBHOOK_SECRET};
    const struct setting one = {.key = setting->key, .kind = &one_kind};
    bool listed = cJSON_IsArray(node->json);
    size_t count = listed ? (size_t)cJSON_GetArraySize(node->json) : 1;
    if (count == 0 || count > MOST_WEBHOOK_SECRETS)
        return setting_refuse(reader, node, setting);
    struct credential *items = ARENA_NEW(reader->arena, struct credential, count);
    *(struct webhook_secrets *)field = (struct webhook_secrets){items, count};
    if (!listed)
        return setting_read(reader, node, &one, items);
    bool good = true;
    NODE_FOREACH (item, node)
        good = setting_read(reader, &item, &one, &items[item.index]) && good;
    return good;
}

#define WEBHOOK_SECRET_SCHEMA "{'type':'string','minLength':1},{'$ref':'#/definitions/reference'}"

const struct kind kind_webhook_secrets = {
    .read = read_webhook_secrets,
    .takes_list = true,
    .allowed = A_WEBHOOK_SECRET ", or a list of 1 to " SPELLED(MOST_WEBHOOK_SECRETS) " of those",
    .schema = "{'anyOf':[" WEBHOOK_SECRET_SCHEMA ",{'type':'array','minItems':1,'maxItems':" SPELLED(
        MOST_WEBHOOK_SECRETS) ","
                              "'items':{'anyOf':[" WEBHOOK_SECRET_SCHEMA "]}}]}",
};

/* These settings are paths, but {"file": PATH} and {"env": NAME} may well give the PEM itself. */
static bool read_pem(struct reader *reader, const struct node *node, const struct setting *setting,
                     struct slice text, struct slice *pem)
{
    if (!text.length)
        return setting_refuse(reader, node, setting);
    if (!is_pem(text))
        return reference_file(reader, node, text, pem);
    *pem = text;
    return true;
}

static bool parse_certificates(struct reader *reader, const struct node *node, const struct setting *setting,
                               struct credential text, void *field)
{
    struct slice pem = {0};
    if (!read_pem(reader, node, setting, text.value.revealed, &pem) ||
        !reference_check(reader, node, MATERIAL_CERTIFICATES, pem, (struct slice){0}))
        return false;
    *(struct slice *)field = pem;
    return true;
}

const struct kind kind_certificates = {
    .parse = parse_certificates,
    .allowed = "the path of a PEM file",
    .schema = NOT_EMPTY,
};

static bool parse_tls_key(struct reader *reader, const struct node *node, const struct setting *setting,
                          struct credential text, void *field)
{
    return read_pem(reader, node, setting, text.value.revealed, &((struct secret *)field)->revealed);
}

const struct kind kind_tls_key = {
    .parse = parse_tls_key, .allowed = "the path of a PEM file", .schema = NOT_EMPTY};
