#include "policy/settings/table/rules.h"

#include "policy/aws/answer.h"
#include "policy/aws/source.h"
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/secret_text.h"
#include "policy/settings/started.h"
#include "policy/value/key_file.h"
#include "policy/value/spelling.h"

void fail_member(struct reader *reader, const struct node *object, const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct slice problem = arena_format_list(&reader->scratch, format, arguments);
    va_end(arguments);
    struct node member = node_member(object, key);
    reader_fail(reader, &member, "%s", problem.data);
}

/* The key must be written if, and only if, `needed`. `when` says what needs it. */
static void need_only(struct reader *reader, const struct node *object, const char *key, bool needed,
                      const char *when)
{
    if (node_has(object, key) != needed)
        fail_member(reader, object, key, "%s %s", needed ? "is required when" : "applies only when", when);
}

static void allow_only(struct reader *reader, const struct node *object, const char *key, bool allowed,
                       const char *when)
{
    if (!allowed)
        need_only(reader, object, key, false, when);
}

/* The default has room for many connections in trouble, which is no reason to press one API harder. */
static int64_t slots_for_each(const struct node *top, const struct runs_settings *runs)
{
    struct node written = node_member(top, "runs");
    return node_has(&written, "slots") ? runs->slots : 48;
}

void finish_top(struct reader *reader, const struct node *node, void *target)
{
    struct settings *settings = target;
    settings->runs.slots_each = slots_for_each(node, &settings->runs);
    listeners_refuse_clashes(reader);
    on_end_check_functions(reader);
    const struct started *started = reader->input->started;
    const char *exposed = started ? started_exposed_address(started) : NULL;
    if (exposed && !node_has(node, "clientToken"))
        fail_member(reader, node, "clientToken", "is required while %s is open, which it is until a restart",
                    exposed);
}

/* A choice that was refused is left at its first value, which must not bring errors of its own. */
static bool is_refused(const struct node *object, const char *key, int value, const char *first)
{
    const cJSON *json = node_member(object, key).json;
    return value == 0 && cJSON_IsString(json) && strcmp(json->valuestring, first) != 0;
}

static void place_credential(struct auth_settings *auth, const struct node *node)
{
    if (auth->type == AUTH_BASIC)
        auth->header = SLICE("Authorization");
    else if (!node_has(node, "prefix") && slice_equals_caseless(auth->header, SLICE("Authorization")))
        auth->prefix = SLICE("Bearer ");
}

/* It is a tenant's, and so is judged with each tenant, or it has been refused. */
static bool key_is_unknown(const struct auth_settings *auth, const struct node *node)
{
    return node_has(node, "privateKey") && !auth->private_key.value.revealed.length;
}

/* What the settings write counts before what the file has. */
static struct key_file take_key_file(struct reader *reader, const struct node *node,
                                     struct auth_settings *auth)
{
    struct key_file file = key_file_read(auth->private_key.value, reader->arena);
    auth->account = file.account;
    if (!node_has(node, "keyId"))
        auth->key_id = file.key_id;
    return file;
}

static void place_issuer(struct reader *reader, const struct node *node, struct auth_settings *auth,
                         struct key_file file)
{
    auth->token_url_key = "tokenUrl";
    if (node_has(node, "tokenUrl"))
        return;
    auth->token_url_key = "privateKey";
    struct node key = node_member(node, "privateKey");
    struct node uri = {.parent = &key, .key = "token_uri"};
    if (file.token_url.length)
        kind_url.parse(reader, &uri, &(struct setting){.kind = &kind_url},
                       (struct credential){.value = {file.token_url}}, &auth->token_url);
    else if (!key_is_unknown(auth, node))
        fail_member(reader, node, "tokenUrl", "is required when no key file in \"privateKey\" supplies it");
}

static void check_jwt_settings(struct reader *reader, const struct node *node, bool signs, const char *when)
{
    allow_only(reader, node, "keyId", signs, when);
    allow_only(reader, node, "claims", signs, when);
    allow_only(reader, node, "assertionMs", signs, when);
}

static void refuse_own_authorization(struct reader *reader, const struct node *node,
                                     const struct auth_settings *auth, const char *maker)
{
    if (headers_find_kind(&auth->token_headers, HEADER_AUTHORIZATION))
        fail_member(reader, node, "headers", "cannot set Authorization beside %s, which makes that header",
                    maker);
}

static void finish_oauth2(struct reader *reader, const struct node *node, struct auth_settings *auth)
{
    place_issuer(reader, node, auth, take_key_file(reader, node, auth));
    if (auth->account.length && !node_has(node, "grant") && !node_has(node, "clientAuth")) {
        fail_member(reader, node, "grant",
                    "is required with a key file: set it to \"jwt_bearer\", and \"clientAuth\" to \"none\"");
        return;
    }
    if (is_refused(node, "grant", (int)auth->grant, "client_credentials") ||
        is_refused(node, "clientAuth", (int)auth->client_auth, "basic"))
        return;
    bool sends_secret = auth->client_auth == CLIENT_AUTH_BASIC || auth->client_auth == CLIENT_AUTH_BODY;
    bool signs = auth->client_auth == CLIENT_AUTH_PRIVATE_KEY_JWT || auth->grant == GRANT_JWT_BEARER;
    const char *signing = "\"clientAuth\" is \"private_key_jwt\" or \"grant\" is \"jwt_bearer\"";
    struct node claims = node_member(node, "claims");
    bool anonymous = auth->grant == GRANT_JWT_BEARER && auth->client_auth == CLIENT_AUTH_NONE;
    bool has_issuer = node_has(&claims, "iss") || auth->account.length || key_is_unknown(auth, node);
    if (!node_has(node, "clientId") && !(anonymous && has_issuer))
        fail_member(reader, node, "clientId", "is required%s",
                    anonymous ? ", unless \"claims\" has \"iss\" or a key file has \"client_email\"" : "");
    if (auth->grant == GRANT_JWT_BEARER && !node_has(node, "clientAuth") && !node_has(node, "clientSecret"))
        fail_member(reader, node, "clientSecret",
                    "is required, unless \"clientAuth\" is \"none\" or \"private_key_jwt\"");
    else
        need_only(reader, node, "clientSecret", sends_secret,
                  "\"clientAuth\" is \"basic\" (the default) or \"body\"");
    need_only(reader, node, "refreshToken", auth->grant == GRANT_REFRESH_TOKEN,
              "\"grant\" is \"refresh_token\"");
    need_only(reader, node, "privateKey", signs, signing);
    need_only(reader, node, "clientAssertion", auth->client_auth == CLIENT_AUTH_ASSERTION,
              "\"clientAuth\" is \"assertion\"");
    check_jwt_settings(reader, node, signs, signing);
    if (auth->client_auth == CLIENT_AUTH_BASIC)
        refuse_own_authorization(reader, node, auth, "\"clientAuth\" \"basic\" (the default)");
}

static void finish_login(struct reader *reader, const struct node *node, struct auth_settings *auth)
{
    auth->token_url_key = "url";
    take_key_file(reader, node, auth);
    struct slice type = headers_get(&auth->token_headers, SLICE("Content-Type"));
    if (node_has(node, "body") &&
        slice_starts_with_caseless(type, SLICE("application/x-www-form-urlencoded")))
        fail_member(reader, node, "body", "is sent as JSON, so \"headers\" cannot call it a form");
    bool signs = node_has(node, "privateKey");
    check_jwt_settings(reader, node, signs, "\"privateKey\" is set");
    if (signs)
        refuse_own_authorization(reader, node, auth, "\"privateKey\"");
    const char *const structural[] = {"method", "tokenAt", "expiresAt"};
    for (size_t i = 0; i < COUNT_OF(structural); i++) {
        struct node member = node_member(node, structural[i]);
        if (reference_is_tenants(&member))
            reader_fail(reader, &member, SAME_FOR_ALL_TENANTS);
    }
}

void finish_auth(struct reader *reader, const struct node *node, void *target)
{
    struct auth_settings *auth = target;
    if (auth->type == AUTH_AWS) {
        finish_aws(reader, node, auth);
        return;
    }
    place_credential(auth, node);
    const char *problem = secret_prefix_problem(auth->token.value.revealed, auth->prefix);
    if (problem)
        fail_member(reader, node, "token", "%s", problem);
    if (auth->type == AUTH_OAUTH2)
        finish_oauth2(reader, node, auth);
    else if (auth->type == AUTH_LOGIN)
        finish_login(reader, node, auth);
}

void finish_tls(struct reader *reader, const struct node *node, void *target)
{
    const struct tls_settings *tls = target;
    need_only(reader, node, "key", node_has(node, "cert"), "\"cert\" is set");
    struct node key = node_member(node, "key");
    if (tls->cert.length && tls->key.revealed.length)
        reference_check(reader, &key, MATERIAL_KEY, tls->key.revealed, tls->cert);
}

/* Such a flag is false on every page but the last, so as `more` it would end a walk at its first. */
static bool marks_the_end(struct slice pointer)
{
    static const char *const names[] = {"done",         "is_done",  "is_last",
                                        "is_last_page", "finished", "end_of_stream"};
    const char *slash = pointer.length ? strrchr(pointer.data, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(names); i++)
        if (names_are_alike(slice_of(slash + 1), slice_of(names[i])))
            return true;
    return false;
}

void finish_paginate(struct reader *reader, const struct node *node, void *target)
{
    const struct paging_settings *paging = target;
    if (marks_the_end(paging->more))
        fail_member(
            reader, node, "more",
            "must be true while there are more pages, but this flag is true on the last; leave \"more\" out");
    if (paging->type != PAGING_CURSOR && paging->type != PAGING_OFFSET && paging->type != PAGING_PAGE)
        return;
    if (paging->type == PAGING_CURSOR &&
        node_has(node, "next") + node_has(node, "header") + node_has(node, "lastItem") != 1)
        reader_fail(reader, node,
                    "must say where the cursor is, with one of \"next\", \"header\" and \"lastItem\"");
    if (node_has(node, "param") == node_has(node, "bodyParam"))
        reader_fail(reader, node,
                    "must say how a page is asked for, with one of \"param\" and \"bodyParam\"");
}

/* Headers that Postern would have to choose between. */
static void check_headers(struct reader *reader, const struct node *owner,
                          const struct connection_settings *connection, const struct policy *policy)
{
    struct slice key = policy->idempotency_header;
    if (key.length && slice_equals_caseless(key, connection->auth.header))
        reader_fail(reader, owner, "cannot send its idempotency key in the header that \"auth\" makes");
    struct node headers = node_member(owner, "headers");
    if (!cJSON_IsObject(headers.json))
        return;
    NODE_FOREACH (header, &headers) {
        struct slice name = slice_of(header.key);
        if (name.length && slice_equals_caseless(name, connection->auth.header))
            reader_fail(reader, &header, "cannot be set beside \"auth\", which makes this header");
        else if (name.length && slice_equals_caseless(name, policy->idempotency_header))
            reader_fail(reader, &header, "cannot be set: every call would have the same idempotency key");
    }
}

static bool is_plaintext(const struct connection_settings *connection, const struct url *url)
{
    struct slice proxy = connection->proxy.url.host;
    return !connection->allow_plaintext && url->host.length && !url->secure &&
           (!host_is_loopback(url->host) || (proxy.length && !host_is_loopback(proxy)));
}

#define UNENCRYPTED \
    "would carry credentials unencrypted beyond this machine; use https://, or set \"allowPlaintext\": true"
#define PLAINTEXT_PROBLEM UNENCRYPTED " on the connection"

static void check_plaintext(struct reader *reader, const struct node *node,
                            const struct connection_settings *connection)
{
    struct node auth = node_member(node, "auth");
    if (auth.json && is_plaintext(connection, &connection->base_url))
        fail_member(reader, node, "baseUrl", PLAINTEXT_PROBLEM);
    const struct url *issuer = &connection->auth.token_url;
    bool is_agents = aws_asks_agent(&connection->auth) &&
                     (host_is_loopback(issuer->host) || aws_is_agent_host(issuer->host));
    const char *const issuer_keys[] = {connection->auth.token_url_key, "stsUrl", "credentialsUrl"};
    for (size_t i = 0; i < COUNT_OF(issuer_keys); i++)
        if (issuer_keys[i] && node_has(&auth, issuer_keys[i]) && !is_agents &&
            is_plaintext(connection, issuer))
            fail_member(reader, &auth, issuer_keys[i], PLAINTEXT_PROBLEM);
}

/* Returns those of `pairs` that are credentials. They were read from `owner`'s member `key`. */
static struct headers check_credentials(struct reader *reader, const struct node *owner, const char *key,
                                        const struct headers *pairs,
                                        const struct connection_settings *connection)
{
    struct headers credentials = {0};
    struct node object = node_member(owner, key);
    if (!cJSON_IsObject(object.json))
        return credentials;
    size_t next = 0; /* `pairs` are in the members' order, without any that were refused */
    NODE_FOREACH (member, &object) {
        if (next == pairs->count || strcmp(pairs->items[next].name.data, member.key) != 0)
            continue;
        struct header pair = pairs->items[next++];
        if (!pair_is_credential(&member))
            continue;
        headers_append(&credentials, reader->arena, pair);
        if (is_plaintext(connection, &connection->base_url))
            reader_fail(reader, &member, "is a credential, so baseUrl " PLAINTEXT_PROBLEM);
    }
    return credentials;
}

void finish_traces(struct reader *reader, const struct node *node, void *target)
{
    const struct traces_settings *traces = target;
    const struct url *url = &traces->url;
    bool is_exposed =
        !traces->allow_plaintext && url->host.length && !url->secure && !host_is_loopback(url->host);
    struct node headers = node_member(node, "headers");
    if (!cJSON_IsObject(headers.json))
        return;
    NODE_FOREACH (header, &headers) {
        struct slice name = slice_of(header.key);
        if (slice_equals_caseless(name, SLICE("Content-Type")) ||
            header_kind_of(name) == HEADER_CONTENT_ENCODING)
            reader_fail(reader, &header, "cannot be set: spans are sent as JSON, uncompressed");
        else if (is_exposed && (pair_is_credential(&header) || header_kind_of(name) == HEADER_AUTHORIZATION))
            reader_fail(reader, &header, "is a credential, so url " UNENCRYPTED " in \"traces\"");
    }
}

#define SIGN_NEEDS_KEY "a signature's id is the idempotency key"

void check_sending(struct reader *reader, const struct node *node, struct connection_settings *connection)
{
    check_plaintext(reader, node, connection);
    check_credentials(reader, node, "headers", &connection->headers, connection);
    connection->query_credentials = check_credentials(reader, node, "query", &connection->query, connection);
}

void finish_connection(struct reader *reader, const struct node *node, void *target)
{
    struct connection_settings *connection = target;
    struct whole_connection *whole = OWNER_OF(connection, struct whole_connection, settings);
    whole->policy = layers_for_connection(reader, node, &whole->written);
    if (connection->auth.type == AUTH_AWS)
        aws_add_treat_rules(&whole->policy.treat, reader->arena);
    if (connection->tenants)
        finish_pattern(reader, node, connection);
    check_sending(reader, node, connection);
    check_headers(reader, node, connection, connection->policy);
    connection->signs = node_has(node, "sign");
    if (connection->signs && !connection->policy->idempotency_header.length)
        fail_member(reader, node, "sign", "needs an \"idempotencyHeader\" that is not null: " SIGN_NEEDS_KEY);
}

void finish_function(struct reader *reader, const struct node *node, void *target)
{
    struct function_settings *function = target;
    const struct connection_settings *connection = function->connection;
    function->policy = layers_for_function(reader, node, connection);
    function->writes =
        (struct own_policy){node_has(node, "treat"), node_has(node, "expect"), node_has(node, "idempotent")};
    if (!connection)
        return;
    if (connection->auth.type == AUTH_AWS)
        aws_add_treat_rules(&function->policy.treat, reader->arena);
    function->header_credentials = check_credentials(reader, node, "headers", &function->headers, connection);
    function->query_credentials = check_credentials(reader, node, "query", &function->query, connection);
    check_headers(reader, node, connection, &function->policy);
    check_shared_pairs(reader, node, connection);
    if (connection->signs && cJSON_IsNull(node_member(node, "idempotencyHeader").json))
        fail_member(reader, node, "idempotencyHeader",
                    "cannot be null on a connection with \"sign\": " SIGN_NEEDS_KEY);
}
