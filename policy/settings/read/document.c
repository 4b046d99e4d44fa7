#include "policy/settings/read/document.h"

#include <ctype.h>
#include <stdlib.h>

#include "policy/json/lex.h"
#include "policy/settings/read/text.h"
#include "policy/value/headers.h"
#include "policy/value/memory.h"

enum {
    DEEPEST_NESTING = 100
};

/* A pass over the tokens, ahead of cJSON. It names the mistakes that people make, refuses what cJSON would
 * let through or cut short, and notes where the numbers are. */
struct survey {
    const char *file;
    struct lexer lexer;
    struct buffer *errors;
    struct buffer numbers; /* of struct slice, in the order of the text */
    const char *counted;   /* `line` and `column` are those of this byte */
    size_t line;
    size_t column;
};

/* Errors come in the order of the text, so each byte is counted once. Columns are in characters. */
static void report(struct survey *survey, const char *at, const char *problem)
{
    if (at < survey->counted) {
        survey->counted = survey->lexer.start;
        survey->line = survey->column = 1;
    }
    for (; survey->counted < at; survey->counted++) {
        char byte = *survey->counted;
        survey->line += byte == '\n';
        survey->column = byte == '\n' ? 1 : survey->column + ((byte & 0xc0) != 0x80);
    }
    buffer_format(survey->errors, "%s: line %zu, column %zu: %s\n", survey->file, survey->line,
                  survey->column, problem);
}

static bool is_one_of(char byte, const char *bytes)
{
    return byte && strchr(bytes, byte);
}

/* JSON allows it, but cJSON would cut the string there. Every escape in the range is valid. */
static void refuse_escaped_nuls(struct survey *survey, const char *at, const char *end)
{
    for (; (at = memchr(at, '\\', (size_t)(end - at))); at += 2)
        if (slice_starts_with((struct slice){at, (size_t)(end - at)}, SLICE("\\u0000")))
            report(survey, at, "a string must not hold \\u0000");
}

/* Each of these takes the start of a token, and returns its end, or NULL if the survey has lost its way. */

static const char *survey_string(struct survey *survey, const char *start)
{
    const struct lexer *lexer = &survey->lexer;
    for (const char *at = start + 1; at < lexer->end; at++) {
        const char *from = at;
        at = lex_characters(lexer, from);
        refuse_escaped_nuls(survey, from, at);
        if (*at == '"')
            return at + 1;
        if (at == lexer->end || is_one_of(*at, "\r\n"))
            break;
        if (*at == '\\') {
            report(survey, at, "JSON has no such escape; write a backslash as \\\\");
            at += !(at[1] & 0x80); /* past what it escapes, but never into the middle of a character */
        } else {
            report(survey, at, "a tab or control character in a string must be written as an escape");
        }
    }
    report(survey, start, "this string has no closing quote on its line");
    return NULL;
}

static const char *word_problem(char first)
{
    if (is_one_of(first, "0123456789+-."))
        return "this is not a JSON number, such as 250 or 0.5, with no unit; text needs double quotes";
    if (isgraph((unsigned char)first))
        return "this is not JSON: keys and text need double quotes (\"); true, false and null need none";
    return "this character is not JSON: only plain spaces and straight double quotes (\") are";
}

static const char *survey_word(struct survey *survey, const char *start)
{
    const char *end = lex_scalar(&survey->lexer, start);
    if (!end || (end < survey->lexer.end && !is_one_of(*end, " \t\r\n,:[]{}\"/#"))) {
        report(survey, start, word_problem(*start));
        return NULL;
    }
    struct slice word = {start, (size_t)(end - start)};
    if (!is_one_of(*start, "tfn"))
        buffer_append(&survey->numbers, (struct slice){(const char *)&word, sizeof word});
    return end;
}

static const char *survey_comment(struct survey *survey, const char *start)
{
    report(survey, start, "JSON has no comments; remove this one");
    struct slice rest = {start, (size_t)(survey->lexer.end - start)};
    if (!slice_starts_with(rest, SLICE("/*")))
        return start + slice_find(rest, '\n');
    const char *end = memmem(rest.data + 2, rest.length - 2, "*/", 2);
    return end ? end + 2 : NULL;
}

static const char *survey_token(struct survey *survey, const char *at, int *depth)
{
    if (*at == '"')
        return survey_string(survey, at);
    if (*at == '#' || (*at == '/' && is_one_of(at[1], "/*")))
        return survey_comment(survey, at);
    if (!is_one_of(*at, ",:[]{}"))
        return survey_word(survey, at);
    if (*at == ',' && is_one_of(*lex_space(at + 1), "]}"))
        report(survey, at, "JSON allows no trailing comma; remove this one");
    *depth += is_one_of(*at, "[{") - is_one_of(*at, "]}");
    if (*depth <= DEEPEST_NESTING)
        return at + 1;
    report(survey, at, "lists and objects are nested more than 100 deep");
    return NULL;
}

/* Whether the first line that is not a comment is "---", a directive, or a bare key and its colon. */
static bool is_yaml(struct slice text)
{
    while (text.length) {
        struct slice line = text_without_space(slice_cut(&text, '\n'));
        if (line.length == 0 || line.data[0] == '#')
            continue;
        size_t colon = slice_find(line, ':');
        return slice_starts_with(line, SLICE("---")) || slice_starts_with(line, SLICE("%YAML")) ||
               (colon < line.length && header_is_token(slice_take(line, colon)));
    }
    return false;
}

static void survey_text(struct survey *survey, struct slice text)
{
    size_t valid = utf8_valid_length(text);
    if (valid < text.length) {
        report(survey, text.data + valid, "this is not UTF-8; save the file as UTF-8");
        return;
    }
    if (is_yaml(text)) {
        report(survey, text.data, "this looks like YAML, and Postern reads only JSON; convert the file");
        return;
    }
    const char *at = lex_space(text.data);
    if (at == survey->lexer.end)
        report(survey, text.data, "the file is empty; it must hold a JSON object with \"connections\"");
    int depth = 0;
    for (; at < survey->lexer.end; at = lex_space(at)) {
        at = survey_token(survey, at, &depth);
        if (!at)
            return;
    }
    if (depth > 0)
        report(survey, at, "the file ends before every { and [ is closed");
}

static const struct slice *keep_numbers(cJSON *json, const struct slice *number)
{
    for (; json; json = json->next) {
        json->valueint = 0;
        if (cJSON_IsNumber(json)) {
            assert(number);
            json->type = cJSON_Raw;
            json->valuestring = memory_checked(strndup(number->data, number->length));
            number++;
        }
        number = keep_numbers(json->child, number);
    }
    return number;
}

static cJSON *parse_surveyed(struct survey *survey, struct slice text)
{
    const char *end = NULL;
    cJSON *document = cJSON_ParseWithLengthOpts(text.data, text.length, &end, false);
    const char *at = lex_space(end);
    if (document && at == survey->lexer.end) {
        keep_numbers(document, (const struct slice *)(void *)survey->numbers.data);
        return document;
    }
    report(survey, at,
           document ? "more text follows the end of the JSON"
                    : "this is not valid JSON; look here for a missing or stray comma, colon or bracket");
    document_release(&document);
    return NULL;
}

cJSON *document_parse(const char *file, struct slice text, struct buffer *errors)
{
    const char *problem = text_of_file(&text);
    if (problem) {
        buffer_format(errors, "%s: line 1, column 1: the file %s\n", file, problem);
        return NULL;
    }
    /* The lexer needs a NUL after the text. */
    SCOPED(arena_release_secret) struct arena arena = {0};
    text = arena_copy(&arena, text);
    struct scan_error unread; /* people get the survey's own words */
    struct survey survey = {
        .file = file,
        .lexer = {text.data, text.data + text.length, &unread},
        .errors = errors,
        .counted = text.data,
        .line = 1,
        .column = 1,
    };
    size_t before = errors->length;
    survey_text(&survey, text);
    cJSON *document = errors->length == before ? parse_surveyed(&survey, text) : NULL;
    buffer_release(&survey.numbers);
    return document;
}

static void wipe(cJSON *json)
{
    for (; json; json = json->next) {
        if (json->valuestring)
            explicit_bzero(json->valuestring, strlen(json->valuestring));
        wipe(json->child);
    }
}

void document_release(cJSON **document)
{
    wipe(*document);
    json_release(document);
}

struct key_order {
    int (*compare)(const char *, const char *);
};

static int compare_members(const void *a, const void *b, void *context)
{
    const struct key_order *order = context;
    return order->compare((*(const cJSON *const *)a)->string, (*(const cJSON *const *)b)->string);
}

const cJSON **document_sorted_members(const cJSON *object, int (*compare)(const char *, const char *),
                                      size_t *count)
{
    const cJSON **members = memory_new(((size_t)cJSON_GetArraySize(object) + 1) * sizeof *members);
    *count = 0;
    for (const cJSON *member = object->child; member; member = member->next)
        members[(*count)++] = member;
    qsort_r(members, *count, sizeof *members, compare_members, &(struct key_order){compare});
    return members;
}
