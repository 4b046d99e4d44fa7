/* AWS's keys. They are held and renewed as one token, which is the three of them on a line each. */
#pragma once

#include "policy/value/arena.h"
#include "policy/value/secret.h"

struct aws_keys {
    struct slice id;
    struct secret secret;
    struct secret session_token; /* empty if they are not temporary */
};

/* Empty if one of them could not be sent, or the id or the secret is missing. */
struct secret aws_keys_join(struct aws_keys keys, struct arena *arena);
/* The result borrows from `token`. */
struct aws_keys aws_keys_split(struct secret token);
