/* PostgreSQL's client library, loaded when a store first needs it, so that nobody else pays for it. */
#pragma once

#include <libpq-fe.h>

#include "policy/value/buffer.h"

// clang-format off
#define LIBPQ_FUNCTIONS(X)                                                                                  \
    X(backendPID) X(clear) X(cmdTuples) X(connectdbParams) X(conninfoFree) X(conninfoParse) X(consumeInput) \
    X(enterPipelineMode) X(errorMessage) X(finish) X(flush) X(freemem) X(ftype) X(getResult) X(getisnull)   \
    X(getlength) X(getvalue) X(isBusy) X(notifies) X(ntuples) X(pipelineSync) X(resultErrorField)           \
    X(resultStatus) X(sendPrepare) X(sendQueryParams) X(sendQueryPrepared) X(serverVersion)                 \
    X(setNoticeProcessor) X(setnonblocking) X(socket) X(status) X(transactionStatus)                         \
    X(sendFlushRequest) X(sendQuery) X(connectionNeedsPassword) X(pingParams) X(reset) X(setErrorVerbosity) \
    X(conninfo) X(libVersion)
// clang-format on

/* `libpq.flush` is PQflush(), and so on. */
extern struct libpq {
#define DECLARE(name) __typeof__(PQ##name) *(name);
    LIBPQ_FUNCTIONS(DECLARE)
#undef DECLARE
} libpq;

/* False, with a phrase in `error`, if it is not installed or is too old. */
MUST_USE bool libpq_load(struct buffer *error);

/* Appends one of its messages as a phrase on one line. */
void libpq_append_message(struct buffer *out, struct slice message);
