#include "proxy/store/engine/engine.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/seal/sealed.h"

struct prepared {
    struct map_entry by_text;
    const char *text;
    void *statement;
};

static const struct slice spellings[SQL_WORDS] = {
    [SQL_WORD_SERIAL] = SLICE_INIT("{serial}"),
    [SQL_WORD_KEY] = SLICE_INIT("{key}"),
    [SQL_WORD_BYTES] = SLICE_INIT("{bytes}"),
    [SQL_WORD_CHURNING] = SLICE_INIT("{churning}"),
    [SQL_WORD_WIDE] = SLICE_INIT("{wide}"),
    [SQL_WORD_LOCK] = SLICE_INIT("{lock}"),
    [SQL_WORD_SKIP_LOCKED] = SLICE_INIT("{skip_locked}"),
    [SQL_WORD_KEEP] = SLICE_INIT("{keep}"),
    [SQL_WORD_AMONG] = SLICE_INIT("{among}"),
    [SQL_WORD_END_AMONG] = SLICE_INIT("{end}"),
    [SQL_WORD_NOW] = SLICE_INIT("{now}"),
    [SQL_WORD_AS_JSON] = SLICE_INIT("{as_json}"),
    [SQL_WORD_LISTED] = SLICE_INIT("{listed}"),
    [SQL_WORD_PARAMETER] = SLICE_INIT("$"),
};

static void translate(const struct engine *engine, struct slice text, struct buffer *out)
{
    while (text.length) {
        size_t word = 0;
        while (word < SQL_WORDS && !slice_starts_with(text, spellings[word]))
            word++;
        buffer_append(out, word < SQL_WORDS ? slice_of(engine->words[word]) : slice_take(text, 1));
        text = slice_skip(text, word < SQL_WORDS ? spellings[word].length : 1);
    }
}

static struct slice address_key(const char *const *text)
{
    return (struct slice){(const char *)text, sizeof *text};
}

static void *prepare_once(struct database *database, const char *text)
{
    struct prepared *prepared = MAP_FIND(&database->prepared, address_key(&text), struct prepared, by_text);
    if (prepared)
        return prepared->statement;

    SCOPED(buffer_release) struct buffer translated = {0};
    translate(database->engine, slice_of(text), &translated);
    void *statement = database->engine->prepare(database, translated.data);
    if (sql_failed(database))
        return NULL;
    prepared = NEW(struct prepared);
    *prepared = (struct prepared){.text = text, .statement = statement};
    map_add(&database->prepared, &prepared->by_text, address_key(&prepared->text));
    return statement;
}

void sql_run(struct database *database, const char *text, const struct sql_value *values, size_t count)
{
    database->statements++;
    void *statement = sql_failed(database) ? NULL : prepare_once(database, text);
    if (statement)
        database->engine->run(database, statement, values, count);
}

void sql_count_changed(struct database *database, int64_t *count)
{
    *count = 0;
    if (!sql_failed(database))
        database->engine->count_changed(database, count);
}

void sql_take_later(struct database *database, store_step *take, struct store_job *job)
{
    if (sql_failed(database))
        return;
    database->takings++;
    if (database->engine->take_later)
        database->engine->take_later(database, take, job);
    else
        take(database, job);
}

int64_t sql_changed(struct database *database)
{
    int64_t count = 0;
    sql_count_changed(database, &count);
    database->engine->settle(database);
    return count;
}

bool sql_next(struct database *database)
{
    bool found = !sql_failed(database) && database->engine->next(database);
    database->column = 0; /* only now, since the rows of earlier statements may have been taken meanwhile */
    return found;
}

struct sql_value sql_take(struct database *database)
{
    return database->engine->column(database, database->column++);
}

int64_t sql_take_integer_or(struct database *database, int64_t otherwise)
{
    struct sql_value value = sql_take(database);
    return value.type == SQL_NULL ? otherwise : value.integer;
}

int64_t sql_take_integer(struct database *database)
{
    return sql_take_integer_or(database, 0);
}

struct slice sql_take_bytes(struct database *database)
{
    return sql_take(database).bytes;
}

PRINTF_LIKE(3, 0)
static void fail(struct database *database, enum store_trouble trouble, const char *format, va_list arguments)
{
    if (trouble == STORE_DAMAGED && database->trouble != STORE_DAMAGED)
        buffer_release(&database->error);
    if (sql_failed(database))
        return;
    database->trouble = trouble;
    buffer_format_list(&database->error, format, arguments);
}

void sql_fail(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(database, STORE_AWAY, format, arguments);
    va_end(arguments);
}

void sql_refuse(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(database, STORE_REFUSED, format, arguments);
    va_end(arguments);
}

void sql_condemn(struct database *database, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fail(database, STORE_DAMAGED, format, arguments);
    va_end(arguments);
}

bool sql_failed(const struct database *database)
{
    return database->error.length > 0;
}

void database_forget_failure(struct database *database)
{
    database->in_doubt = database->may_pass = database->is_of_one_value = false;
    if (database->trouble == STORE_DAMAGED)
        return;
    buffer_release(&database->error);
    database->trouble = STORE_AWAY;
}

void database_recover(struct database *database)
{
    database->engine->rollback(database);
    database_forget_failure(database);
}

void database_forget_statements(struct database *database)
{
    MAP_FOREACH (prepared, &database->prepared, struct prepared, by_text) {
        map_remove(&database->prepared, &prepared->by_text);
        free(prepared);
    }
}

void database_close(struct database *database, bool accepted)
{
    buffer_release(&database->error);
    buffer_release(&database->heard);
    sealing_release(database);
    database_forget_statements(database);
    database->engine->close(database, accepted && database->trouble != STORE_DAMAGED);
}
