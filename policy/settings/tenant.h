/* One tenant's settings: a copy of its connection's, in which the settings that name its values have been
 * read again, by the same readers and checks. It shares all else with the pattern, which it keeps alive. */
#pragma once

#include "policy/settings/load.h"

enum {
    TENANT_ID_BYTES = 128,
    TENANT_VALUES_BYTES = 32 * 1024, /* as JSON */
};

bool tenant_id_is_valid(struct slice id);
#define TENANT_ID_RULE "1 to 128 letters, digits, \"-\", \"_\" and \".\", starting with a letter or digit"

/* "shop@acme", or just "shop" if `id` is empty. No connection's name and no id holds an "@". */
struct slice tenant_name(struct slice connection, struct slice id, struct arena *arena);
/* See connection_limits_name(). `name` is "shop@acme". */
struct slice tenant_limits_name(struct slice name, int64_t number, struct arena *arena);

/* `values` is a JSON object, and becomes the part's `source`. Those that the pattern does not use are passed
 * over. Returns settings to be given up with part_free(), or NULL after appending sentences to `problem`,
 * which name values and show none. Of `surroundings`, `read_file` is not used. */
MUST_USE const struct connection_settings *
tenant_settings_new(const struct connection_settings *pattern, struct tenant_identity tenant,
                    struct secret values, struct surroundings *surroundings, struct buffer *problem);

/* Lays the values of a request, `given`, over those that are `stored`, which may be empty, and appends the
 * result to `values`. False, with a sentence in `problem`, unless `given` is a JSON object of values that the
 * pattern uses. */
MUST_USE bool tenant_values_merge(const struct connection_settings *pattern, struct secret stored,
                                  struct secret given, struct buffer *values, struct buffer *problem);
