#include "policy/aws/source.h"

#include <fnmatch.h>

#include "policy/aws/answer.h"
#include "policy/aws/keys.h"
#include "policy/routing/query.h"
#include "policy/token/issuer_error.h"
#include "policy/value/instant.h"
#include "policy/value/json.h"

bool aws_is_agent_host(struct slice host)
{
    return slice_equals(host, SLICE("169.254.170.2")) || slice_equals(host, SLICE("169.254.170.23")) ||
           slice_equals(host, SLICE("[fd00:ec2::23]"));
}

struct slice aws_sts_url(struct slice region, struct arena *arena)
{
    /* The shape matters, since a tenant may name the region: sts.s3.amazonaws.com is someone's bucket. */
    if (fnmatch("[a-z][a-z]-*-[0-9]", region.data, 0) != 0 || strstr(region.data, "-iso"))
        return (struct slice){0};
    return arena_format(arena, "https://sts.%s.amazonaws.com%s/", region.data,
                        slice_starts_with(region, SLICE("cn-")) ? ".cn" : "");
}

struct secret aws_role_form(const struct auth_settings *auth, struct secret web_identity, struct arena *arena)
{
    SCOPED(buffer_release_secret) struct buffer form = {0};
    buffer_append(&form,
                  SLICE("Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleSessionName=postern&"));
    query_append(&form, &(struct header){SLICE("RoleArn"), auth->client_id});
    buffer_append(&form, SLICE("&"));
    query_append(&form, &(struct header){SLICE("WebIdentityToken"), web_identity.revealed});
    return (struct secret){arena_copy(arena, buffer_slice(&form))};
}

enum field {
    FIELD_ID,
    FIELD_SECRET,
    FIELD_SESSION_TOKEN,
    FIELD_EXPIRATION,
    FIELDS
};

static const char *const sts_names[FIELDS] = {"AccessKeyId", "SecretAccessKey", "SessionToken", "Expiration"};
static const char *const agent_names[FIELDS] = {"AccessKeyId", "SecretAccessKey", "Token", "Expiration"};

static void find_in_json(struct slice body, struct slice fields[FIELDS], struct arena *arena)
{
    SCOPED(json_release) cJSON *json = cJSON_ParseWithLength(body.data, body.length);
    for (size_t i = 0; i < FIELDS; i++) {
        char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, agent_names[i]));
        fields[i] = arena_copy(arena, slice_of(text));
        if (text)
            explicit_bzero(text, fields[i].length);
    }
}

/* No key holds a character that XML escapes, so text with an entity in it is not one. */
static void find_in_xml(struct slice body, struct slice fields[FIELDS])
{
    for (size_t i = 0; i < FIELDS; i++) {
        struct slice text = aws_xml_text(body, sts_names[i]);
        fields[i] = slice_find(text, '&') == text.length ? text : (struct slice){0};
    }
}

static struct token_reply refusal(int status, struct slice body, struct secrets known, struct arena *arena)
{
    struct slice code = aws_error_code(&(struct headers){0}, body, arena);
    struct token_reply reply = {
        .is_throttled = aws_error_meaning(code) == 429 || slice_equals(code, SLICE("IDPCommunicationError")),
    };
    reply.problem =
        code.length && issuer_error_is_safe(code, known.items, known.count)
            ? arena_format(arena, "The issuer answered %d with the error \"%.*s\".", status, SLICE_ARGS(code))
            : arena_format(arena, "The issuer answered %d.", status);
    return reply;
}

static struct token_reply lacking(const char *name, struct arena *arena)
{
    return (struct token_reply){.problem = arena_format(arena, "The issuer's reply has no usable %s.", name)};
}

struct token_reply aws_keys_read(const struct auth_settings *auth, int status, struct slice body,
                                 struct secrets known, struct arena *arena)
{
    if (!status_is_success(status))
        return refusal(status, body, known, arena);
    struct slice fields[FIELDS];
    if (aws_assumes_role(auth))
        find_in_xml(body, fields);
    else
        find_in_json(body, fields, arena);
    const char *const *names = aws_assumes_role(auth) ? sts_names : agent_names;
    for (size_t i = 0; i < FIELDS; i++)
        if (!fields[i].length || fields[i].length > TOKEN_BYTES || !header_is_value(fields[i]))
            return lacking(names[i], arena);

    struct token_reply reply = {.expiry.kind = EXPIRY_AT};
    if (!instant_from_rfc3339(fields[FIELD_EXPIRATION], &reply.expiry.ms))
        return lacking(names[FIELD_EXPIRATION], arena);
    struct aws_keys keys = {fields[FIELD_ID], {fields[FIELD_SECRET]}, {fields[FIELD_SESSION_TOKEN]}};
    reply.access_token = aws_keys_join(keys, arena);
    return reply;
}
