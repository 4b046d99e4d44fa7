/* Commands that are offered for copying into a shell. */
#pragma once

#include "policy/value/arena.h"

/* Adds --config, unless `file` is NULL, or the command is empty or has it already. */
struct slice command_with_config(struct slice command, const char *file, struct arena *arena);
