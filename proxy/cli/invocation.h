/* One use of a command that asks a running Postern: the flags that all of them have, and the client. */
#pragma once

#include "proxy/cli/client.h"
#include "proxy/cli/options.h"

/* Zeroed at first. */
struct invocation {
    struct target_flags where;
    bool json;
    const char *operand; /* each may be NULL */
    const char *second_operand;
    struct client client;
    struct buffer target; /* the request's, for the command to build */
    int exit_status;      /* if it does not begin */
};

/* Parses the command's own flags in `usage` and the shared ones, and finds Postern. Nothing is sent yet. */
MUST_USE bool invocation_begin(struct invocation *invocation, enum target_role role, struct usage usage,
                               int argc, char **argv);
/* Every field of an object that says something, or its JSON. */
void invocation_print(struct invocation *invocation, const cJSON *object);
void invocation_end(struct invocation *invocation);
