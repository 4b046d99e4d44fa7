#include "policy/message/prefer.h"

/* As slice_cut() at a comma, but not at one inside a quoted string. */
static struct slice next_preference(struct slice *rest)
{
    size_t end = 0;
    for (bool quoted = false; end < rest->length && (quoted || rest->data[end] != ','); end++) {
        if (rest->data[end] == '"')
            quoted = !quoted;
        else if (quoted && rest->data[end] == '\\')
            end++;
    }
    struct slice preference = slice_trim(slice_take(*rest, end));
    *rest = slice_skip(*rest, end + 1);
    return preference;
}

static bool is_named(struct slice preference, struct slice name, struct slice *value)
{
    struct slice text = slice_cut(&preference, ';');
    if (!slice_equals_caseless(slice_trim(slice_cut(&text, '=')), name))
        return false;
    text = slice_trim(text);
    if (text.length >= 2 && text.data[0] == '"')
        text = slice_skip(slice_take(text, text.length - 1), 1);
    if (value)
        *value = text;
    return true;
}

bool prefer_find(const struct headers *headers, struct slice name, struct slice *value)
{
    HEADERS_FOREACH (header, headers) {
        if (header->kind != HEADER_PREFER)
            continue;
        for (struct slice rest = header->value; rest.length;)
            if (is_named(next_preference(&rest), name, value))
                return true;
    }
    return false;
}

struct slice prefer_without(struct slice field, struct slice name, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer kept = {0};
    bool found = false;
    for (struct slice rest = field; rest.length;) {
        struct slice preference = next_preference(&rest);
        if (is_named(preference, name, NULL)) {
            found = true;
        } else if (preference.length) {
            buffer_append(&kept, kept.length ? SLICE(", ") : SLICE(""));
            buffer_append(&kept, preference);
        }
    }
    return found ? arena_copy(arena, buffer_slice(&kept)) : field;
}

span_ms prefer_wait(const struct headers *headers)
{
    struct slice text;
    int64_t seconds = 0;
    if (!prefer_find(headers, SLICE("wait"), &text) || !slice_to_number(text, &seconds))
        return 0;
    return LESSER(seconds, DAY_MS / SECOND_MS) * SECOND_MS;
}
