/* The rules that span settings. Those named for a section are its `finish`. */
#pragma once

#include "policy/settings/read/reader.h"

/* What is read for a connection. The policies stand apart, so that its tenants need no copy of them. */
struct whole_connection {
    struct connection_settings settings;
    struct policy policy;
    struct policy written;
};

void finish_top(struct reader *reader, const struct node *node, void *target);
void finish_connection(struct reader *reader, const struct node *node, void *target);
void finish_function(struct reader *reader, const struct node *node, void *target);
void finish_auth(struct reader *reader, const struct node *node, void *target);
void finish_tls(struct reader *reader, const struct node *node, void *target);
void finish_traces(struct reader *reader, const struct node *node, void *target);
void finish_paginate(struct reader *reader, const struct node *node, void *target);

/* Lists an error about the object's member `key`, which need not be written. */
PRINTF_LIKE(4, 5)
void fail_member(struct reader *reader, const struct node *object, const char *key, const char *format, ...);
/* The part of a connection's rules that looks at what tenants may fill, and so runs again for each of them.
 */
void check_sending(struct reader *reader, const struct node *node, struct connection_settings *connection);

/* pattern.c */
void finish_pattern(struct reader *reader, const struct node *node,
                    const struct connection_settings *pattern);
/* For the `headers` and `query` of a pattern, or of one of its functions. */
void check_shared_pairs(struct reader *reader, const struct node *owner,
                        const struct connection_settings *pattern);

/* layers.c */
void layers_read_profiles(struct reader *reader);
/* Each reads the policy settings that the node writes, and lays them over those beneath. */
struct policy layers_for_connection(struct reader *reader, const struct node *node, struct policy *written);
struct policy layers_for_function(struct reader *reader, const struct node *node,
                                  const struct connection_settings *connection);

/* on_end.c */
void on_end_check_functions(struct reader *reader);

/* listeners.c */
void listeners_refuse_clashes(struct reader *reader);

/* aws.c */
void finish_aws(struct reader *reader, const struct node *node, struct auth_settings *auth);
