#include "policy/value/json.h"

#include <stdlib.h>
#include <time.h>

#include "policy/value/memory.h"
#include "policy/value/utf8.h"

void json_init(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){.malloc_fn = memory_take, .free_fn = free});
}

void json_release(cJSON **json)
{
    cJSON_Delete(*json);
    *json = NULL;
}

/* How much of the start of `text` is UTF-8 with no NUL. */
static size_t clean_length(struct slice text)
{
    size_t length = 0;
    while (length < text.length && (signed char)text.data[length] > 0)
        length++;
    unsigned long point = 0;
    for (size_t step; (step = utf8_next(slice_skip(text, length), &point)) && point;)
        length += step;
    return length;
}

static const char *clean_text(struct buffer *clean, struct slice text)
{
    while (text.length) {
        size_t good = clean_length(text);
        buffer_append(clean, slice_take(text, good));
        if (good < text.length)
            buffer_append(clean, UTF8_REPLACEMENT);
        text = slice_skip(text, good + 1);
    }
    return clean->data ? clean->data : "";
}

void json_add_text(cJSON *object, const char *name, struct slice text)
{
    SCOPED(buffer_release) struct buffer clean = {0};
    cJSON_AddStringToObject(object, name, clean_text(&clean, text));
}

static bool needs_no_escape(struct slice text)
{
    static const bool plain[256] = {[' ' ... '!'] = true, ['#' ... '['] = true, [']' ... 0x7f] = true};
    bool all = true;
    for (size_t i = 0; i < text.length; i++)
        all &= plain[(unsigned char)text.data[i]];
    return all;
}

static void append_with_escapes(struct buffer *out, struct slice text)
{
    SCOPED(buffer_release) struct buffer clean = {0};
    cJSON string = {.type = cJSON_String, .valuestring = (char *)clean_text(&clean, text)};
    char *printed = memory_checked(cJSON_PrintUnformatted(&string));
    buffer_append(out, (struct slice){printed + 1, strlen(printed) - 2});
    cJSON_free(printed);
}

void json_append_escaped(struct buffer *out, struct slice text)
{
    if (needs_no_escape(text))
        buffer_append(out, text);
    else
        append_with_escapes(out, text);
}

static void append_quoted(struct buffer *out, struct slice text)
{
    buffer_append(out, SLICE("\""));
    json_append_escaped(out, text);
    buffer_append(out, SLICE("\""));
}

struct slice json_quote(struct slice text, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer quoted = {0};
    append_quoted(&quoted, text);
    return arena_copy(arena, buffer_slice(&quoted));
}

static void append_integer(struct buffer *out, int64_t number)
{
    if (number < 0)
        buffer_append(out, SLICE("-"));
    buffer_append_number(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 10);
}

void json_add_integer(cJSON *object, const char *name, int64_t number)
{
    SCOPED(buffer_release) struct buffer digits = {0};
    append_integer(&digits, number);
    cJSON_AddRawToObject(object, name, digits.data);
}

/* Records and faults come in floods, and their times fall in the same second. */
struct time_text json_time(wall_ms time)
{
    static _Thread_local struct {
        time_t second;
        size_t length;
        struct time_text made;
    } last;
    time = GREATER(time, 0);
    if (last.length == 0 || last.second != time / SECOND_MS) {
        last.second = time / SECOND_MS;
        struct tm parts = {0};
        gmtime_r(&last.second, &parts);
        last.length = strftime(last.made.text, sizeof last.made.text, "%Y-%m-%dT%H:%M:%S.000Z", &parts);
    }
    struct time_text result = last.made;
    char *digit = result.text + last.length - sizeof "Z";
    for (span_ms ms = time % SECOND_MS; ms; ms /= 10)
        *digit-- = (char)('0' + ms % 10);
    return result;
}

void json_add_time(cJSON *object, const char *name, wall_ms time)
{
    cJSON_AddStringToObject(object, name, json_time(time).text);
}

static void write_name(struct buffer *out, const char *name)
{
    size_t length = name ? strlen(name) : 0;
    char *start = buffer_reserve(out, length + sizeof ",\"\":");
    char *end = start;
    if (out->length && start[-1] != '{' && start[-1] != '[')
        *end++ = ',';
    if (name) {
        *end++ = '"';
        end = mempcpy(mempcpy(end, name, length), "\":", 2);
    }
    buffer_commit(out, (size_t)(end - start));
}

void json_write_text(struct buffer *out, const char *name, struct slice text)
{
    write_name(out, name);
    append_quoted(out, text);
}

void json_write_integer(struct buffer *out, const char *name, int64_t number)
{
    write_name(out, name);
    append_integer(out, number);
}

void json_write_time(struct buffer *out, const char *name, wall_ms time)
{
    json_write_text(out, name, slice_of(json_time(time).text));
}

void json_write_raw(struct buffer *out, const char *name, struct slice json)
{
    write_name(out, name);
    buffer_append(out, json);
}

void json_append_line(struct buffer *out, const cJSON *json)
{
    char *text = memory_checked(cJSON_PrintUnformatted(json));
    buffer_append(out, slice_of(text));
    buffer_append(out, SLICE("\n"));
    cJSON_free(text);
}
