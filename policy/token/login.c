#include "policy/token/login.h"

#include "policy/json/pointer.h"
#include "policy/token/expiry.h"

static struct slice find_token(const struct document *reply, struct slice pointer, struct arena *arena)
{
    struct slice value = document_find(reply, reply->text, pointer);
    SCOPED(buffer_release_secret) struct buffer token = {0};
    if (slice_starts_with(value, SLICE("\"")))
        quoted_decode(&token, value);
    return arena_copy(arena, buffer_slice(&token));
}

static bool find_expiry(const struct document *reply, struct slice pointer, struct secret token,
                        struct token_expiry *expiry)
{
    if (!pointer.length)
        return token_expiry_read((struct expiry_fields){0}, token, expiry);
    struct slice value = document_find(reply, reply->text, pointer);
    SCOPED(json_release) cJSON *field = cJSON_ParseWithLength(value.data, value.length);
    return token_expiry_read_any(field, expiry);
}

static struct token_reply flawed(const char *flaw, const char *setting, struct slice pointer,
                                 struct arena *arena)
{
    return (struct token_reply){.problem = arena_format(arena, "The login's reply %s at \"%.*s\" (%s).", flaw,
                                                        SLICE_ARGS(pointer), setting)};
}

struct token_reply login_reply_read(const struct auth_settings *auth, int status, struct slice body,
                                    struct arena *arena)
{
    if (!status_is_success(status))
        return (struct token_reply){.problem =
                                        arena_format(arena, "The login was answered with %d.", status)};
    if (body.length > TOKEN_REPLY_BYTES)
        return (struct token_reply){.problem = SLICE("The login's reply is larger than 256 KiB.")};
    SCOPED(buffer_release_secret) struct buffer text = {0};
    buffer_append(&text, body);
    struct document document;
    struct scan_error unshown;
    if (!body.length || !scan_minify(&text, &document, &unshown))
        return flawed("is not uncompressed JSON in UTF-8, and so has no token", "tokenAt", auth->token_at,
                      arena);

    struct token_reply reply = {.access_token = {find_token(&document, auth->token_at, arena)}};
    if (!reply.access_token.revealed.length)
        return flawed("has no token as a string", "tokenAt", auth->token_at, arena);
    if (!token_fits_header(reply.access_token))
        return flawed("has a token that is not printable text of at most 16 KiB", "tokenAt", auth->token_at,
                      arena);
    if (!find_expiry(&document, auth->expires_at, reply.access_token, &reply.expiry))
        return flawed("has no seconds, epoch time or date with a zone", "expiresAt", auth->expires_at, arena);
    return reply;
}
