/* Runs SQL that is valid on every engine. For the store's thread.
 *
 * Parameters are $1, $2 and so on. The few words in which engines differ are written in braces:
 *
 *   {serial}       the type of a primary key that numbers its rows and never reuses a number
 *   {key}          the type of a primary key that is a number
 *   {bytes}        the type of a column of bytes
 *   {churning}     ends the CREATE of a table whose rows keep changing
 *   {wide}         ends the CREATE of a table whose rows have some kilobytes
 *   {lock}         ends a SELECT whose rows the transaction goes on to change
 *   {skip_locked}  the same, passing over rows that another replica is changing
 *   {keep}         ends a SELECT whose rows may be changed, but not deleted, before the transaction ends
 *   {among} {end}  go around a subquery that is run once, and mean what IN does
 *   {now}          the time by the clock of a shared database, in milliseconds
 *   {as_json}      follows a parameter of text that is to be read as JSON
 *   {listed}       the function that gives each item of a JSON array as a row with the column `value`
 *
 * A failure sticks: later statements do nothing and give no rows, until the transaction is rolled back. So
 * a job is written as if nothing could fail.
 *
 * Over a network, statements travel together until a result is asked for. So each use of sql_next() or
 * sql_changed() after a new statement costs a round trip, and a statement alone costs none. A job uses
 * sql_take_later() and sql_count_changed() in their place, and so shares one round trip with all the rest. */
#pragma once

#include "policy/value/buffer.h"

struct database;
struct store_job;

typedef void store_step(struct database *database, struct store_job *job);

enum sql_type {
    SQL_NULL,
    SQL_INTEGER,
    SQL_TEXT, /* must be UTF-8 without NUL, so what comes from the wire goes as bytes */
    SQL_BYTES
};

struct sql_value {
    enum sql_type type;
    int64_t integer;
    struct slice bytes;
};

static inline struct sql_value sql_integer(int64_t integer)
{
    return (struct sql_value){.type = SQL_INTEGER, .integer = integer};
}

static inline struct sql_value sql_text(struct slice text)
{
    return (struct sql_value){.type = SQL_TEXT, .bytes = text};
}

static inline struct sql_value sql_bytes(struct slice bytes)
{
    return (struct sql_value){.type = SQL_BYTES, .bytes = bytes};
}

/* `value`, or else NULL. */
static inline struct sql_value sql_if(bool present, struct sql_value value)
{
    return present ? value : (struct sql_value){.type = SQL_NULL};
}

/* Runs one statement, and ends the one before it. `text` is a literal: it is prepared once, and found again
 * by its address. The bytes of `values` are borrowed until the last row has been read. */
void sql_run(struct database *database, const char *text, const struct sql_value *values, size_t count);
#define SQL(database, text, ...)                                         \
    sql_run((database), (text), (const struct sql_value[]){__VA_ARGS__}, \
            COUNT_OF(((const struct sql_value[]){__VA_ARGS__})))

/* In place of min(), which PostgreSQL may plan to find by reading every row. */
#define LOWEST(column, rows) "(SELECT " column " FROM " rows " ORDER BY " column " LIMIT 1)"

/* How many rows a statement without RETURNING changed. */
int64_t sql_changed(struct database *database);
/* The same without waiting: `count` is set by the time of the job's `follow`, unless the transaction fails.
 */
void sql_count_changed(struct database *database, int64_t *count);
/* Has `take` read the last statement's rows, with sql_next() and at no cost, once they have come. That may be
 * at once, and is before the job's next step or its end. Such functions are called in the order of their
 * statements, and not after a failure. They may fail the transaction, but may run no statement:
 *
 *   static void take_name(struct database *database, struct store_job *job)
 *   {
 *       if (sql_next(database)) ...
 *   }
 *
 *   SQL(database, "SELECT name FROM ...", ...);
 *   sql_take_later(database, take_name, job);
 */
void sql_take_later(struct database *database, store_step *take, struct store_job *job);
/* Moves to the statement's first or next row. */
MUST_USE bool sql_next(struct database *database);

/* Each of these takes the row's next column. NULL gives 0, `otherwise`, or the empty slice. */
struct sql_value sql_take(struct database *database);
int64_t sql_take_integer(struct database *database);
int64_t sql_take_integer_or(struct database *database, int64_t otherwise);
/* For text too. Valid until the next row. */
struct slice sql_take_bytes(struct database *database);

/* Fails the transaction. The first cause is the one that is kept. */
PRINTF_LIKE(2, 3) void sql_fail(struct database *database, const char *format, ...);
/* The same, for what only an operator can mend: a wrong key or permission, say. It stops a start, and later
 * counts as the store being away. */
PRINTF_LIKE(2, 3) void sql_refuse(struct database *database, const char *format, ...);
/* Fails this transaction and every later one, so the store stays out of use until Postern is started again.
 * It does not stop a start. This cause replaces any other. */
PRINTF_LIKE(2, 3) void sql_condemn(struct database *database, const char *format, ...);
bool sql_failed(const struct database *database);
