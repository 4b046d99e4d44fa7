/* Reads and edits the query of a request target. What is not asked to change stays byte for byte.
 *
 * Names are compared decoded, as an API would compare them: `api%5Fkey` is `api_key`. */
#pragma once

#include "policy/value/headers.h"

/* What precedes a target's first "?". */
struct slice target_path(struct slice target);
/* What follows it. Its `data` is NULL if there is no "?". */
struct slice target_query(struct slice target);

/* One piece between ampersands, still encoded. */
struct parameter {
    struct slice text;
    struct slice name;
    struct slice value;
};

/* Takes the next parameter off `rest`, which starts as a target_query(). Empty ones count. */
bool query_next(struct slice *rest, struct parameter *parameter);
/* Undoes percent-encoding. The result may borrow from `text`. */
struct slice percent_decode(struct slice text, struct arena *arena);
/* The same, and turns "+" into a space. */
struct slice query_decode(struct slice text, struct arena *arena);
/* How many parameters are called `name`. If there are any, `value` is the first one's, decoded. */
size_t query_get(struct slice query, struct slice name, struct slice *value, struct arena *arena);
/* Appends "name=value", encoded. */
void query_append(struct buffer *out, const struct header *parameter);

/* In these, `parameters` are names and values that are not encoded. The result may be `target` itself. */

/* The first of that name, which is compared with its case; or NULL. */
const struct header *parameters_find(const struct headers *parameters, struct slice name);
/* `target` without any parameter that has one of their names. */
struct slice target_without(struct slice target, const struct headers *parameters, struct arena *arena);
/* The same, and then with `parameters` at its end. */
struct slice target_with(struct slice target, const struct headers *parameters, struct arena *arena);
/* `target` without any parameter that has the name and the value of one of them. */
struct slice target_without_echoes(struct slice target, const struct headers *parameters,
                                   struct arena *arena);
/* Whether `parameter` has the name and the value of one of them, however it is encoded. */
bool parameter_echoes(const struct parameter *parameter, const struct headers *parameters,
                      struct arena *arena);
