#include "policy/token/form.h"

#include "policy/json/quoted.h"
#include "policy/token/client.h"
#include "policy/value/json.h"
#include "policy/value/memory.h"

/* GitHub refuses a JWT that was issued in its future, and advises this much room for a clock that is ahead.
 */
#define LOGIN_BACKDATING_MS MINUTE_MS

static cJSON *login_claims(const struct auth_settings *auth, wall_ms now)
{
    cJSON *claims = cJSON_CreateObject();
    if (auth->account.length)
        json_add_text(claims, "iss", auth->account);
    json_add_integer(claims, "iat", (now - LOGIN_BACKDATING_MS) / SECOND_MS);
    json_add_integer(claims, "exp", (now + auth->assertion_ms) / SECOND_MS);
    return claims;
}

static cJSON *usual_claims(const struct auth_settings *auth, wall_ms now, struct slice id,
                           struct arena *arena)
{
    const struct url *url = &auth->token_url;
    struct slice scheme = url->secure ? SLICE("https://") : SLICE("http://");
    cJSON *claims = cJSON_CreateObject();
    if (auth->client_id.length) {
        json_add_text(claims, "iss", auth->client_id);
        json_add_text(claims, "sub", auth->client_id);
    } else if (auth->account.length) {
        json_add_text(claims, "iss", auth->account);
    }
    json_add_text(claims, "aud", ARENA_JOIN(arena, scheme, url->authority, url_target(url, arena)));
    json_add_integer(claims, "iat", now / SECOND_MS);
    json_add_integer(claims, "exp", (now + auth->assertion_ms) / SECOND_MS);
    json_add_text(claims, "jti", id);
    return claims;
}

struct slice assertion_claims(const struct auth_settings *auth, enum assertion_use use, wall_ms now,
                              struct slice id, struct arena *arena)
{
    /* Where there are two assertions, `claims` describes the grant; the client's own speaks of the client. */
    bool configurable = use == ASSERTION_FOR_GRANT || auth->grant != GRANT_JWT_BEARER;
    struct slice text = configurable ? auth->claims : (struct slice){0};
    SCOPED(json_release) cJSON *configured = cJSON_ParseWithLength(text.data, text.length);
    SCOPED(json_release)
    cJSON *usual = use == ASSERTION_FOR_LOGIN ? login_claims(auth, now) : usual_claims(auth, now, id, arena);
    const cJSON *claim;
    cJSON_ArrayForEach (claim, configured)
        cJSON_DeleteItemFromObjectCaseSensitive(usual, claim->string);
    if (!usual->child)
        return text;

    char *printed = memory_checked(cJSON_PrintUnformatted(usual));
    struct slice own = arena_copy(arena, slice_of(printed));
    cJSON_free(printed);
    if (!configured || !configured->child)
        return own;
    /* Joined as text, because cJSON would round the configured numbers. */
    return ARENA_JOIN(arena, slice_take(own, own.length - 1), SLICE(","),
                      slice_skip(text, slice_find(text, '{') + 1));
}

static struct slice escaped(struct slice text, struct arena *arena)
{
    SCOPED(buffer_release_secret) struct buffer out = {0};
    buffer_append_escaped(&out, text);
    return arena_copy(arena, buffer_slice(&out));
}

static bool is_param(const struct auth_settings *auth, struct slice name)
{
    HEADERS_FOREACH (param, &auth->params)
        if (slice_equals(param->name, name))
            return true;
    return false;
}

static struct slice encode_fields(const struct headers *fields, struct arena *arena)
{
    struct slice *parts = ARENA_NEW(arena, struct slice, 4 * fields->count);
    size_t count = 0;
    HEADERS_FOREACH (field, fields) {
        if (count)
            parts[count++] = SLICE("&");
        parts[count++] = escaped(field->name, arena);
        parts[count++] = SLICE("=");
        parts[count++] = escaped(field->value, arena);
    }
    return arena_join(arena, parts, count);
}

static struct slice fields_as_json(const struct headers *fields, struct arena *arena)
{
    SCOPED(buffer_release_secret) struct buffer out = {0};
    HEADERS_FOREACH (field, fields) {
        buffer_append(&out, out.length ? SLICE(",") : SLICE("{"));
        quoted_encode(&out, field->name);
        buffer_append(&out, SLICE(":"));
        quoted_encode(&out, field->value);
    }
    return ARENA_JOIN(arena, buffer_slice(&out), SLICE("}"));
}

static struct slice form_body(const struct auth_settings *auth, const struct token_proofs *proofs,
                              struct arena *arena)
{
    static const struct slice grant_types[] = {
        [GRANT_CLIENT_CREDENTIALS] = SLICE_INIT("client_credentials"),
        [GRANT_REFRESH_TOKEN] = SLICE_INIT("refresh_token"),
        [GRANT_JWT_BEARER] = SLICE_INIT("urn:ietf:params:oauth:grant-type:jwt-bearer"),
    };
    const struct slice assertion_type = SLICE("urn:ietf:params:oauth:client-assertion-type:jwt-bearer");
    const struct slice none = {0};
    const struct header usual[] = {
        {SLICE("grant_type"), grant_types[auth->grant]},
        {SLICE("refresh_token"), proofs->refresh_token.revealed},
        {SLICE("assertion"), proofs->grant_assertion.revealed},
        {SLICE("scope"), auth->scope},
        {SLICE("client_id"), auth->client_auth == CLIENT_AUTH_BASIC ? none : auth->client_id},
        {SLICE("client_secret"),
         auth->client_auth == CLIENT_AUTH_BODY ? auth->client_secret.value.revealed : none},
        {SLICE("client_assertion_type"), proofs->client_assertion.revealed.length ? assertion_type : none},
        {SLICE("client_assertion"), proofs->client_assertion.revealed},
    };
    /* A field may appear only once (RFC 6749, 3.2), so one of `params` takes the place of ours. */
    struct headers fields = {0};
    for (size_t i = 0; i < COUNT_OF(usual); i++)
        if (usual[i].value.length && !is_param(auth, usual[i].name))
            headers_add(&fields, arena, usual[i].name, usual[i].value);
    HEADERS_FOREACH (param, &auth->params)
        headers_add(&fields, arena, param->name, param->value);
    return (auth->format == FORMAT_JSON ? fields_as_json : encode_fields)(&fields, arena);
}

struct token_form token_form(const struct auth_settings *auth, const struct token_proofs *proofs,
                             struct arena *arena)
{
    struct token_form form = {
        .content_type = auth->format == FORMAT_JSON ? SLICE("application/json")
                                                    : SLICE("application/x-www-form-urlencoded"),
        .body = {form_body(auth, proofs, arena)},
    };
    if (auth->client_auth == CLIENT_AUTH_BASIC) { /* RFC 6749, 2.3.1: both parts are form-encoded first */
        struct secret password = {escaped(auth->client_secret.value.revealed, arena)};
        form.authorization = authorization_basic(escaped(auth->client_id, arena), password, arena);
    }
    return form;
}
