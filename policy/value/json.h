/* Writing our own JSON with cJSON. Users' text goes through here, so that the result is always JSON. */
#pragma once

#include <cJSON.h>

#include "policy/value/arena.h"

/* Makes cJSON allocate as the rest of Postern does, so that its results are never NULL for want of memory. */
void json_init(void);

/* For SCOPED(json_release) cJSON *json. */
void json_release(cJSON **json);

/* Bytes that are not UTF-8, and NUL, become U+FFFD. */
void json_add_text(cJSON *object, const char *name, struct slice text);
/* Exact, where cJSON would round through a double. */
void json_add_integer(cJSON *object, const char *name, int64_t number);
/* RFC 3339, in UTC, to the millisecond. */
void json_add_time(cJSON *object, const char *name, wall_ms time);

/* The same text and time, for JSON that is written without a tree. Only the first comes with its quotes. */
struct slice json_quote(struct slice text, struct arena *arena);
struct time_text {
    char text[48];
};
struct time_text json_time(wall_ms time);

/* The same members, written straight into `out`, for what comes in floods. Each adds the comma that is due.
 * Names need no escapes. */
void json_write_text(struct buffer *out, const char *name, struct slice text);
void json_write_integer(struct buffer *out, const char *name, int64_t number);
void json_write_time(struct buffer *out, const char *name, wall_ms time);
/* `json` is a value, or the bracket that opens one. Without a `name` it is an array's element. */
void json_write_raw(struct buffer *out, const char *name, struct slice json);

/* The inside of a string, for one that is written in pieces. */
void json_append_escaped(struct buffer *out, struct slice text);

/* Appends `json` on one line, and a line feed. */
void json_append_line(struct buffer *out, const cJSON *json);
