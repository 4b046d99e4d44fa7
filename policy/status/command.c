#include "policy/status/command.h"

#include "policy/value/buffer.h"

#define FLAG " --config "
#define PLAIN_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

static struct slice shell_word(const char *text, struct arena *arena)
{
    if (text[0] && !text[strspn(text, PLAIN_BYTES)])
        return slice_of(text);
    SCOPED(buffer_release) struct buffer inner = {0};
    for (; *text; text++)
        buffer_append(&inner, *text == '\'' ? SLICE("'\\''") : (struct slice){text, 1});
    return ARENA_JOIN(arena, SLICE("'"), buffer_slice(&inner), SLICE("'"));
}

struct slice command_with_config(struct slice command, const char *file, struct arena *arena)
{
    if (!file || !command.length || memmem(command.data, command.length, FLAG, strlen(FLAG)))
        return command;
    return ARENA_JOIN(arena, command, SLICE(FLAG), shell_word(file, arena));
}
