/* The state of one load: where it is in the document, and what it has found wrong. */
#pragma once

#include "policy/settings/load.h"
#include "policy/value/json.h"

/* A place in the document. */
struct node {
    const struct node *parent; /* NULL at the top */
    const cJSON *json;         /* NULL if nothing is written there */
    const char *key;           /* NULL in a list, where there is: */
    size_t index;
};

struct node node_member(const struct node *object, const char *key);
bool node_has(const struct node *object, const char *key);

/* Visits the members of an object, or the items of a list. */
#define NODE_FOREACH(child_, whole)                                                        \
    for (struct node child_ = node_child((whole), (whole)->json->child, 0); (child_).json; \
         (child_) = node_child((whole), (child_).json->next, (child_).index + 1))
struct node node_child(const struct node *whole, const cJSON *json, size_t index);

/* A node that the command line supplied has one of these as its `valueint`. */
enum flag {
    FLAG_NONE,
    FLAG_CONNECT,
    FLAG_LISTEN,
    FLAG_ADMIN,
    FLAG_STORE
};
/* The flag that supplied the node or something around it. */
enum flag node_flag(const struct node *node);

struct reader {
    const struct settings_input *input;
    const struct node *top;
    struct settings *settings;
    struct part *part;    /* the one that is being read, if any */
    struct arena *arena;  /* that part's, or else the settings' */
    struct arena scratch; /* lasts as long as the load */
    struct buffer *errors;
    size_t error_count;

    struct map files;        /* what has been read, */
    struct map verdicts;     /* and judged, so that a file costs the same however often it is named */
    struct buffer listeners; /* of struct listener */

    char *spelling; /* room for a part's source */
    size_t spelling_size;

    const struct policy_part *profiles[PROFILE_EVENT + 1];
    const struct policy_part *defaults; /* NULL if there are none */
    struct map connections;             /* what each one's object writes, for its functions */

    /* While a pattern's setting that tenants may fill is read: where the names of their values are listed. */
    struct headers *wanted;
    /* While such settings are read again for one tenant. There are no `settings` then. */
    const struct connection_settings *pattern;
    const cJSON *tenant_values;
};

/* "connections.crm.retry.times", or the flag. It lasts as long as the load. */
const char *reader_path(struct reader *reader, const struct node *node);
/* The same, after the file's name: how an error about the node begins. */
const char *reader_place(struct reader *reader, const struct node *node);

/* Both list an error, and return false. */
PRINTF_LIKE(3, 4) bool reader_fail(struct reader *reader, const struct node *node, const char *format, ...);
PRINTF_LIKE(3, 4) bool reader_fail_at(struct reader *reader, const char *place, const char *format, ...);

/* Lists each key that `object` has twice under `compare`. */
void reader_refuse_duplicates(struct reader *reader, const struct node *object,
                              int (*compare)(const char *, const char *));
