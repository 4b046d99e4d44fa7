#include "policy/value/key_file.h"

#include "policy/value/json.h"

bool key_file_is_meant(struct secret text)
{
    return slice_starts_with(text.revealed, SLICE("{"));
}

static struct slice take_member(const cJSON *file, const char *name, struct arena *arena)
{
    char *text = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(file, name));
    struct slice copy = arena_copy(arena, slice_of(text));
    if (text)
        explicit_bzero(text, copy.length);
    return copy;
}

struct key_file key_file_read(struct secret text, struct arena *arena)
{
    if (!key_file_is_meant(text))
        return (struct key_file){0};
    SCOPED(json_release) cJSON *file = cJSON_ParseWithLength(text.revealed.data, text.revealed.length);
    return (struct key_file){
        .is_json = file != NULL,
        .private_key = {take_member(file, "private_key", arena)},
        .key_id = take_member(file, "private_key_id", arena),
        .account = take_member(file, "client_email", arena),
        .token_url = take_member(file, "token_uri", arena),
    };
}
