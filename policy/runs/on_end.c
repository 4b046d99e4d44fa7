#include "policy/runs/on_end.h"

#include <inttypes.h>

#include "policy/delivery/retry.h"

struct on_end on_end_of(const struct settings *settings, const struct policy *policy)
{
    const struct function_settings *function =
        policy->on_end.length ? settings_function(settings, policy->on_end) : NULL;
    if (!function)
        return (struct on_end){0};
    return (struct on_end){
        .states = policy->on_end_states,
        .safe = retry_is_safe(&function->policy, function->method),
        .method = function->method,
        .connection = function->connection->name,
        .function = function->name,
        .target = function->path,
    };
}

struct slice on_end_pack(struct on_end on_end, struct arena *arena)
{
    if (!on_end.states)
        return (struct slice){0};
    return arena_format(arena, "%" PRId64 " %s %.*s %.*s %.*s", on_end.states,
                        on_end.safe ? "safe" : "unsafe", SLICE_ARGS(on_end.method),
                        SLICE_ARGS(on_end.connection), SLICE_ARGS(on_end.function));
}

struct on_end on_end_unpack(struct slice line)
{
    struct on_end on_end = {0};
    if (!slice_to_number(slice_cut(&line, ' '), &on_end.states))
        return (struct on_end){0};
    on_end.safe = slice_equals(slice_cut(&line, ' '), SLICE("safe"));
    on_end.method = slice_cut(&line, ' ');
    on_end.connection = slice_cut(&line, ' ');
    on_end.function = line;
    return on_end;
}
