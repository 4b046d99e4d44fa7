#include "proxy/observe/audit.h"

#include <stdlib.h>

#include "policy/settings/tenant.h"
#include "policy/value/map.h"
#include "policy/value/memory.h"
#include "proxy/io/log.h"
#include "proxy/io/timer.h"

/* The first of a second's records, which stands for them all. */
struct shared_record {
    struct map_entry entry;
    struct buffer name; /* "shop", or "shop@acme" */
    int64_t tenant_number;
    enum fault_code fault;
    struct buffer members;
    int64_t count;
    struct timer second;
};

static void (*store_record)(struct audit_subject subject, wall_ms at, struct slice line);
static struct map shared_records[FAULT_CODES]; /* each by name */

void audit_describe_ask(struct buffer *out, const struct ask_record *ask)
{
    if (ask->connection.length)
        json_write_text(out, "connection", ask->connection);
    json_write_time(out, "start", ask->start);
    json_write_integer(out, "durationMs", ask->duration_ms);
    if (ask->status)
        json_write_integer(out, "status", ask->status);
    if (ask->treated_as)
        json_write_integer(out, "treatedAs", ask->treated_as);
    if (ask->fault != FAULT_NONE)
        json_write_text(out, "fault", slice_of(fault_kind(ask->fault)->code));
}

static void write_call(struct buffer *out, const struct audit_record *record)
{
    json_write_text(out, "connection", record->subject.connection);
    if (record->subject.tenant.length)
        json_write_text(out, "tenant", record->subject.tenant);
    if (record->fallback.length)
        json_write_text(out, "fallback", record->fallback);
    json_write_text(out, "method", record->method);
    json_write_text(out, "path", record->path);
    if (record->fault != FAULT_NONE)
        json_write_text(out, "outcome", slice_of(fault_kind(record->fault)->code));
    else if (record->status)
        json_write_integer(out, "outcome", record->status);
    else
        json_write_text(out, "outcome", SLICE("abandoned"));
    if (record->detail.length)
        json_write_text(out, "detail", record->detail);
    json_write_integer(out, "durationMs", record->duration_ms);
    json_write_text(out, "id", record->id);
    json_write_text(out, "traceId", record->trace_id);
}

static void write_record(struct buffer *out, const struct audit_record *record)
{
    write_call(out, record);
    json_write_text(out, "idempotencyKey", record->idempotency_key);
    json_write_raw(out, "asks", SLICE("["));
    for (size_t i = 0; i < record->ask_count; i++) {
        json_write_raw(out, NULL, SLICE("{"));
        audit_describe_ask(out, &record->asks[i]);
        buffer_append(out, SLICE("}"));
    }
    buffer_append(out, SLICE("]"));
}

static void store(struct audit_subject subject, struct slice members)
{
    wall_ms at = wall_now();
    SCOPED(buffer_release) struct buffer line = {0};
    buffer_append(&line, SLICE("{"));
    buffer_append(&line, members);
    json_write_time(&line, "at", at);
    buffer_append(&line, SLICE("}"));
    store_record(subject, at, buffer_slice(&line));
}

static void publish(struct audit_subject subject, struct slice members)
{
    if (store_record)
        store(subject, members);
    log_members(LOG_LEVEL_WARNING, "audit", members);
}

/* The record of a tenant that does not exist is its connection's. */
static struct audit_subject subject_of(const struct audit_record *record)
{
    return record->fault == FAULT_UNKNOWN_TENANT ? (struct audit_subject){record->subject.connection}
                                                 : record->subject;
}

void audit_write(const struct audit_record *record)
{
    SCOPED(buffer_release) struct buffer members = {0};
    write_record(&members, record);
    publish(subject_of(record), buffer_slice(&members));
}

static void publish_shared(struct timer *timer)
{
    struct shared_record *shared = OWNER_OF(timer, struct shared_record, second);
    timer_stop(timer);
    map_remove(&shared_records[shared->fault], &shared->entry);
    json_write_integer(&shared->members, "count", shared->count);
    struct slice tenant = buffer_slice(&shared->name);
    struct slice connection = slice_cut(&tenant, '@');
    publish((struct audit_subject){connection, tenant, shared->tenant_number},
            buffer_slice(&shared->members));
    buffer_release(&shared->name);
    buffer_release(&shared->members);
    free(shared);
}

static struct shared_record *begin_shared(const struct audit_record *record, struct slice name)
{
    struct shared_record *shared = NEW(struct shared_record);
    buffer_append(&shared->name, name);
    shared->tenant_number = subject_of(record).tenant_number;
    write_record(&shared->members, record);
    shared->fault = record->fault;
    map_add(&shared_records[shared->fault], &shared->entry, buffer_slice(&shared->name));
    timer_start(&shared->second, SECOND_MS, publish_shared);
    return shared;
}

void audit_write_shared(const struct audit_record *record)
{
    SCOPED(arena_release) struct arena scratch = {0};
    struct audit_subject subject = subject_of(record);
    struct slice name = subject.tenant.length ? tenant_name(subject.connection, subject.tenant, &scratch)
                                              : subject.connection;
    struct shared_record *shared =
        MAP_FIND(&shared_records[record->fault], name, struct shared_record, entry);
    if (shared && shared->tenant_number != subject.tenant_number) {
        publish_shared(&shared->second);
        shared = NULL;
    }
    if (!shared)
        shared = begin_shared(record, name);
    shared->count++;
}

void audit_log_call(const struct audit_record *record)
{
    SCOPED(buffer_release) struct buffer members = {0};
    write_call(&members, record);
    json_write_integer(&members, "attempts", (int64_t)record->ask_count);
    log_members(LOG_LEVEL_INFO, "call", buffer_slice(&members));
}

void audit_set_sink(void (*sink)(struct audit_subject subject, wall_ms at, struct slice line))
{
    store_record = sink;
}

void audit_close(void)
{
    for (size_t fault = 0; fault < FAULT_CODES; fault++)
        MAP_FOREACH (shared, &shared_records[fault], struct shared_record, entry)
            publish_shared(&shared->second);
}
