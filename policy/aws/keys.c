#include "policy/aws/keys.h"

#include "policy/value/headers.h"

struct secret aws_keys_join(struct aws_keys keys, struct arena *arena)
{
    struct slice secret = keys.secret.revealed;
    struct slice session = keys.session_token.revealed;
    if (!keys.id.length || !secret.length || !header_is_value(keys.id) || !header_is_value(secret) ||
        !header_is_value(session))
        return (struct secret){0};
    return (struct secret){ARENA_JOIN(arena, keys.id, SLICE("\n"), secret, SLICE("\n"), session)};
}

struct aws_keys aws_keys_split(struct secret token)
{
    struct slice id = slice_cut(&token.revealed, '\n');
    struct slice secret = slice_cut(&token.revealed, '\n');
    return (struct aws_keys){id, {secret}, token};
}
