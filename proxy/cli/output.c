#include "proxy/cli/output.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "proxy/io/terminal.h"

static void print_harmless(FILE *stream, const char *prefix, struct slice text)
{
    SCOPED(buffer_release) struct buffer line = {0};
    terminal_append(&line, text);
    fprintf(stream, "%s%.*s\n", prefix, SLICE_ARGS(line));
}

void complain(const char *format, ...)
{
    SCOPED(arena_release) struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    fflush(stdout); /* so that it follows what it is about */
    print_harmless(stderr, "postern: ", arena_format_list(&arena, format, arguments));
    va_end(arguments);
}

void say(const char *format, ...)
{
    SCOPED(arena_release) struct arena arena = {0};
    va_list arguments;
    va_start(arguments, format);
    print_harmless(stdout, "", arena_format_list(&arena, format, arguments));
    va_end(arguments);
}

bool print_json_line(void *unused, struct slice line)
{
    (void)unused;
    static int on_terminal = -1; /* asked once, since there may be millions of lines */
    if (on_terminal < 0)
        on_terminal = isatty(STDOUT_FILENO);
    if (on_terminal) {
        print_harmless(stdout, "", line);
    } else {
        fwrite(line.data, 1, line.length, stdout);
        putchar('\n');
    }
    return !ferror(stdout);
}

void print_json(const cJSON *json)
{
    SCOPED(buffer_release) struct buffer line = {0};
    json_append_line(&line, json);
    print_json_line(NULL, slice_take(buffer_slice(&line), line.length - 1));
}

const cJSON *member_at(const cJSON *object, const char *name)
{
    const cJSON *member = cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, name) : NULL;
    return cJSON_IsNull(member) ? NULL : member;
}

const char *text_at(const cJSON *object, const char *name)
{
    const char *text = cJSON_GetStringValue(member_at(object, name));
    return text ? text : "";
}

int64_t number_at(const cJSON *object, const char *name)
{
    double number =
        cJSON_GetNumberValue(member_at(object, name)); /* NaN, which fails both tests, if it is none */
    return number >= 0 && number < (double)INT64_MAX ? (int64_t)number : 0;
}

const char *spell_member(struct arena *arena, const cJSON *object, const char *name)
{
    if (cJSON_IsNumber(member_at(object, name)))
        return arena_format(arena, "%" PRId64, number_at(object, name)).data;
    return text_at(object, name)[0] ? arena_copy(arena, slice_of(text_at(object, name))).data : "-";
}

const char *spell_time(struct arena *arena, const cJSON *object, const char *name)
{
    struct slice rest = slice_of(text_at(object, name));
    if (!rest.length)
        return "-";
    struct slice day = slice_cut(&rest, 'T');
    return ARENA_JOIN(arena, day, SLICE(" "), slice_take(rest, strlen("23:59:59")), SLICE("Z")).data;
}

bool read_span(const char *text, span_ms *span)
{
    static const struct {
        const char *name;
        span_ms size;
    } units[] = {{"", SECOND_MS}, {"s", SECOND_MS}, {"m", MINUTE_MS}, {"h", HOUR_MS}, {"d", DAY_MS}};
    size_t digits = strspn(text, "0123456789");
    int64_t amount = 0;
    if (!slice_to_number((struct slice){text, digits}, &amount) || amount > INT32_MAX)
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (strcmp(text + digits, units[i].name) == 0) {
            *span = amount * units[i].size;
            return true;
        }
    }
    return false;
}

bool is_count(const char *text, int64_t least)
{
    int64_t number = 0;
    return !text || (slice_to_number(slice_of(text), &number) && number >= least);
}
