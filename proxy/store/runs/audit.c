#include "proxy/store/runs/audit.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/io/timer.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/ledger.h"
#include "proxy/store/seal/sealed.h"
#include "proxy/store/tenants/read.h"

enum {
    STEP_RECORDS = 256,
    DROPPED_LOG_GAP_MS = 10000,
    MOST_TRIMMING_ROUNDS = 4,
    MOST_TRIMMED_RECORDS = 4096,          /* in a round */
    MOST_WAITING_BYTES = 8 * 1024 * 1024, /* so that a store that stalls cannot use up memory */
};

struct record {
    struct store_job job;
    wall_ms at;
    int64_t most_bytes;
    struct buffer text; /* its AUDIT_ROW, a line feed, and the line */
    int64_t tenant_number;
    bool is_orphan; /* its tenant is gone */
    bool written;
};

static size_t waiting_bytes;
static struct {
    struct audit_drops all;
    uint64_t logged;
    struct timer quiet;
} dropped;

static struct spot spot_of_record(struct slice row, wall_ms at)
{
    return (struct spot){"record", row, {at}};
}

void audit_forget(struct database *database, wall_ms by, int64_t most)
{
    SQL(database,
        "DELETE FROM audit WHERE number {among} SELECT number FROM audit WHERE at <= $1"
        " ORDER BY at, number LIMIT $2 {skip_locked} {end} RETURNING CAST(length(record) AS BIGINT)",
        sql_integer(by), sql_integer(most));
}

void audit_forget_tenant(struct database *database, struct audit_subject subject, int64_t most)
{
    SQL(database,
        "DELETE FROM audit WHERE number {among} SELECT number FROM audit WHERE tenant = $1 AND tenant <> ''"
        " AND connection = $2 ORDER BY at, number LIMIT $3 {lock} {end} RETURNING CAST(length(record) AS "
        "BIGINT)",
        sql_text(subject.tenant), sql_text(subject.connection), sql_integer(most));
}

int64_t audit_take_forgotten(struct database *database)
{
    int64_t count = 0;
    for (; sql_next(database); count++)
        ledger_add_audit_bytes(-RECORD_OVERHEAD_BYTES - sql_take_integer(database));
    return count;
}

/* One record of a transaction deletes the oldest on behalf of them all. */
static struct trimming {
    bool begun;
    int rounds;
} trimming;

static void trim(struct database *database, struct store_job *job);

static void take_trimmed(struct database *database, struct store_job *job)
{
    if (audit_take_forgotten(database) && ++trimming.rounds < MOST_TRIMMING_ROUNDS)
        job->then = trim;
}

/* Deletes about a hundredth more than it must, and so seldom. A limit that was lowered is reached step by
 * step. */
static void trim(struct database *database, struct store_job *job)
{
    const struct record *record = OWNER_OF(job, struct record, job);
    int64_t excess = ledger_tallies().audit_bytes - record->most_bytes;
    if (excess <= 0)
        return;
    int64_t needed = excess / (RECORD_OVERHEAD_BYTES + (int64_t)record->text.length) + 1;
    int64_t spare = LESSER(record->most_bytes / (int64_t)(100 * KIB), STEP_RECORDS);
    audit_forget(database, INT64_MAX, LESSER(needed + spare, MOST_TRIMMED_RECORDS));
    sql_take_later(database, take_trimmed, job);
}

static void start_trimming(struct database *database, struct store_job *job)
{
    if (!trimming.begun)
        trim(database, job);
    trimming.begun = true;
}

/* On a full disk, the room that is left is for finishing runs. */
static void write_record(struct database *database, struct store_job *job)
{
    struct record *record = OWNER_OF(job, struct record, job);
    record->written = database->engine->has_room(database);
    if (!record->written)
        return;
    struct slice line = buffer_slice(&record->text);
    struct slice row = slice_cut(&line, '\n');
    struct slice tenant = row;
    struct slice connection = slice_cut(&tenant, '@');
    struct sql_value sealed = sql_sealed(database, spot_of_record(row, record->at), line);
    SQL(database, "INSERT INTO audit (at, connection, tenant, record) VALUES ($1, $2, $3, $4)",
        sql_integer(record->at), sql_text(connection), sql_text(tenant), sealed);
    ledger_add_audit_bytes(RECORD_OVERHEAD_BYTES + (int64_t)sealed.bytes.length);
    trimming = (struct trimming){0};
    job->then = start_trimming;
}

static void take_tenant(struct database *database, struct store_job *job)
{
    struct record *record = OWNER_OF(job, struct record, job);
    int64_t number = sql_next(database) ? sql_take_integer(database) : 0;
    record->is_orphan = !number || (record->tenant_number && record->tenant_number != number);
    job->then = record->is_orphan ? NULL : write_record;
}

/* A call may end after its tenant's records have been erased, or after another has taken its id. */
static void check_tenant(struct database *database, struct store_job *job)
{
    struct slice text = buffer_slice(&OWNER_OF(job, struct record, job)->text);
    struct slice tenant = slice_cut(&text, '\n');
    struct slice connection = slice_cut(&tenant, '@');
    tenant_keep(database, connection, tenant, take_tenant, job);
}

static void log_dropped(struct timer *timer)
{
    timer_stop(timer);
    if (dropped.logged == dropped.all.count)
        return;
    cJSON *fields = cJSON_CreateObject();
    json_add_integer(fields, "count", (int64_t)(dropped.all.count - dropped.logged));
    cJSON_AddStringToObject(fields, "message",
                            "The store did not take these audit records; they are only in the log.");
    log_event(LOG_LEVEL_WARNING, "audit_dropped", fields);
    dropped.logged = dropped.all.count;
    timer_start(timer, DROPPED_LOG_GAP_MS, log_dropped);
}

static void count_dropped(void)
{
    if (!dropped.all.count++ || loop_now() - dropped.all.at > HOUR_MS)
        dropped.all.since = loop_now();
    dropped.all.at = loop_now();
    if (!timer_is_running(&dropped.quiet))
        log_dropped(&dropped.quiet);
}

struct audit_drops store_audit_dropped(void)
{
    return dropped.all;
}

void store_audit_close(void)
{
    log_dropped(&dropped.quiet);
    timer_stop(&dropped.quiet);
}

static void free_record(struct store_job *job)
{
    struct record *record = OWNER_OF(job, struct record, job);
    if (job->result != STORE_OK || !(record->written || record->is_orphan))
        count_dropped();
    waiting_bytes -= record->text.length;
    buffer_release(&record->text);
    free(record);
}

void store_audit(struct audit_subject subject, wall_ms at, struct slice line, int64_t most_bytes)
{
    if (waiting_bytes > MOST_WAITING_BYTES) {
        count_dropped();
        return;
    }
    struct record *record = NEW(struct record);
    *record = (struct record){
        .job.done = free_record, .at = at, .most_bytes = most_bytes, .tenant_number = subject.tenant_number};
    const struct slice pieces[] = {subject.connection, SLICE("@"), subject.tenant, SLICE("\n"),
                                   slice_cut(&line, '\n')};
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        buffer_append(&record->text, pieces[i]);
    waiting_bytes += record->text.length;
    store_submit(&record->job, STORE_WRITE, subject.tenant.length ? check_tenant : write_record);
}

/* One that is broken has been logged, and must not hide all the older ones. */
static void take_line(struct database *database, wall_ms at, struct buffer *lines)
{
    enum opening opening = OPENED;
    struct spot spot = spot_of_record(sql_take_bytes(database), at);
    struct slice line = sql_try_sealed(database, spot, &opening);
    if (opening == OPENING_LACKS_KEY)
        sql_fail_unopened(database);
    if (opening != OPENED)
        return;
    buffer_append(lines, line);
    buffer_append(lines, SLICE("\n"));
}

/* A record holds its call's path and key, which can be as long as a head. */
#define STEP_BYTES (256 * KIB)

static void take_records(struct database *database, struct store_job *job)
{
    struct store_audit_reading *reading = OWNER_OF(job, struct store_audit_reading, job);
    int64_t step = LESSER(reading->left, STEP_RECORDS);
    int64_t count = 0;
    for (; reading->lines.length < STEP_BYTES && sql_next(database); count++) {
        reading->before = sql_take_integer(database);
        reading->before_number = sql_take_integer(database);
        take_line(database, reading->before, &reading->lines);
    }
    reading->left = count < step && reading->lines.length < STEP_BYTES ? 0 : reading->left - count;
}

static void read_records(struct database *database, struct store_job *job)
{
    struct store_audit_reading *reading = OWNER_OF(job, struct store_audit_reading, job);
    int64_t step = LESSER(reading->left, STEP_RECORDS);
#define NEWEST(condition)                                                  \
    "SELECT at, number, " AUDIT_ROW ", record FROM audit WHERE " condition \
    " AND at >= $2 AND (at, number) < ($3, $4)"                            \
    " ORDER BY at DESC, number DESC LIMIT $5"
    const char *statement =
        reading->connection.length ? NEWEST("connection = $1 AND $6 = ''") : NEWEST("$1 = '' AND $6 = ''");
    if (reading->tenant.length) /* with `||`, so that the index of connections is not taken */
        statement = NEWEST("tenant = $6 AND tenant <> '' AND ($1 = '' OR connection || '' = $1)");
    SQL(database, statement, sql_text(reading->connection), sql_integer(reading->since),
        sql_integer(reading->before), sql_integer(reading->before_number), sql_integer(step),
        sql_text(reading->tenant));
#undef NEWEST
    sql_take_later(database, take_records, job);
}

void store_read_audit(struct store_audit_reading *reading)
{
    store_submit(&reading->job, STORE_READ, read_records);
}
