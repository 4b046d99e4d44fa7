/* A whole configuration, checked and with every default filled in. It never changes once it is built.
 *
 * Each environment, connection and function is a part, which can outlive the rest. Memory is wiped when it is
 * released. Every slice is also a C string, and an empty one was not set. */
#pragma once

#include "policy/guard/address.h"
#include "policy/json/clue.h"
#include "policy/settings/part.h"
#include "policy/value/fault.h"
#include "policy/value/headers.h"
#include "policy/value/map.h"
#include "policy/value/secret.h"
#include "policy/value/statuses.h"
#include "policy/value/url.h"

enum profile {
    PROFILE_CALL,
    PROFILE_EVENT
};

enum async_mode {
    ASYNC_OFF,
    ASYNC_ON,
    ASYNC_WAIT
};

/* Statuses and fault codes. */
struct outcomes {
    struct statuses statuses;
    uint32_t faults; /* bit `1 << code` */
};

struct retry_policy {
    int64_t times;
    struct statuses status;
    struct outcomes never;
    span_ms base_ms;
    span_ms max_ms;
    span_ms deadline_ms;
};

struct expectation {
    bool given;
    struct statuses statuses;
};

struct spans {
    const span_ms *items;
    size_t count;
};

struct treat_value {
    enum {
        TREAT_STRING,
        TREAT_NUMBER,
        TREAT_WORD /* true, false or null */
    } type;
    struct slice text; /* a string's has no quotes or escapes */
};

struct treat_values {
    const struct treat_value *items;
    size_t count;
};

/* Its pointers are not set when `data` is NULL. */
struct treat_rule {
    struct statuses status;
    struct slice at;
    struct clue clue; /* of `at` */
    struct slice header;
    struct treat_values is;
    struct slice wait_at;
    int64_t as;
    bool acted;
    bool on_aws_error; /* it matches one whose code means `as`; users cannot write such a rule */
};

struct treat_rules {
    const struct treat_rule *items;
    size_t count;
    bool read_bodies; /* some of them do */
};

struct connection_names {
    const struct slice *items;
    size_t count;
};

/* Already merged from the function, the connection, `defaults` and the profile. */
struct policy {
    enum profile profile;
    struct retry_policy retry;
    bool idempotent;
    span_ms idempotent_ms;           /* INT64_MAX is for ever */
    struct slice idempotency_header; /* empty sends none */
    span_ms connect_timeout_ms;
    span_ms timeout_ms;
    span_ms total_ms; /* INT64_MAX is none */
    struct treat_rules treat;
    struct expectation expect;
    struct statuses pause_on;
    struct connection_names fallback;
    bool fallback_after_send;
    enum async_mode async;
    struct spans redeliver_ms;
    struct slice on_end;   /* a function's name */
    int64_t on_end_states; /* bit `1 << state` */
};

/* A window or a pace. It is off when `limit` is 0. */
struct rate {
    int64_t limit;
    span_ms ms;
};

/* It is off when `failures` is 0. */
struct circuit_settings {
    int64_t failures;
    span_ms open_ms;
};

struct environment_settings {
    struct part part;
    struct slice name;
    struct rate window;
};

struct listen_address {
    struct slice text;      /* as written */
    struct slice unix_path; /* or else: */
    struct slice host;      /* an IPv6 address keeps its brackets */
    uint16_t port;          /* 0 takes any free one */
};

struct listen_addresses {
    const struct listen_address *items;
    size_t count;
};

/* Whether other machines may reach it: it is neither loopback nor a Unix socket. */
bool listen_address_is_exposed(const struct listen_address *address);

/* A credential, and the file that it was read from, if any. */
struct credential {
    struct secret value;
    struct slice file;
};

/* As written, with their "whsec_". */
struct webhook_secrets {
    const struct credential *items;
    size_t count;
};

enum auth_type {
    AUTH_NONE,
    AUTH_BEARER,
    AUTH_BASIC,
    AUTH_OAUTH2,
    AUTH_LOGIN,
    AUTH_AWS
};
enum client_auth {
    CLIENT_AUTH_BASIC,
    CLIENT_AUTH_BODY,
    CLIENT_AUTH_PRIVATE_KEY_JWT,
    CLIENT_AUTH_NONE,
    CLIENT_AUTH_ASSERTION
};
enum grant {
    GRANT_CLIENT_CREDENTIALS,
    GRANT_REFRESH_TOKEN,
    GRANT_JWT_BEARER
};

enum token_format {
    FORMAT_FORM,
    FORMAT_JSON
};

/* What an ask is signed for. Fixed keys are in `username`, `password` and `token`, and a role in `client_id`.
 */
struct aws_settings {
    struct slice region;
    struct slice service;
};

struct auth_settings {
    enum auth_type type;
    struct slice header; /* empty if the type is AUTH_NONE */
    struct slice prefix; /* of a token */
    struct credential token;
    struct credential username;
    struct credential password;

    struct url token_url;      /* where tokens are fetched, whatever the setting is called */
    const char *token_url_key; /* the setting that it comes from */
    struct headers token_headers;
    struct credential identity_token; /* the platform's proof of who we are, read afresh for each request */
    struct slice client_id;
    struct credential client_secret;
    struct slice scope;
    struct headers params; /* names and values, not encoded */
    enum client_auth client_auth;
    enum grant grant;
    struct credential refresh_token;
    struct credential private_key; /* PEM, or a key file */
    struct slice account;          /* whose key file it is */
    struct slice key_id;
    struct slice claims; /* the text of a JSON object */
    span_ms assertion_ms;
    enum token_format format;

    struct slice method;
    struct secret body; /* JSON */
    struct slice token_at;
    struct slice expires_at;

    struct aws_settings aws;

    int64_t revision; /* of a tenant's values: a token that was fetched under another is not used */
};

/* The type decides too, since a pattern has no URL if its tenants supply it. */
static inline bool auth_fetches_token(const struct auth_settings *auth)
{
    return auth->type == AUTH_OAUTH2 || auth->type == AUTH_LOGIN || auth->token_url.host.length > 0;
}

/* The contents of the files, in PEM. */
struct tls_settings {
    struct slice ca;
    struct slice cert;
    struct secret key;
    struct slice server_name;
};

enum http_version {
    HTTP_AUTO,
    HTTP_1_1,
    HTTP_2
};
enum pause_scope {
    PAUSE_RUN,
    PAUSE_CONNECTION
};

/* An outbound proxy. There is none when `url.host` is empty. */
struct proxy_settings {
    struct url url;
    struct secret user_info; /* "user:password" from the URL, still percent-encoded */
};

/* Names, each in lower case. One that starts with "*." stands for all below it. */
struct host_patterns {
    const struct slice *items;
    size_t count;
};

/* What makes a connection a pattern for many tenants. */
struct tenants_settings {
    struct host_patterns hosts;
    struct networks networks;

    struct headers values;   /* the names that each tenant fills, and the setting where each is used */
    bool supply_base_url;    /* each tenant chooses it */
    bool supply_token_url;   /* likewise */
    const char *config_file; /* the base of relative paths; may be NULL */
};

/* Zeroed, it is no tenant. */
struct tenant_identity {
    struct slice id;
    int64_t number;           /* no other tenant ever has it, not even a later one with the same id */
    int64_t revision;         /* grows with each change */
    struct slice limits_name; /* "shop@acme#7", with its number */
};

/* An ordinary connection, a pattern, or one tenant's copy of a pattern: see tenant.h. In a pattern, the
 * settings that its tenants fill are empty. */
struct connection_settings {
    struct part part; /* a tenant's is named "shop@acme" */
    struct slice name;
    const struct tenants_settings *tenants;    /* of a pattern and of its tenants; otherwise NULL */
    const struct connection_settings *pattern; /* of a tenant; otherwise NULL */
    struct tenant_identity tenant;
    struct url base_url;       /* only a tenant's may have a query, */
    struct headers base_query; /* which this has by names and values, not encoded */
    const struct environment_settings *environment;
    struct listen_addresses listen;
    struct headers headers;
    struct headers query;             /* names and values, not encoded */
    struct headers query_credentials; /* those of `query` that are */
    struct auth_settings auth;
    struct webhook_secrets sign_secrets;
    struct tls_settings tls;
    struct circuit_settings circuit;
    struct rate pace;
    bool pace_is_auto;
    enum pause_scope pause_scope;
    enum http_version http;
    int64_t max_connections;
    struct proxy_settings proxy;
    bool allow_plaintext;
    bool signs;                  /* it has `sign`, even if each tenant supplies the secret */
    const struct policy *policy; /* a tenant's is its pattern's */
    const struct policy
        *written; /* only what it writes itself, which its functions lay over another profile */
};

static inline bool connection_is_pattern(const struct connection_settings *connection)
{
    return connection->tenants && !connection->pattern;
}

/* The connection as the configuration has it. */
static inline const struct connection_settings *
connection_as_configured(const struct connection_settings *connection)
{
    return connection->pattern ? connection->pattern : connection;
}

/* Keys its pace, its pause and its quarter of a window, which may outlast a tenant that is deleted. */
static inline struct slice connection_limits_name(const struct connection_settings *connection)
{
    return connection->pattern ? connection->tenant.limits_name : connection->name;
}

/* Whether calls go to a URL that a tenant chose, on any host at all. */
static inline bool connection_goes_anywhere(const struct connection_settings *connection)
{
    return connection->tenants && connection->tenants->supply_base_url && !connection->tenants->hosts.count;
}

enum paging_type {
    PAGING_NONE,
    PAGING_LINK,
    PAGING_URL,
    PAGING_CURSOR,
    PAGING_OFFSET,
    PAGING_PAGE
};

/* The JSON Pointers among these are not set when `data` is NULL: the empty pointer is the whole value. */
struct paging_settings {
    enum paging_type type;
    struct slice items;
    struct slice next;
    struct slice last_item;
    struct slice body_param;
    struct slice more;
    struct slice errors;
    struct slice keep;
    struct slice header;
    struct slice param;
    int64_t start;
    int64_t max_pages;
    bool omits_empty;
};

struct function_settings {
    struct part part;
    struct slice name;
    const struct connection_settings *connection;
    struct slice method;
    struct slice path;                /* with its {parameters} */
    struct headers query;             /* names and values, not encoded */
    struct headers query_credentials; /* those of `query` that are */
    struct headers headers;
    struct headers header_credentials; /* those of `headers` that are */
    struct slice body;                 /* JSON text, with its numbers as they were written */
    struct paging_settings paginate;
    struct policy policy;
    struct own_policy {
        bool treat, expect, idempotent;
    } writes; /* which of those settings of `policy` are not inherited */
};

struct limits {
    int64_t head_bytes;
    int64_t body_bytes;
    int64_t stored_bytes;
    int64_t spool_bytes;
    int64_t memory_bytes; /* 0 unless it is set */
    int64_t calls;
};

struct runs_settings {
    int64_t slots;
    int64_t slots_each; /* the most for one connection, whatever is free */
    span_ms max_age_ms;
    span_ms keep_ms;
    int64_t max_bytes;
    span_ms lease_ms;
};

struct shutdown_settings {
    span_ms quiet_ms;
    span_ms grace_ms;
};

struct log_settings {
    bool calls;
};

/* They are off when `url.host` is empty. */
struct traces_settings {
    struct url url;
    struct headers headers;
    double sample;
    struct slice service_name;
    struct tls_settings tls;
    bool allow_plaintext;
};

struct store_key {
    char bytes[32];
};

/* The first seals, and all open. */
struct store_keys {
    const struct store_key *items;
    size_t count;
};

struct settings {
    atomic_size_t references;
    struct arena arena;
    struct listen_addresses listen;
    struct listen_addresses admin;
    struct credential client_token;
    struct secret store; /* a folder's path, or a postgresql:// URL that may hold a password */
    struct store_keys store_keys;
    struct limits limits;
    struct runs_settings runs;
    struct shutdown_settings shutdown;
    struct log_settings log;
    struct traces_settings traces;
    bool has_on_end; /* in some policy */

    /* Each of these is sorted by name. */
    const struct environment_settings *const *environments;
    size_t environment_count;
    const struct connection_settings *const *connections;
    size_t connection_count;
    const struct function_settings *const *functions;
    size_t function_count;
    struct map parts[PART_KINDS]; /* by name */
};

/* For a load: takes a reference to `part` and returns it, unless its name is taken. Then it returns that one.
 */
const struct part *settings_add(struct settings *settings, const struct part *part);

/* NULL if there is none of that name. */
const struct part *settings_part(const struct settings *settings, enum part_kind kind, struct slice name);
const struct environment_settings *settings_environment(const struct settings *settings, struct slice name);
const struct connection_settings *settings_connection(const struct settings *settings, struct slice name);
const struct function_settings *settings_function(const struct settings *settings, struct slice name);
/* That of a function of the connection, or with no function the connection's own. NULL if there is no such.
 */
const struct policy *settings_policy(const struct settings *settings, struct slice connection,
                                     struct slice function);

/* Appends a `const struct part *` for each name of this kind that was added, changed or removed since
 * `previous`. It belongs to one of the two. */
void settings_list_changes(const struct settings *settings, const struct settings *previous,
                           enum part_kind kind, struct buffer *changes);

/* Any thread may take and give up references. */
struct settings *settings_retain(struct settings *settings);
void settings_free(struct settings *settings);
