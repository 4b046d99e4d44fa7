/* Sends statements on one connection to PostgreSQL and takes their results, waiting no longer than the server
 * may take. Sending waits for nothing: statements gather until somebody needs a result, and then take one
 * round trip. A failure goes to the database, and without a connection nothing is sent. */
#pragma once

#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/postgres/pooler.h"

/* How long a statement may take. The server ends one that takes longer, and so a server that is silent for a
 * second more is away. */
#define STATEMENT_MS (4 * SECOND_MS)

struct statement {
    struct statement *next;
    struct buffer text;
    char name[24];
    int64_t prepared_on; /* the number of the connection on which the server has it */
};

struct pipeline {
    struct database *database;

    PGconn *connection; /* NULL while the database is away */
    int64_t number;     /* counts connections */
    struct backend backend;
    bool committing; /* so a loss leaves the transaction in doubt */
    struct buffer why_away;
    mono_ms lost_at; /* 0 if the next dial is not worth waiting for */

    /* A statement that runs out of time, such as deleting a vast dataset, gets twice as long the next time.
     */
    span_ms statement_ms;
    mono_ms timed_out_at;

    struct awaited *awaited;
    size_t awaited_count;
    size_t awaited_room;
    size_t bytes_sent; /* since libpq's buffer was last empty */
    PGresult *result;  /* of the last statement */
    int row;
    bool settling;
};

void pipeline_close(struct pipeline *pipeline);

void pipeline_send(struct pipeline *pipeline, struct statement *statement, const struct sql_value *values,
                   size_t count);
/* For a statement that is not worth preparing, or cannot have parameters. */
PRINTF_LIKE(2, 3) void pipeline_command(struct pipeline *pipeline, const char *format, ...);
/* These two are about the statement that was sent last, as in `struct engine`. */
void pipeline_count_changed(struct pipeline *pipeline, int64_t *count);
void pipeline_take_later(struct pipeline *pipeline, store_step *take, struct store_job *job);
/* Waits for the results of all that was sent. */
void pipeline_settle(struct pipeline *pipeline);
/* Adds the notices that have come to the database's `heard`. */
void pipeline_hear(struct pipeline *pipeline);

void pipeline_note_cause(struct pipeline *pipeline, const char *cause);
/* Drops the connection, and fails nothing. */
void pipeline_disconnect(struct pipeline *pipeline, const char *cause);
/* Drops the connection, and fails what is under way. */
void pipeline_lose(struct pipeline *pipeline, const char *cause);
