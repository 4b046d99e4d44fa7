/* A connection's settings. */
#include "policy/settings/table/rows.h"

static const char *const auth_types[] = {[AUTH_BEARER] = "bearer",
                                         [AUTH_BASIC] = "basic",
                                         [AUTH_OAUTH2] = "oauth2",
                                         [AUTH_LOGIN] = "login",
                                         [AUTH_AWS] = "aws"};
static const char *const client_auths[] = {
    [CLIENT_AUTH_BASIC] = "basic",
    [CLIENT_AUTH_BODY] = "body",
    [CLIENT_AUTH_PRIVATE_KEY_JWT] = "private_key_jwt",
    [CLIENT_AUTH_NONE] = "none",
    [CLIENT_AUTH_ASSERTION] = "assertion",
};
static const char *const grants[] = {
    [GRANT_CLIENT_CREDENTIALS] = "client_credentials",
    [GRANT_REFRESH_TOKEN] = "refresh_token",
    [GRANT_JWT_BEARER] = "jwt_bearer",
};
static const char *const token_formats[] = {[FORMAT_FORM] = "form", [FORMAT_JSON] = "json"};

#define NEEDED_BY(type) .only = VARIANT(type), .required = VARIANT(type)
#define OAUTH2 .only = VARIANT(AUTH_OAUTH2)
#define AWS .only = VARIANT(AUTH_AWS)
#define LOGIN .only = VARIANT(AUTH_LOGIN)
#define OAUTH2_OR_LOGIN .only = (VARIANT(AUTH_OAUTH2) | VARIANT(AUTH_LOGIN))
#define WITH_TOKEN .only = (VARIANT(AUTH_BEARER) | VARIANT(AUTH_OAUTH2) | VARIANT(AUTH_LOGIN))

#define STRUCT struct auth_settings
static const struct setting auth_settings[] = {
    {"type", &kind_choice, FIELD(type), "The sort of credential.", CHOICES(auth_types, AUTH_BEARER),
     REQUIRED},
    {"token", &kind_token, FIELD(token), "Sent in `header`, after `prefix`.", NEEDED_BY(AUTH_BEARER)},
    {"header", &kind_added_header, FIELD(header), "The header that carries the token.",
     DEFAULT("Authorization"), WITH_TOKEN},
    {"prefix", &kind_prefix, FIELD(prefix),
     "What goes before the token: by default `\"Bearer \"` in `Authorization`, and nothing in another "
     "header.",
     WITH_TOKEN},
    {"username", &kind_user_name, FIELD(username), "Sent as `Authorization: Basic`.", NEEDED_BY(AUTH_BASIC)},
    {"password", &kind_password, FIELD(password), "Sent with `username`.", NEEDED_BY(AUTH_BASIC)},
    {"tokenUrl", &kind_url, FIELD(token_url),
     "The issuer's token endpoint. Required, unless a key file supplies it.", OAUTH2},
    {"clientId", &kind_id, FIELD(client_id),
     "The client's id. Only `jwt_bearer`, with `clientAuth` `none` and an `iss` claim or a key file, does "
     "without.",
     OAUTH2},
    {"clientSecret", &kind_secret, FIELD(client_secret), "For `clientAuth` `basic` and `body`.", OAUTH2},
    {"clientAssertion", &kind_token, FIELD(identity_token),
     "For `clientAuth` `assertion`: a JWT that the platform issued. A file is read for each token request.",
     OAUTH2},
    {"scope", &kind_line, FIELD(scope), "The scopes to ask for, with spaces between them.", OAUTH2},
    {"params", &kind_parameters, FIELD(params), "Further fields of the token request, such as `audience`.",
     OAUTH2},
    {"format", &kind_choice, FIELD(format), "How the token request's fields are written.",
     CHOICES(token_formats, FORMAT_FORM), DEFAULT("form"), OAUTH2},
    {"clientAuth", &kind_choice, FIELD(client_auth), "How the client proves itself to the issuer.",
     CHOICES(client_auths, CLIENT_AUTH_BASIC), DEFAULT("basic"), OAUTH2},
    {"grant", &kind_choice, FIELD(grant), "What is exchanged for a token.",
     CHOICES(grants, GRANT_CLIENT_CREDENTIALS), DEFAULT("client_credentials"), OAUTH2},
    {"refreshToken", &kind_token, FIELD(refresh_token),
     "The first refresh token, for the `refresh_token` grant. Another one starts afresh.", OAUTH2,
     .needs_store = true},
    {"url", &kind_url, FIELD(token_url), "Where to log in.", NEEDED_BY(AUTH_LOGIN)},
    {"method", &kind_method, FIELD(method), "The login's method.", DEFAULT("POST"), LOGIN},
    {"headers", &kind_headers, FIELD(token_headers),
     "Headers of the request for a token, in place of Postern's of the same name.", OAUTH2_OR_LOGIN},
    {"body", &kind_secret_json, FIELD(body),
     "The login's JSON. Any string in it may come from `env` or `file`.", LOGIN},
    {"tokenAt", &kind_pointer, FIELD(token_at), "Where the reply has the token.", NEEDED_BY(AUTH_LOGIN)},
    {"expiresAt", &kind_pointer, FIELD(expires_at),
     "Where the reply has the token's end: seconds from now, an epoch time or a date.", LOGIN},
    {"privateKey", &kind_jwt_key, FIELD(private_key),
     "Signs the JWT of `private_key_jwt`, of `jwt_bearer`, or that a login carries as its bearer.",
     OAUTH2_OR_LOGIN},
    {"keyId", &kind_id, FIELD(key_id), "The JWT's `kid`.", OAUTH2_OR_LOGIN},
    {"claims", &kind_claims, FIELD(claims),
     "Further claims for the JWT. `oauth2` takes them as written, and reads no `env` or `file` in them.",
     OAUTH2_OR_LOGIN},
    {"assertionMs", &kind_number, FIELD(assertion_ms), "How long from now the JWT is good for.",
     RANGE(SECOND_MS, DAY_MS), DEFAULT(300000), OAUTH2_OR_LOGIN},
    {"region", &kind_aws_name, FIELD(aws.region),
     "The [AWS](aws.md) region to sign for, such as `us-east-1`.", NEEDED_BY(AUTH_AWS)},
    {"service", &kind_aws_name, FIELD(aws.service), "The service's signing name, such as `s3` or `sqs`.",
     NEEDED_BY(AUTH_AWS)},
    {"accessKeyId", &kind_token, FIELD(username),
     "The id of a fixed key. Set this, `roleArn` or `credentialsUrl`.", AWS},
    {"secretAccessKey", &kind_token, FIELD(password), "The secret of `accessKeyId`.", AWS},
    {"sessionToken", &kind_token, FIELD(token), "Goes with an `accessKeyId` that is temporary.", AWS},
    {"roleArn", &kind_id, FIELD(client_id), "The role whose keys STS gives for `webIdentityToken`.", AWS},
    {"webIdentityToken", &kind_token, FIELD(identity_token),
     "An OIDC token. A file is read again for each request to STS.", AWS},
    {"stsUrl", &kind_url, FIELD(token_url), "Where STS is, if not at the region's own endpoint.", AWS},
    {"credentialsUrl", &kind_url, FIELD(token_url),
     "The endpoint at which EKS or ECS gives a container its keys.", AWS},
    {"credentialsToken", &kind_token, FIELD(identity_token),
     "Sent to `credentialsUrl` as `Authorization`. A file is read again for each request.", AWS},
    {0},
};
static const struct section auth_section = {"auth", auth_settings, .typed = true, .finish = finish_auth};
#undef STRUCT

static const struct setting sign_settings[] = {
    {"secret", &kind_webhook_secrets, 0, sizeof(struct webhook_secrets),
     "The secret that the receiver checks with. Each one of a list signs, so that a secret can rotate.",
     REQUIRED},
    {0},
};
static const struct section sign_section = {"sign", sign_settings};

#define STRUCT struct tls_settings
static const struct setting tls_settings[] = {
    {"ca", &kind_certificates, FIELD(ca), "The certificates to trust, in place of the system's roots."},
    {"cert", &kind_certificates, FIELD(cert), "The client certificate, and then its chain."},
    {"key", &kind_tls_key, FIELD(key), "The unencrypted private key of `cert`."},
    {"serverName", &kind_host_name, FIELD(server_name),
     "The name to ask for and verify, in place of the URL's."},
    {0},
};
const struct section tls_section = {"tls", tls_settings, .finish = finish_tls};
#undef STRUCT

#define STRUCT struct circuit_settings
static const struct setting circuit_settings[] = {
    {"failures", &kind_number, FIELD(failures), "How many calls must fail in a row to open it.",
     RANGE(1, 1000000000), DEFAULT(5)},
    {"openMs", &kind_number, FIELD(open_ms), "How long it stays open before a probe.", RANGE(1, DAY_MS),
     DEFAULT(30000)},
    {0},
};
static const struct section circuit_section = {"circuit", circuit_settings};
#undef STRUCT

#define STRUCT struct rate
static const struct setting pace_settings[] = {
    {"limit", &kind_number, FIELD(limit), "The most asks in any span of `ms`.", RANGE(1, MOST_AT_ONCE),
     REQUIRED},
    {"ms", &kind_number, FIELD(ms), "The length of that span.", RANGE(1, DAY_MS), DEFAULT(1000)},
    {0},
};
static const struct section pace_section = {"pace", pace_settings};
#undef STRUCT

#define STRUCT struct tenants_settings
static const struct setting tenants_settings[] = {
    {"hosts", &kind_hosts, FIELD(hosts),
     "The only hosts that a tenant's URLs may name. Required if a credential that is not the tenant's own "
     "would go to one."},
    {"networks", &kind_networks, FIELD(networks),
     "Ranges of addresses that a tenant's URLs may reach beside the public internet."},
    {0},
};
static const struct section tenants_section = {"tenants", tenants_settings};
#undef STRUCT

static const char *const pause_scopes[] = {[PAUSE_RUN] = "run", [PAUSE_CONNECTION] = "connection"};
static const char *const http_versions[] = {[HTTP_AUTO] = "auto", [HTTP_1_1] = "1.1", [HTTP_2] = "2"};

#define STRUCT struct connection_settings
static const struct setting connection_settings[] = {
    /* First, since it decides how others are read. */
    {"tenants", &kind_tenants, offsetof(STRUCT, tenants), sizeof(void *),
     "Makes it a pattern for many [tenants](tenants.md), which are added while Postern runs. Needs a "
     "`storeKey`.",
     .section = &tenants_section, .needs_store = true},
    {"baseUrl", &kind_base_url, FIELD(base_url), "Where the API is. A call's path is added to it.", REQUIRED,
     .takes_tenant = true},
    {"environment", &kind_environment_name, FIELD(environment), "Whose window its calls count against.",
     DEFAULT("default")},
    {"listen", &kind_listen, FIELD(listen),
     "A listener of its own, for SDKs that take only a host and port. Changes on restart."},
    {"headers", &kind_headers, FIELD(headers),
     "Added to every ask, in place of the caller's of the same name.", .takes_tenant = true},
    {"query", &kind_parameters, FIELD(query),
     "Added to every ask, in place of the caller's of the same name.", .takes_tenant = true},
    {"auth", &kind_section, FIELD(auth),
     "The credential, which replaces the caller's header of the same name.", .section = &auth_section,
     .takes_tenant = true},
    {"sign", &kind_section, FIELD(sign_secrets), "Adds Standard Webhooks headers to every ask.",
     .section = &sign_section, .takes_tenant = true},
    {"tls", &kind_section, FIELD(tls), "Whom to trust, and who to be.", .section = &tls_section},
    {"circuit", &kind_section, FIELD(circuit), "Stops calls to an API that keeps failing.",
     .section = &circuit_section, .can_be_off = true, DEFAULT({})},
    {"pace", &kind_pace, FIELD(pace),
     "Spreads asks out by making them queue. `\"auto\"` follows the quota that the API publishes.",
     .section = &pace_section, .can_be_off = true},
    {"pauseScope", &kind_choice, FIELD(pause_scope), "What a `pauseOn` wait holds: one run, or every call.",
     CHOICES(pause_scopes, PAUSE_RUN), DEFAULT("run")},
    {"http", &kind_choice, FIELD(http), "The version of HTTP. On `http://`, `2` means prior knowledge.",
     CHOICES(http_versions, HTTP_AUTO), DEFAULT("auto")},
    {"maxConnections", &kind_number, FIELD(max_connections), "The most asks under way. Further ones queue.",
     RANGE(1, MOST_AT_ONCE), DEFAULT(256)},
    {"proxy", &kind_proxy, FIELD(proxy),
     "An outbound proxy. Proxy variables in the environment are never read."},
    {"allowPlaintext", &kind_boolean, FIELD(allow_plaintext),
     "Lets credentials, in `auth`, `headers` or `query`, go over `http://` beyond this machine, and lets "
     "tenants supply `http://` URLs.",
     DEFAULT(false)},
    {0},
};
const struct section connection_section = {"connection", connection_settings, .has_policy = true,
                                           .finish = finish_connection};
#undef STRUCT
