#include "policy/settings/secret_text.h"

#include <inttypes.h>

#include "policy/value/utf8.h"

/* `text` starts with a whole character of UTF-8. */
static uint32_t first_character(const char *text)
{
    uint32_t character = (unsigned char)*text;
    int continuations = (character >= 0xc0) + (character >= 0xe0) + (character >= 0xf0);
    if (continuations)
        character &= 0x3fU >> continuations;
    for (int i = 1; i <= continuations; i++)
        character = character << 6 | (text[i] & 0x3f);
    return character;
}

/* Those that come along when a secret is copied from a page, a chat or a terminal. */
static const char *describe(uint32_t character)
{
    switch (character) {
    case '\r':
    case '\n':
        return "a line break";
    case '\t':
        return "a tab";
    case 0xa0:
    case 0x202f:
        return "a no-break space";
    case 0x200b ... 0x200f:
    case 0x2060:
        return "a zero-width character";
    case 0xfeff:
        return "a byte order mark";
    case 0x2010 ... 0x2015:
        return "a typographic dash";
    case 0x2018 ... 0x201f:
        return "a curly quote";
    case 0x2022:
    case 0x2026:
        return "a mark of text that was hidden or shortened";
    default:
        return character < 0xa0 ? "a control character" : "a character beyond ASCII";
    }
}

static bool is_quoted(struct slice text)
{
    return text.length > 1 && strchr("\"'", text.data[0]) && text.data[text.length - 1] == text.data[0];
}

const char *secret_text_problem(struct slice text, struct arena *arena)
{
    if (utf8_valid_length(text) < text.length)
        return "must be UTF-8 text";
    for (size_t i = 0; i < text.length; i++) {
        uint32_t character = first_character(&text.data[i]);
        if (character < ' ' || character > '~')
            return arena_format(arena,
                                "must be one line of ASCII, but holds %s (U+%04" PRIX32 ") at character %zu",
                                describe(character), character, i + 1)
                .data;
    }
    if (slice_trim(text).length < text.length)
        return "must not start or end with a space";
    return is_quoted(text) ? "has quotes around it, which would be sent as part of it; remove them" : NULL;
}

const char *secret_prefix_problem(struct slice token, struct slice prefix)
{
    if (prefix.length && slice_starts_with_caseless(token, SLICE("Bearer ")))
        return "begins with its own \"Bearer \", but Postern adds the prefix; remove it";
    if (slice_trim(prefix).length < prefix.length && slice_starts_with_caseless(token, prefix))
        return "begins with \"prefix\", which Postern adds; remove it";
    if (slice_equals_caseless(prefix, SLICE("Bearer ")) && slice_find(token, ' ') < token.length)
        return "holds a space, as no bearer token does; a scheme other than Bearer belongs in \"prefix\"";
    return NULL;
}

bool name_marks_credential(const char *name)
{
    static const char *const marks[] = {"key", "token", "secret", "password", "auth"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcasestr(name, marks[i]))
            return true;
    return false;
}

bool name_hints_at_secret(const char *name)
{
    return name_marks_credential(name) || strcasestr(name, "cookie") || strcasestr(name, "session") ||
           strcasestr(name, "signature") || strcasestr(name, "credential") || strcasecmp(name, "sig") == 0;
}

bool name_marks_password(const char *name)
{
    return strcasestr(name, "password") || (strcasestr(name, "client") && strcasestr(name, "secret"));
}
