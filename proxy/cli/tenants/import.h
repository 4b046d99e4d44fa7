/* Puts many tenants, from lines of JSON. */
#pragma once

#include <stdio.h>

#include "proxy/cli/invocation.h"

/* The command's target is the connection's. Returns the exit status. */
int tenants_import(struct invocation *command, const char *method, FILE *input);
