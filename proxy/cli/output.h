/* How the operator's commands read Postern's JSON and put it into words. What they print may have come from a
 * caller or an API, so none of it can command a terminal. */
#pragma once

#include "policy/value/arena.h"
#include "policy/value/json.h"
#include "policy/value/span.h"

/* A line on standard error, after "postern: ". */
PRINTF_LIKE(1, 2) void complain(const char *format, ...);
/* A line on standard output. */
PRINTF_LIKE(1, 2) void say(const char *format, ...);
/* A line of JSON on standard output: byte for byte, unless that is a terminal. False if it cannot be written.
 */
bool print_json_line(void *unused, struct slice line);
void print_json(const cJSON *json);

/* Each takes a NULL `object`. What is missing or of another type reads as NULL, "" or 0. */
const cJSON *member_at(const cJSON *object, const char *name);
const char *text_at(const cJSON *object, const char *name);
int64_t number_at(const cJSON *object, const char *name);

/* A string or a number as text, and anything else as "-". */
const char *spell_member(struct arena *arena, const cJSON *object, const char *name);
/* "2031-05-04 12:30:01Z" for a time in RFC 3339. */
const char *spell_time(struct arena *arena, const cJSON *object, const char *name);

/* Reads a flag's "90s", "15m", "2h" or "7d". A bare number is seconds. */
MUST_USE bool read_span(const char *text, span_ms *span);
/* Whether a flag's value is absent, or a whole number of at least `least`. */
bool is_count(const char *text, int64_t least);
