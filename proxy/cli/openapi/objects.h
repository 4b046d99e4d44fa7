/* The JSON that Postern's own routes give. */
#pragma once

#include "policy/value/json.h"

/* Schemas, in JSON with ' for ". */
#define TEXT "{'type':'string'}"
#define NUMBER "{'type':'integer'}"
#define FLAG "{'type':'boolean'}"
#define TIME "{'type':'string','format':'date-time'}"
#define NAMED(name) "{'$ref':'#/components/schemas/" name "'}"
#define LIST(item) "{'type':'array','items':" item "}"
#define EITHER(one, other) "{'anyOf':[" one "," other "]}"
#define OR_NULL(schema) EITHER(schema, "{'type':'null'}")
#define WORDS(words) "{'type':'string','enum':[" words "]}"

/* Every schema that NAMED() may name. */
cJSON *openapi_schemas(void);
