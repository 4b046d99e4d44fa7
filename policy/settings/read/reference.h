/* What a configuration refers to outside itself: environment variables, files and a tenant's values. */
#pragma once

#include "policy/settings/read/reader.h"

/* Whether the node stands for a value that is kept outside the configuration. */
bool reference_is_outside(const struct node *node);
/* Whether the node is a string, or an object that is meant to stand for one. */
bool reference_is_text(const struct node *node);

/* For JSON that may hold other objects: whether it is just {"env": ...}, {"file": ...} or {"tenant": ...}. */
bool reference_names_source(const struct node *node);

/* Whether the node is {"tenant": NAME}. */
bool reference_is_tenants(const struct node *node);
/* Whether it, or anything below it, is that. */
bool reference_has_tenants(const struct node *node);
/* Whether it is that in a pattern, where it has no value yet. */
bool reference_is_unfilled(const struct reader *reader, const struct node *node);
/* The list that the tenant has for the node, as a node within it. Its `json` is NULL if there is none. */
struct node reference_tenants_list(const struct reader *reader, const struct node *node);
/* For JSON that is passed on: puts the tenant's value in place of each {"tenant": NAME} below the node. */
void reference_fill_within(struct reader *reader, const struct node *node);

/* The functions that can fail list their own errors. They also return false, with no error, for a node that
 * is unfilled. Results last as long as the part that is being read. */

/* Reads a string, {"env": NAME}, {"file": PATH} or {"tenant": NAME}. A value from outside loses the white
 * space around it. */
MUST_USE bool reference_text(struct reader *reader, const struct node *node, struct credential *text);
/* The same for a password, which loses only the line ends. */
MUST_USE bool reference_exact_text(struct reader *reader, const struct node *node, struct credential *text);
/* If the node refers outside, puts the number, boolean or string that is there in its place. */
MUST_USE bool reference_scalar(struct reader *reader, struct node *node);
/* A relative path starts at the configuration's folder, unless a flag gave it. */
struct slice reference_path(struct reader *reader, const struct node *node, struct slice path);
/* The contents of the file at `path`, which is the node's value. */
MUST_USE bool reference_file(struct reader *reader, const struct node *node, struct slice path,
                             struct slice *contents);
/* Has the surroundings judge `text`. `certificate` is for MATERIAL_KEY. */
bool reference_check(struct reader *reader, const struct node *node, enum material material,
                     struct slice text, struct slice certificate);

/* Forgets what has been read and judged. */
void reference_release(struct reader *reader);
