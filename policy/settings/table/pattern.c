/* The rules of a connection with `tenants`. Above all: a tenant must not be able to have a credential that is
 * not its own sent to a host of its choice. */
#include "policy/settings/read/reference.h"
#include "policy/settings/secret_text.h"
#include "policy/settings/started.h"
#include "policy/settings/table/rules.h"

static bool is_tenants(const struct node *object, const char *key)
{
    struct node member = node_member(object, key);
    return reference_is_tenants(&member);
}

static bool is_shared(const struct node *object, const char *key)
{
    return node_has(object, key) && !is_tenants(object, key);
}

static void refuse_shared(struct reader *reader, const struct node *object, const char *key, const char *url)
{
    fail_member(
        reader, object, key,
        "is not the tenant's own, and would be used at whatever %s a tenant supplies; list the hosts that "
        "may have it in \"tenants\": {\"hosts\": [...]}",
        url);
}

/* One that is written into the file is no less secret. But where the name leaves a doubt, it is taken for a
 * secret only if it is kept out of the file. */
static bool may_be_secret(const struct node *pair)
{
    return name_marks_credential(pair->key) || strcasecmp(pair->key, "Cookie") == 0 ||
           (reference_is_outside(pair) && name_hints_at_secret(pair->key));
}

static void refuse_shared_pairs(struct reader *reader, const struct node *owner, const char *key,
                                const char *url)
{
    struct node pairs = node_member(owner, key);
    if (!cJSON_IsObject(pairs.json))
        return;
    NODE_FOREACH (pair, &pairs)
        if (may_be_secret(&pair) && !reference_is_tenants(&pair))
            refuse_shared(reader, &pairs, pair.key, url);
}

void check_shared_pairs(struct reader *reader, const struct node *owner,
                        const struct connection_settings *pattern)
{
    if (!connection_goes_anywhere(pattern))
        return;
    refuse_shared_pairs(reader, owner, "headers", "baseUrl");
    refuse_shared_pairs(reader, owner, "query", "baseUrl");
}

/* Many APIs take a key as one half, and a fixed word or nothing as the other. */
static const char *shared_half(const struct node *node, const struct auth_settings *auth)
{
    if (is_shared(node, "password") && auth->password.value.revealed.length)
        return "password";
    struct node username = node_member(node, "username");
    bool is_word = is_tenants(node, "password") && !reference_is_outside(&username);
    return is_shared(node, "username") && !is_word ? "username" : NULL;
}

/* Nothing says what a login's members mean, so all that is kept out of the file counts as a secret, and so
 * does all that is written below a name that marks one. */
static bool holds_shared_secret(const struct node *node, bool is_marked)
{
    if (reference_names_source(node))
        return !reference_is_tenants(node);
    if (!node->json || !node->json->child)
        return is_marked && (cJSON_IsString(node->json) || cJSON_IsRaw(node->json));
    NODE_FOREACH (member, node)
        if (holds_shared_secret(&member, is_marked || (member.key && may_be_secret(&member))))
            return true;
    return false;
}

/* The setting by which a login presents what is not the tenant's own, or NULL. */
static const char *shared_proof(const struct node *node)
{
    if (is_shared(node, "privateKey"))
        return "privateKey";
    const char *const parts[] = {"headers", "body", "claims"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct node part = node_member(node, parts[i]);
        if (holds_shared_secret(&part, false))
            return parts[i];
    }
    return NULL;
}

/* A login's token is the tenant's own if the tenant has a part in the login, and no shared secret has. */
static const char *shared_login(const struct node *node, const struct auth_settings *auth)
{
    const char *proof = shared_proof(node);
    if (proof)
        return proof;
    if (auth->token_url.query.length) /* which may hold a key */
        return "url";
    const char *const parts[] = {"url", "headers", "body", "privateKey"};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        struct node part = node_member(node, parts[i]);
        if (reference_has_tenants(&part))
            return NULL;
    }
    return "type";
}

/* The setting by which the value that goes to the API is not the tenant's own, or NULL. */
static const char *shared_credential(const struct node *node, const struct auth_settings *auth)
{
    if (auth->type == AUTH_NONE)
        return NULL;
    if (auth->type == AUTH_BASIC)
        return shared_half(node, auth);
    if (auth->type == AUTH_LOGIN)
        return shared_login(node, auth);
    if (is_shared(node, "sessionToken"))
        return "sessionToken";
    /* A token is whose the grant is. */
    const char *const grants[] = {"token",           "refreshToken", "privateKey",      "clientSecret",
                                  "clientAssertion", "clientId",     "secretAccessKey", "webIdentityToken"};
    for (size_t i = 0; i < COUNT_OF(grants); i++)
        if (node_has(node, grants[i]))
            return is_shared(node, grants[i]) ? grants[i] : NULL;
    return "type";
}

static void check_shared_auth(struct reader *reader, const struct node *node,
                              const struct connection_settings *pattern)
{
    const char *shared = shared_credential(node, &pattern->auth);
    if (shared && pattern->tenants->supply_base_url)
        refuse_shared(reader, node, shared, "baseUrl");
    if (!pattern->tenants->supply_token_url)
        return;
    if (pattern->auth.type == AUTH_LOGIN) {
        if (shared_proof(node))
            refuse_shared(reader, node, shared_proof(node), "url");
        return;
    }
    const char *const secrets[] = {"clientSecret", "clientAssertion", "privateKey"};
    for (size_t i = 0; i < COUNT_OF(secrets); i++)
        if (is_shared(node, secrets[i]))
            refuse_shared(reader, node, secrets[i], "tokenUrl");
    refuse_shared_pairs(reader, node, "params", "tokenUrl");
    refuse_shared_pairs(reader, node, "headers", "tokenUrl");
}

static void require_store_key(struct reader *reader, const struct node *node)
{
    const struct started *started = reader->input->started;
    if (!node_has(reader->top, "storeKey"))
        fail_member(reader, node, "tenants",
                    "needs the top-level \"storeKey\", which seals their values; `openssl rand -base64 32` "
                    "makes one");
    else if (started && !started_has_store_key(started))
        fail_member(reader, node, "tenants",
                    "needs a \"storeKey\", and Postern started without one: restart it");
}

void finish_pattern(struct reader *reader, const struct node *node, const struct connection_settings *pattern)
{
    struct tenants_settings *tenants = (struct tenants_settings *)pattern->tenants;
    require_store_key(reader, node);
    struct node auth = node_member(node, "auth");
    tenants->supply_base_url = is_tenants(node, "baseUrl");
    tenants->supply_token_url = pattern->auth.token_url_key && is_tenants(&auth, pattern->auth.token_url_key);
    if (reader->input->file)
        tenants->config_file = arena_copy(reader->arena, slice_of(reader->input->file)).data;
    if (is_shared(&auth, "refreshToken"))
        fail_member(reader, &auth, "refreshToken",
                    "must be {\"tenant\": \"NAME\"}: each tenant refreshes by itself, and would spend the "
                    "others' token");
    check_shared_pairs(reader, node, pattern);
    if (!tenants->hosts.count)
        check_shared_auth(reader, &auth, pattern);
}
