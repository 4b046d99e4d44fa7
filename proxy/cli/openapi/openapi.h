/* Postern's own routes, in OpenAPI 3.1. The paths and their parameters come from the tables that serve them,
 * and the codes from the tables of faults, states and waits. */
#pragma once

#include "policy/value/buffer.h"

void describe_as_openapi(struct buffer *out);
