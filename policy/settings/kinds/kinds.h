/* The sorts of value that settings have, each with the type of the field that it fills. */
#pragma once

#include "policy/settings/table/table.h"

/* A macro's value as a string, for `allowed` and `schema`. */
#define SPELLED(macro) SPELLED_OUT(macro)
#define SPELLED_OUT(tokens) #tokens

/* section.c */
extern const struct kind kind_section; /* the section's struct */
extern const struct kind kind_pace;    /* a connection's `pace` and `pace_is_auto` */
extern const struct kind kind_tenants; /* const struct tenants_settings * */

/* plain.c */
extern const struct kind kind_boolean;        /* bool */
extern const struct kind kind_async;          /* enum async_mode */
extern const struct kind kind_number;         /* int64_t */
extern const struct kind kind_number_or_null; /* int64_t; null is INT64_MAX */
extern const struct kind kind_fraction;       /* double */
extern const struct kind kind_choice;         /* an enum */
extern const struct kind kind_spans;          /* struct spans */
extern const struct kind kind_statuses;       /* struct statuses */
extern const struct kind kind_repeatable;     /* struct statuses */
extern const struct kind kind_outcomes;       /* struct outcomes */
extern const struct kind kind_expectation;    /* struct expectation */
extern const struct kind kind_status_or_list; /* struct statuses */
extern const struct kind kind_json;           /* struct slice */
extern const struct kind kind_json_object;    /* struct slice */
extern const struct kind kind_ignored;        /* none */

/* http.c */
extern const struct kind kind_line;                 /* struct slice */
extern const struct kind kind_prefix;               /* struct slice */
extern const struct kind kind_method;               /* struct slice */
extern const struct kind kind_path;                 /* struct slice */
extern const struct kind kind_pointer;              /* struct slice */
extern const struct kind kind_header_name;          /* struct slice */
extern const struct kind kind_added_header;         /* struct slice */
extern const struct kind kind_added_header_or_null; /* struct slice */
extern const struct kind kind_headers;              /* struct headers */
extern const struct kind kind_parameters;           /* struct headers */

/* treat.c */
extern const struct kind kind_treat_rules;  /* struct treat_rules */
extern const struct kind kind_treat_values; /* struct treat_values */

/* address.c */
extern const struct kind kind_url;       /* struct url */
extern const struct kind kind_base_url;  /* struct url */
extern const struct kind kind_proxy;     /* struct proxy_settings */
extern const struct kind kind_host_name; /* struct slice */
extern const struct kind kind_aws_name;  /* struct slice */
extern const struct kind kind_hosts;     /* struct host_patterns */
extern const struct kind kind_store;     /* struct secret */

/* networks.c */
extern const struct kind kind_networks; /* struct networks */

/* secret.c */
extern const struct kind kind_token;           /* struct credential */
extern const struct kind kind_id;              /* struct slice */
extern const struct kind kind_secret;          /* struct credential */
extern const struct kind kind_user_name;       /* struct credential */
extern const struct kind kind_password;        /* struct credential */
extern const struct kind kind_jwt_key;         /* struct credential */
extern const struct kind kind_webhook_secrets; /* struct webhook_secrets */
extern const struct kind kind_certificates;    /* struct slice */
extern const struct kind kind_tls_key;         /* struct secret */

/* secret_json.c */
extern const struct kind kind_secret_json; /* struct secret */
extern const struct kind kind_claims;      /* an `auth`'s `claims` */

/* store_key.c */
extern const struct kind kind_store_keys; /* struct store_keys */

/* listeners.c */
extern const struct kind kind_listen; /* struct listen_addresses */
extern const struct kind kind_admin;  /* struct listen_addresses */

/* named.c: these fill the settings' arrays, and point into them */
extern const struct kind kind_environments;
extern const struct kind kind_connections;
extern const struct kind kind_functions;
extern const struct kind kind_environment_name;
extern const struct kind kind_connection_name;

/* Lists the error that `name` is not under the top-level `map_key`, and returns false. */
bool refuse_name(struct reader *reader, const struct node *node, struct slice name, const char *map_key);

/* fallback.c */
extern const struct kind kind_fallback; /* struct connection_names */

/* on_end.c */
extern const struct kind kind_function_name_or_null; /* struct slice */
extern const struct kind kind_end_states;            /* int64_t */

/* layers.c */
extern const struct kind kind_defaults; /* none: the reader keeps them */

/* Whether a member of `headers` or `query` is a credential, by its name and where its value is kept. */
bool pair_is_credential(const struct node *member);

/* For `parse`: NULL, or why `text` cannot be one line of a header or a form. */
const char *line_problem(struct slice text);
/* The same for a header's value, which has no space at either end. */
const char *header_value_problem(struct slice text);
