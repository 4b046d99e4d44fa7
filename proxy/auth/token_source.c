#include "proxy/auth/token_source.h"

#include "certs/jwt.h"
#include "policy/aws/source.h"
#include "policy/token/form.h"
#include "policy/token/login.h"
#include "proxy/io/loop.h"
#include "proxy/io/random.h"

/* Empty if the key cannot sign, which the issuer will then refuse. The settings' check rules that out. */
static struct secret make_assertion(const struct auth_settings *auth, EVP_PKEY *key, enum assertion_use use,
                                    struct arena *arena)
{
    struct uuid id = random_key();
    struct slice claims = assertion_claims(auth, use, wall_now(), uuid_slice(&id), arena);
    return jwt_sign(key, auth->key_id, claims, arena);
}

static struct token_message compose_oauth2(const struct auth_settings *auth,
                                           const struct token_inputs *inputs, struct arena *arena)
{
    struct token_proofs proofs = {.refresh_token = inputs->refresh_token};
    if (auth->grant == GRANT_JWT_BEARER)
        proofs.grant_assertion = make_assertion(auth, inputs->key, ASSERTION_FOR_GRANT, arena);
    if (auth->client_auth == CLIENT_AUTH_PRIVATE_KEY_JWT)
        proofs.client_assertion = make_assertion(auth, inputs->key, ASSERTION_FOR_CLIENT, arena);
    if (auth->client_auth == CLIENT_AUTH_ASSERTION)
        proofs.client_assertion = inputs->identity_token;
    struct token_form form = token_form(auth, &proofs, arena);

    struct token_message message = {.method = SLICE("POST"), .body = form.body};
    headers_add(&message.headers, arena, SLICE("Content-Type"), form.content_type);
    /* Some issuers answer with a form unless they are asked for JSON. */
    headers_add(&message.headers, arena, SLICE("Accept"), SLICE("application/json"));
    if (form.authorization.revealed.length)
        headers_add(&message.headers, arena, SLICE("Authorization"), form.authorization.revealed);

    const struct secret sent[] = {
        auth->client_secret.value, auth->refresh_token.value, form.authorization,      proofs.refresh_token,
        proofs.grant_assertion,    proofs.client_assertion,   {auth->token_url.query},
    };
    size_t count = COUNT_OF(sent);
    struct secret *secrets =
        ARENA_NEW(arena, struct secret, count + auth->params.count + auth->token_headers.count);
    memcpy(secrets, sent, sizeof sent);
    HEADERS_FOREACH (param, &auth->params)
        secrets[count++].revealed = param->value;
    HEADERS_FOREACH (header, &auth->token_headers)
        secrets[count++].revealed = header->value;
    message.known = (struct secrets){secrets, count};
    return message;
}

static struct token_reply read_oauth2(const struct auth_settings *auth, int status, struct slice body,
                                      struct secrets known, struct arena *arena)
{
    (void)auth;
    return token_reply_read(status, body, known.items, known.count, arena);
}

static struct token_message compose_aws(const struct auth_settings *auth, const struct token_inputs *inputs,
                                        struct arena *arena)
{
    struct token_message message = {.method = SLICE("GET"), .known = {&inputs->identity_token, 1}};
    struct slice identity = inputs->identity_token.revealed;
    if (aws_assumes_role(auth)) {
        message.method = SLICE("POST");
        message.body = aws_role_form(auth, inputs->identity_token, arena);
        headers_add(&message.headers, arena, SLICE("Content-Type"),
                    SLICE("application/x-www-form-urlencoded"));
    } else if (identity.length && header_is_value(identity)) {
        headers_add(&message.headers, arena, SLICE("Authorization"), identity);
    }
    return message;
}

static struct token_message compose_login(const struct auth_settings *auth, const struct token_inputs *inputs,
                                          struct arena *arena)
{
    struct token_message message = {.method = auth->method, .body = auth->body};
    headers_add(&message.headers, arena, SLICE("Accept"), SLICE("application/json"));
    if (auth->body.revealed.length)
        headers_add(&message.headers, arena, SLICE("Content-Type"), SLICE("application/json"));
    if (inputs->key) {
        struct secret jwt = make_assertion(auth, inputs->key, ASSERTION_FOR_LOGIN, arena);
        headers_add(&message.headers, arena, SLICE("Authorization"),
                    ARENA_JOIN(arena, SLICE("Bearer "), jwt.revealed));
    }
    return message;
}

static struct token_reply read_login(const struct auth_settings *auth, int status, struct slice body,
                                     struct secrets known, struct arena *arena)
{
    (void)known; /* nothing of the reply is shown */
    return login_reply_read(auth, status, body, arena);
}

static const struct token_source sources[] = {
    [AUTH_AWS] = {compose_aws, aws_keys_read},
    [AUTH_OAUTH2] = {compose_oauth2, read_oauth2},
    [AUTH_LOGIN] = {compose_login, read_login},
};

const struct token_source *token_source_of(const struct auth_settings *auth)
{
    assert(auth->type < COUNT_OF(sources) && sources[auth->type].compose);
    return &sources[auth->type];
}
