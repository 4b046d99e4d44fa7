#include "proxy/store/engine/postgres/pipeline.h"

#include <endian.h>
#include <poll.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/clock.h"

enum {
    MOST_PARAMETERS = 64,
    MOST_UNSETTLED = 50000, /* more than any batch has */
    BINARY = 1,
    SILENCE_GLANCE_MS = 100,
    HURRIED_SILENCE_MS = 2000
};

/* So that a large body is not copied whole into libpq's buffer. */
#define MOST_UNSENT_BYTES MIB

/* From PostgreSQL's pg_type.dat. The server infers the type of a NULL from where it stands. */
static const Oid type_numbers[] = {[SQL_NULL] = 0, [SQL_INTEGER] = 20, [SQL_TEXT] = 25, [SQL_BYTES] = 17};

struct parameters {
    Oid types[MOST_PARAMETERS];
    const char *data[MOST_PARAMETERS];
    int lengths[MOST_PARAMETERS];
    int formats[MOST_PARAMETERS];
    uint64_t integers[MOST_PARAMETERS];
};

/* Something that was sent, and what to do with its result; or else who takes the rows of what came before. */
struct awaited {
    struct statement *preparing;
    int64_t *changed;
    store_step *take;
    struct store_job *job;
};

static void forget(struct pipeline *pipeline)
{
    pipeline->awaited_count = 0;
    pipeline->bytes_sent = 0;
}

void pipeline_note_cause(struct pipeline *pipeline, const char *cause)
{
    buffer_truncate(&pipeline->why_away, 0);
    libpq_append_message(&pipeline->why_away, slice_of(cause));
    if (pipeline->why_away.length == 0)
        buffer_format(&pipeline->why_away, "the connection was lost");
}

void pipeline_disconnect(struct pipeline *pipeline, const char *cause)
{
    pipeline_note_cause(pipeline, cause);
    libpq.finish(pipeline->connection);
    pipeline->connection = NULL;
    pipeline->lost_at = since_boot();
    forget(pipeline);
}

void pipeline_lose(struct pipeline *pipeline, const char *cause)
{
    pipeline_disconnect(pipeline, cause);
    pipeline->database->in_doubt |= pipeline->committing;
    pipeline->database->may_pass |= !sql_failed(pipeline->database);
    sql_fail(pipeline->database, "%s", pipeline->why_away.data);
}

void pipeline_hear(struct pipeline *pipeline)
{
    for (PGnotify *notice; (notice = libpq.notifies(pipeline->connection)); libpq.freemem(notice))
        if (notice->be_pid != pipeline->backend.process)
            buffer_format(&pipeline->database->heard, "%s\n", notice->extra);
}

/* Returns its size. */
static size_t encode(struct parameters *parameters, size_t index, struct sql_value value)
{
    parameters->integers[index] = htobe64((uint64_t)value.integer);
    if (value.type == SQL_INTEGER)
        value.bytes = (struct slice){(const char *)&parameters->integers[index], sizeof(uint64_t)};
    const char *data = value.bytes.data ? value.bytes.data : "";
    parameters->types[index] = type_numbers[value.type];
    parameters->data[index] = value.type == SQL_NULL ? NULL : data;
    parameters->lengths[index] = (int)value.bytes.length;
    parameters->formats[index] = BINARY;
    return value.bytes.length;
}

static void lose_connection(struct pipeline *pipeline)
{
    pipeline_lose(pipeline, libpq.errorMessage(pipeline->connection));
}

static void add_awaited(struct pipeline *pipeline, struct awaited awaited)
{
    assert(!pipeline->settling);
    if (pipeline->awaited_count == pipeline->awaited_room) {
        pipeline->awaited_room = 2 * pipeline->awaited_room + 16;
        pipeline->awaited = memory_resize(pipeline->awaited, pipeline->awaited_room * sizeof(struct awaited));
    }
    pipeline->awaited[pipeline->awaited_count++] = awaited;
}

static void await(struct pipeline *pipeline, bool sent, struct statement *preparing)
{
    if (sent)
        add_awaited(pipeline, (struct awaited){.preparing = preparing});
    else
        lose_connection(pipeline);
}

static span_ms longest_silence(const struct pipeline *pipeline)
{
    if (pipeline->database->hurried)
        return HURRIED_SILENCE_MS;
    return pipeline->database->migrating ? HOUR_MS : pipeline->statement_ms + SECOND_MS;
}

/* Silence is counted in glances and not by the clock, so that a pause of our own is not the server's. */
static void exchange_bytes(struct pipeline *pipeline, bool awaits_answer)
{
    int unsent = libpq.flush(pipeline->connection);
    if (unsent == 0 && !awaits_answer)
        return;
    struct pollfd socket = {libpq.socket(pipeline->connection), unsent ? POLLIN | POLLOUT : POLLIN};
    for (span_ms silence = 0; unsent >= 0 && poll(&socket, 1, SILENCE_GLANCE_MS) <= 0;) {
        silence += SILENCE_GLANCE_MS;
        if (silence >= longest_silence(pipeline)) {
            pipeline_lose(pipeline, "the database does not answer");
            if (pipeline->database->hurried)
                pipeline->lost_at = 0;
            return;
        }
    }
    if (unsent < 0 || !libpq.consumeInput(pipeline->connection))
        lose_connection(pipeline);
}

/* NULL between one statement's results and the next's, and once the connection is lost. */
static PGresult *next_result(struct pipeline *pipeline)
{
    while (pipeline->connection && libpq.isBusy(pipeline->connection))
        exchange_bytes(pipeline, true);
    if (pipeline->connection && libpq.status(pipeline->connection) != CONNECTION_OK)
        lose_connection(pipeline);
    return pipeline->connection ? libpq.getResult(pipeline->connection) : NULL;
}

/* The codes are in Appendix A of PostgreSQL's manual. Only the first line is shown: a detail may quote a row.
 */
static void take_error(struct pipeline *pipeline, const PGresult *result)
{
    const char *message = libpq.resultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    struct slice code = slice_of(libpq.resultErrorField(result, PG_DIAG_SQLSTATE));
    struct slice severity = slice_of(libpq.resultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED));
    bool became_standby = slice_equals(code, SLICE("25006"));
    if (!slice_equals(severity, SLICE("ERROR")) || became_standby) {
        pipeline_lose(pipeline, message ? message : libpq.errorMessage(pipeline->connection));
        return;
    }
    if (slice_equals(code, SLICE("57014"))) {
        pipeline->statement_ms = LESSER(2 * pipeline->statement_ms, 2 * MINUTE_MS);
        pipeline->timed_out_at = since_boot();
    }
    bool met_a_lock = slice_starts_with(code, SLICE("40")) || slice_equals(code, SLICE("55P03"));
    pipeline->database->may_pass |= met_a_lock && !sql_failed(pipeline->database);
    bool forbidden = slice_equals(code, SLICE("42501"));
    (forbidden ? sql_refuse : sql_fail)(pipeline->database, "%s",
                                        message ? message : "the database gave an error");
}

static void take_result(struct pipeline *pipeline, struct awaited awaited, PGresult *result)
{
    libpq.clear(pipeline->result);
    pipeline->result = result;
    pipeline->row = -1;
    ExecStatusType status = libpq.resultStatus(result);
    bool worked = status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK;
    if (awaited.preparing && !worked)
        awaited.preparing->prepared_on = 0;
    if (awaited.changed && !(worked && slice_to_number(slice_of(libpq.cmdTuples(result)), awaited.changed)))
        *awaited.changed = 0;
    if (!worked && status != PGRES_PIPELINE_ABORTED)
        take_error(pipeline, result);
}

static void take_awaited(struct pipeline *pipeline, struct awaited awaited)
{
    if (!awaited.take)
        for (PGresult *result; (result = next_result(pipeline));)
            take_result(pipeline, awaited, result);
    else if (!sql_failed(pipeline->database))
        awaited.take(pipeline->database, awaited.job);
}

/* When a client goes, PgBouncer hands its session to another, unless the server has yet to answer it. Flush
 * is a message that gets no answer. Inside a transaction it is not needed, and would stop the server's timer.
 */
static void keep_from_pool(struct pipeline *pipeline)
{
    PGconn *connection = pipeline->connection;
    if (pipeline->backend.pooling == POOLING_BY_SESSION &&
        libpq.transactionStatus(connection) == PQTRANS_IDLE && libpq.sendFlushRequest(connection))
        libpq.flush(connection);
}

void pipeline_settle(struct pipeline *pipeline)
{
    if (pipeline->awaited_count == 0 || pipeline->settling)
        return;
    if (!libpq.pipelineSync(pipeline->connection))
        lose_connection(pipeline);
    pipeline->settling = true;
    for (size_t i = 0; i < pipeline->awaited_count; i++)
        take_awaited(pipeline, pipeline->awaited[i]);
    pipeline->settling = false;

    PGresult *end = next_result(pipeline);
    if (pipeline->connection && libpq.resultStatus(end) != PGRES_PIPELINE_SYNC)
        lose_connection(pipeline);
    libpq.clear(end);
    forget(pipeline);
    if (!pipeline->connection)
        return;
    pipeline_hear(pipeline);
    keep_from_pool(pipeline);
}

/* Waits until the socket has taken all that was sent, but for no result. */
static void flush(struct pipeline *pipeline)
{
    pipeline->bytes_sent = 0;
    while (pipeline->connection && libpq.flush(pipeline->connection) != 0)
        exchange_bytes(pipeline, false);
}

void pipeline_send(struct pipeline *pipeline, struct statement *statement, const struct sql_value *values,
                   size_t count)
{
    assert(count <= MOST_PARAMETERS);
    if (pipeline->awaited_count > MOST_UNSETTLED)
        pipeline_settle(pipeline);
    else if (pipeline->bytes_sent > MOST_UNSENT_BYTES)
        flush(pipeline);
    if (sql_failed(pipeline->database) || !pipeline->connection)
        return;
    struct parameters parameters;
    for (size_t i = 0; i < count; i++)
        pipeline->bytes_sent += encode(&parameters, i, values[i]);
    if (statement->prepared_on != pipeline->number) {
        statement->prepared_on = pipeline->number;
        await(pipeline,
              libpq.sendPrepare(pipeline->connection, statement->name, statement->text.data, (int)count,
                                parameters.types),
              statement);
    }
    if (pipeline->connection)
        await(pipeline,
              libpq.sendQueryPrepared(pipeline->connection, statement->name, (int)count, parameters.data,
                                      parameters.lengths, parameters.formats, BINARY),
              NULL);
}

void pipeline_command(struct pipeline *pipeline, const char *format, ...)
{
    if (!pipeline->connection)
        return;
    SCOPED(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    await(pipeline, libpq.sendQueryParams(pipeline->connection, text.data, 0, NULL, NULL, NULL, NULL, BINARY),
          NULL);
}

void pipeline_count_changed(struct pipeline *pipeline, int64_t *count)
{
    assert(pipeline->awaited_count);
    pipeline->awaited[pipeline->awaited_count - 1].changed = count;
}

void pipeline_take_later(struct pipeline *pipeline, store_step *take, struct store_job *job)
{
    if (pipeline->awaited_count)
        add_awaited(pipeline, (struct awaited){.take = take, .job = job});
    else
        take(pipeline->database, job);
}

/* For a pooler that neither resets a session nor closes it. Nobody waits for the answer. */
static void discard_session(struct pipeline *pipeline)
{
    if (pipeline->connection && pipeline->backend.pooling == POOLING_BY_SESSION &&
        libpq.sendQueryParams(pipeline->connection, "DISCARD ALL", 0, NULL, NULL, NULL, NULL, BINARY))
        libpq.pipelineSync(pipeline->connection);
}

void pipeline_close(struct pipeline *pipeline)
{
    discard_session(pipeline);
    libpq.finish(pipeline->connection);
    libpq.clear(pipeline->result);
    buffer_release(&pipeline->why_away);
    free(pipeline->awaited);
}
