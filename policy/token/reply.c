#include "policy/token/reply.h"

#include "policy/token/expiry.h"
#include "policy/token/issuer_error.h"
#include "policy/value/json.h"
#include "policy/value/statuses.h"

static void release_wiped(cJSON **reply)
{
    const cJSON *field;
    cJSON_ArrayForEach (field, *reply)
        if (field->valuestring)
            explicit_bzero(field->valuestring, strlen(field->valuestring));
    json_release(reply);
}

/* cJSON would cut a string there, and the rest of the token would be lost unseen. */
static bool holds_nul(struct slice json)
{
    for (size_t i = 0; i < json.length; i += json.data[i] == '\\' ? 2 : 1)
        if (json.data[i] == '\0' || slice_starts_with(slice_skip(json, i), SLICE("\\u0000")))
            return true;
    return false;
}

/* NULL if it is absent, null or empty: issuers write "none" in all three ways. */
static const cJSON *field_of(const cJSON *reply, const char *name)
{
    const cJSON *field = cJSON_GetObjectItemCaseSensitive(reply, name);
    return cJSON_IsNull(field) || (cJSON_IsString(field) && !field->valuestring[0]) ? NULL : field;
}

static struct slice text_of(const cJSON *field)
{
    return slice_of(cJSON_GetStringValue(field));
}

/* RFC 6749, A.12 and A.17: printable ASCII. */
static bool is_token(struct slice text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] < ' ' || text.data[i] > '~')
            return false;
    return text.length > 0 && text.length <= TOKEN_BYTES;
}

bool token_fits_header(struct secret token)
{
    return is_token(token.revealed) && slice_trim(token.revealed).length == token.revealed.length;
}

/* Real issuers call their bearer tokens many things: "BearerToken" (Apigee), "Application Access Token"
 * (eBay), "bot" (Slack). So only the standards' types that cannot be sent as one are refused. */
static bool is_bearer(struct slice type)
{
    static const char *const others[] = {"DPoP", "PoP", "mac", "N_A"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (slice_equals_caseless(type, slice_of(others[i])))
            return false;
    return true;
}

/* Returns NULL, or what is wrong with the reply. */
static const char *read_grant(const cJSON *json, struct token_reply *reply, struct arena *arena)
{
    if (!cJSON_IsObject(json))
        return "is not a JSON object";
    const cJSON *refresh = field_of(json, "refresh_token");
    if (is_token(text_of(refresh)))
        reply->refresh_token.revealed = arena_copy(arena, text_of(refresh));
    else if (refresh)
        return "has a refresh_token that is not printable text of at most 16 KiB";

    const cJSON *access = field_of(json, "access_token");
    struct slice token = text_of(access);
    if (!access)
        return "has no access_token";
    if (!token_fits_header((struct secret){token}))
        return "has an access_token that is not printable text of at most 16 KiB";
    if (!is_bearer(text_of(field_of(json, "token_type"))))
        return "has a token_type that cannot be sent as Bearer";
    struct expiry_fields ends = {field_of(json, "expires_in"), field_of(json, "expires_at"),
                                 field_of(json, "expires_on")};
    if (!token_expiry_read(ends, (struct secret){token}, &reply->expiry))
        return "has an expires_in that is not a number";
    reply->access_token.revealed = arena_copy(arena, token);
    return NULL;
}

static struct slice describe_refusal(int status, const cJSON *json, const struct secret *secrets,
                                     size_t secret_count, struct arena *arena)
{
    const cJSON *error = field_of(json, "error");
    if (!error)
        return arena_format(arena, "The issuer answered %d.", status);
    const struct secret beside[] = {{text_of(field_of(json, "access_token"))},
                                    {text_of(field_of(json, "refresh_token"))}};
    struct slice code = text_of(error);
    if (issuer_error_is_safe(code, secrets, secret_count) &&
        issuer_error_is_safe(code, beside, COUNT_OF(beside)))
        return arena_format(arena, "The issuer answered %d with the error \"%.*s\".", status,
                            SLICE_ARGS(code));
    return arena_format(arena, "The issuer answered %d with an error that is not safe to show.", status);
}

struct token_reply token_reply_read(int status, struct slice body, const struct secret *secrets,
                                    size_t secret_count, struct arena *arena)
{
    bool too_large = body.length > TOKEN_REPLY_BYTES;
    bool readable = !too_large && !holds_nul(body);
    SCOPED(release_wiped)
    cJSON *json = readable ? cJSON_ParseWithOpts(arena_copy(arena, body).data, NULL, true) : NULL;

    struct token_reply reply = {0};
    /* GitHub and Slack refuse with a 200. */
    if (!status_is_success(status) || (field_of(json, "error") && !field_of(json, "access_token"))) {
        reply.problem = describe_refusal(status, json, secrets, secret_count, arena);
        reply.grant_is_invalid = status != 429 && !status_is_server_error(status) &&
                                 slice_equals(text_of(field_of(json, "error")), SLICE("invalid_grant"));
        return reply;
    }
    const char *flaw = too_large ? "is larger than 256 KiB" : "holds a NUL";
    if (readable)
        flaw = read_grant(json, &reply, arena);
    if (flaw)
        reply.problem = arena_format(arena, "The issuer's reply %s.", flaw);
    return reply;
}

static bool may_pass(const struct outcome *met)
{
    if (met->fault)
        return met->fault != FAULT_TLS_FAILED && met->fault != FAULT_BAD_RESPONSE;
    return met->status == 429 || status_is_server_error(met->status);
}

struct outcome token_failure(const struct outcome *met, span_ms wait_ms)
{
    if (met->fault == FAULT_FORBIDDEN_ADDRESS)
        return (struct outcome){.fault = met->fault};
    return (struct outcome){
        .fault = FAULT_TOKEN_FAILED,
        .lasting = !may_pass(met),
        .names_wait = wait_ms > 0,
        .asked_wait_ms = wait_ms,
    };
}
