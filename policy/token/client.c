#include "policy/token/client.h"

#include <inttypes.h>

#include "policy/aws/keys.h"

#define TEXT_AT(field) offsetof(struct auth_settings, field)
#define CREDENTIAL_AT(field) TEXT_AT(field.value.revealed), TEXT_AT(field.file)

/* Where every slice is that says who we are. `header` and `prefix` only say how a token is sent. */
static const size_t texts[] = {
    CREDENTIAL_AT(token),
    CREDENTIAL_AT(username),
    CREDENTIAL_AT(password),
    CREDENTIAL_AT(client_secret),
    CREDENTIAL_AT(refresh_token),
    CREDENTIAL_AT(private_key),
    TEXT_AT(token_url.host),
    TEXT_AT(token_url.authority),
    TEXT_AT(token_url.path),
    TEXT_AT(token_url.query),
    TEXT_AT(client_id),
    TEXT_AT(scope),
    TEXT_AT(key_id),
    TEXT_AT(claims),
    /* From here on they are spelled only if set, so that replicas of two releases spell a client alike. */
    TEXT_AT(identity_token.file),
    TEXT_AT(account),
    TEXT_AT(method),
    TEXT_AT(body.revealed),
    TEXT_AT(token_at),
    TEXT_AT(expires_at),
};
#define ALWAYS_SPELLED 20

static struct slice *text_at(const struct auth_settings *auth, size_t offset)
{
    return (struct slice *)(void *)((char *)auth + offset);
}

static struct headers copy_pairs(const struct headers *pairs, struct arena *arena)
{
    struct headers copy = {0};
    HEADERS_FOREACH (pair, pairs)
        headers_add_copy(&copy, arena, pair->name, pair->value);
    return copy;
}

struct auth_settings client_copy(const struct auth_settings *auth, struct arena *arena)
{
    struct auth_settings copy = *auth;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *text_at(&copy, texts[i]) = arena_copy(arena, *text_at(auth, texts[i]));
    copy.identity_token.value.revealed = arena_copy(arena, auth->identity_token.value.revealed);
    copy.header = arena_copy(arena, auth->header);
    copy.prefix = arena_copy(arena, auth->prefix);
    copy.params = copy_pairs(&auth->params, arena);
    copy.token_headers = copy_pairs(&auth->token_headers, arena);
    return copy;
}

/* What a file holds rotates, and says the same. */
static struct slice fixed_identity(const struct auth_settings *auth)
{
    return auth->identity_token.file.length ? (struct slice){0} : auth->identity_token.value.revealed;
}

static bool same_pairs(const struct headers *a, const struct headers *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!slice_equals(a->items[i].name, b->items[i].name) ||
            !slice_equals(a->items[i].value, b->items[i].value))
            return false;
    return true;
}

bool client_equals(const struct auth_settings *a, const struct auth_settings *b)
{
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (!slice_equals(*text_at(a, texts[i]), *text_at(b, texts[i])))
            return false;
    return a->type == b->type && a->client_auth == b->client_auth && a->grant == b->grant &&
           a->revision == b->revision && url_same_origin(&a->token_url, &b->token_url) &&
           slice_equals(fixed_identity(a), fixed_identity(b)) && same_pairs(&a->params, &b->params) &&
           same_pairs(&a->token_headers, &b->token_headers) && a->format == b->format &&
           a->assertion_ms == b->assertion_ms && slice_equals(a->header, b->header) &&
           slice_equals(a->prefix, b->prefix);
}

struct uuid client_at_issuer(const struct auth_settings *auth)
{
    SCOPED(arena_release_secret) struct arena scratch = {0};
    const struct url *url = &auth->token_url;
    return uuid_derive(ARENA_JOIN(&scratch, url->authority, url->path, SLICE(" "), auth->client_id),
                       url->secure);
}

static void spell_text(struct buffer *out, struct slice text)
{
    buffer_format(out, "%zu:", text.length);
    buffer_append(out, text);
}

static void spell_pairs(struct buffer *out, const struct headers *pairs)
{
    HEADERS_FOREACH (pair, pairs) {
        spell_text(out, pair->name);
        spell_text(out, pair->value);
    }
}

struct secret client_spelled(const struct auth_settings *auth, struct arena *arena)
{
    SCOPED(buffer_release_secret) struct buffer out = {0};
    buffer_format(&out, "%d %d %d ", auth->type, auth->client_auth, auth->grant);
    if (auth->revision)
        buffer_format(&out, "%" PRId64 " ", auth->revision);
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (i < ALWAYS_SPELLED || text_at(auth, texts[i])->length)
            spell_text(&out, *text_at(auth, texts[i]));
    if (fixed_identity(auth).length)
        spell_text(&out, fixed_identity(auth));
    spell_pairs(&out, &auth->params);
    spell_pairs(&out, &auth->token_headers);
    return (struct secret){arena_copy(arena, buffer_slice(&out))};
}

struct secret authorization_bearer(const struct auth_settings *auth, struct secret token, struct arena *arena)
{
    return (struct secret){ARENA_JOIN(arena, auth->prefix, token.revealed)};
}

struct secret authorization_basic(struct slice username, struct secret password, struct arena *arena)
{
    SCOPED(buffer_release_secret) struct buffer encoded = {0};
    buffer_append_base64(&encoded, ARENA_JOIN(arena, username, SLICE(":"), password.revealed));
    return (struct secret){ARENA_JOIN(arena, SLICE("Basic "), buffer_slice(&encoded))};
}

struct secret authorization_fixed(const struct auth_settings *auth, struct arena *arena)
{
    if (auth->type == AUTH_AWS)
        return aws_keys_join(
            (struct aws_keys){auth->username.value.revealed, auth->password.value, auth->token.value}, arena);
    if (auth->type == AUTH_BASIC)
        return authorization_basic(auth->username.value.revealed, auth->password.value, arena);
    if (header_is_value(auth->token.value.revealed))
        return authorization_bearer(auth, auth->token.value, arena);
    return (struct secret){0};
}
