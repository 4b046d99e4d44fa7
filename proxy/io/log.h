/* The log, on standard error: JSON lines, or readable text on a terminal. A reader that stalls never stalls
 * the writer. Every function may be called from any thread. */
#pragma once

#include "policy/value/json.h"

enum log_level {
    LOG_LEVEL_INFO,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_ERROR
};

void log_open(void);
/* Writes out what is waiting, giving a stalled reader only a moment. */
void log_close(void);

/* A line of `at`, `level`, `event` and `members`, which json_write_text() and its like have made. */
void log_members(enum log_level level, const char *event, struct slice members);
/* The same for the members of the object `fields`, which it frees. */
void log_event(enum log_level level, const char *event, cJSON *fields);
/* An event whose one field is `message`. */
PRINTF_LIKE(3, 4) void log_message(enum log_level level, const char *event, const char *format, ...);

/* How many lines were lost because the reader was too slow, or gone. */
uint64_t log_dropped_lines(void);

/* Says so without allocating, and exits with 1. For memory_on_exhaustion(). */
_Noreturn void log_out_of_memory(void);

/* Adds `connection` to an event's fields and, for a name such as "shop@acme", `tenant`. */
void log_add_connection(cJSON *fields, struct slice name);
