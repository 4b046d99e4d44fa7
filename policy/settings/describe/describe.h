/* The table of settings, told to editors and to people. */
#pragma once

#include "policy/value/json.h"

/* Appends a JSON Schema (draft 7, which editors know best). It holds what can be said of each object alone;
 * what takes other settings, files or the environment is left to loading. */
void describe_as_schema(struct buffer *out);
/* Appends docs/settings.md. */
void describe_as_markdown(struct buffer *out);

/* Parses JSON that is written with ' for ". */
PRINTF_LIKE(1, 2) cJSON *schema_fragment(const char *format, ...);
