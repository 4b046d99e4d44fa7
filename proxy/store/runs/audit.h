/* Audit records in the store. */
#pragma once

#include "proxy/store/engine/job.h"
#include "proxy/store/runs/audit_subject.h"

/* For SQL: what a sealed record is bound to, beside its time. Its number is not known until it is stored. */
#define AUDIT_ROW "connection || '@' || tenant"
/* About what a record's numbers and index entries take. */
enum {
    RECORD_OVERHEAD_BYTES = 96
};

/* Copies the record and saves it, deleting the oldest to keep within `most_bytes`. One that the store cannot
 * take is only in the log, and is counted. That of a tenant that has been deleted is only in the log too. */
void store_audit(struct audit_subject subject, wall_ms at, struct slice line, int64_t most_bytes);

struct audit_drops {
    uint64_t count;
    mono_ms since; /* the first after an hour without any */
    mono_ms at;    /* the last, or 0 */
};

struct audit_drops store_audit_dropped(void);
/* After the store has closed: logs those that were dropped last. */
void store_audit_close(void);

/* Reads the next records, newest first. Submit it again and again, until `left` is 0. */
struct store_audit_reading {
    struct store_job job;
    struct slice connection; /* empty for all */
    struct slice tenant;     /* likewise */
    wall_ms since;
    int64_t left;
    wall_ms before; /* with `before_number`, the last record that was read; both start as INT64_MAX */
    int64_t before_number;

    struct buffer lines; /* its owner empties and releases it */
};

void store_read_audit(struct store_audit_reading *reading);

/* For the store's thread. The first two delete up to `most` of the oldest records that are no later than
 * `by`, or are a tenant's. The last must take its rows, and returns how many they were. */
void audit_forget(struct database *database, wall_ms by, int64_t most);
void audit_forget_tenant(struct database *database, struct audit_subject subject, int64_t most);
int64_t audit_take_forgotten(struct database *database);
