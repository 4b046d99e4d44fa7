#include "proxy/store/engine/postgres/pooler.h"

#include <poll.h>

enum {
    PATIENCE_MS = 5000,
    RIVAL_PATIENCE_MS = 300,
    ROUNDS = 3,

    /* In place of a process's number. */
    SILENT = 0,
    BROKEN = -1
};

static int64_t await_process(PGconn *connection, int patience_ms)
{
    int64_t process = BROKEN;
    for (PGresult *result = NULL;; libpq.clear(result)) {
        while (libpq.isBusy(connection)) {
            if (poll(&(struct pollfd){libpq.socket(connection), POLLIN}, 1, patience_ms) == 0)
                return SILENT;
            if (!libpq.consumeInput(connection))
                return BROKEN;
        }
        result = libpq.getResult(connection);
        if (!result)
            return process;
        if (libpq.ntuples(result) != 1 || !slice_to_number(slice_of(libpq.getvalue(result, 0, 0)), &process))
            process = BROKEN;
        patience_ms = PATIENCE_MS;
    }
}

static int64_t ask_process(PGconn *connection, int patience_ms)
{
    return libpq.sendQuery(connection, "SELECT pg_backend_pid()") ? await_process(connection, patience_ms)
                                                                  : BROKEN;
}

static enum pooling check_still_ours(PGconn *connection, int64_t ours)
{
    int64_t process = ask_process(connection, PATIENCE_MS);
    if (process <= SILENT)
        return POOLING_UNKNOWN;
    return process == ours ? POOLING_BY_SESSION : POOLING_BY_TRANSACTION;
}

/* A pool that hands out the session that was freed last gives ours to the rival, and one that goes round
 * gives us another. If the rival is kept waiting while we, who asked later, are served, then our session is
 * ours. */
static enum pooling take_turns(PGconn *connection, int64_t ours, PGconn *rival)
{
    for (int round = 0; round < ROUNDS; round++) {
        int64_t theirs = ask_process(rival, RIVAL_PATIENCE_MS);
        enum pooling pooling = check_still_ours(connection, ours);
        if (pooling == POOLING_BY_SESSION)
            pooling = check_still_ours(connection, ours);
        if (pooling != POOLING_BY_SESSION)
            return pooling;
        if (theirs == SILENT)
            theirs = await_process(rival, 0);
        if (theirs == ours)
            return POOLING_BY_TRANSACTION;
        if (theirs <= SILENT)
            return theirs == SILENT ? POOLING_BY_SESSION : POOLING_UNKNOWN;
    }
    return POOLING_BY_SESSION;
}

/* A pooler greets its client before it has a session for it, and so makes up the number of the process. */
struct backend pooler_detect(PGconn *connection, PGconn *(*connect)(const char *url), const char *url)
{
    struct backend backend = {ask_process(connection, PATIENCE_MS), POOLING_UNKNOWN};
    if (backend.process <= SILENT)
        return backend;
    if (backend.process == libpq.backendPID(connection))
        return (struct backend){backend.process, POOLING_NONE};
    PGconn *rival = connect(url);
    if (libpq.status(rival) == CONNECTION_OK)
        backend.pooling = take_turns(connection, backend.process, rival);
    libpq.finish(rival);
    return backend;
}
