/* A command that is a group of commands, such as `postern runs`. */
#pragma once

#include "policy/value/basics.h"

struct group_member {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
};

struct group {
    const char *name;
    const char *summary;
    const char *examples; /* whole lines */
    const struct group_member *members;
    size_t member_count;
};

/* Runs the member that `argv[1]` names, or the first if there is no name. */
int group_run(const struct group *group, int argc, char **argv);
