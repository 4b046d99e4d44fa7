/* Sends what the store holds to a caller, a piece at a time and at the caller's pace.
 *
 * Nothing is sent until the first piece is read, so an early failure is a fault. A later one aborts the
 * connection. `headers` must last as long as the caller. */
#pragma once

#include "proxy/http/server/caller.h"
#include "proxy/store/runs/audit.h"
#include "proxy/store/runs/parts.h"
#include "proxy/store/runs/run.h"

void download_parts(struct caller *caller, int status, struct headers headers, struct store_reading reading);
/* `in_row` is the body, unless it is shorter than `reading` says and so in parts. It is copied. */
void download_body(struct caller *caller, int status, struct headers headers, struct slice in_row,
                   struct store_reading reading);
/* All of a walk's rows or an error, so it follows a walk that is under way to its end. */
void download_dataset(struct caller *caller, struct headers headers, const struct stored_run *run);
void download_audit(struct caller *caller, struct store_audit_reading reading);

struct headers ndjson_headers(struct arena *arena);
