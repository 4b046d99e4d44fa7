#include "proxy/store/runs/accept.h"

#include "policy/value/memory.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/ledger.h"
#include "proxy/store/notices.h"
#include "proxy/store/runs/order.h"
#include "proxy/store/runs/parts.h"
#include "proxy/store/tenants/read.h"

static struct slice digest_slice(const struct digest *digest)
{
    return (struct slice){(const char *)digest->bytes, sizeof digest->bytes};
}

/* No field holds a line feed, so one keeps them apart. */
static bool begin_digests(struct store_accept *accept)
{
    const struct stored_run *run = &accept->run;
    const struct slice fields[] = {run->function, run->method, run->target};
    memory_checked(SHA256((const unsigned char *)run->key.data, run->key.length, accept->key_digest.bytes));
    EVP_MD_CTX *context = accept->digesting = memory_checked(EVP_MD_CTX_new());
    bool made = EVP_DigestInit_ex(context, EVP_sha256(), NULL);
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        made = made && EVP_DigestUpdate(context, fields[i].data, fields[i].length) &&
               EVP_DigestUpdate(context, "\n", 1);
    return made;
}

/* Takes a large body a few slices at a time. No rollback undoes it. */
static enum identifying identify(struct store_accept *accept)
{
    bool made = accept->digesting || begin_digests(accept);
    int64_t length = body_length(accept->body);
    int64_t end = LESSER(accept->digested + (int64_t)(4 * SLICE_BYTES), length);
    while (made && accept->digested < end) {
        struct slice piece = parts_read_body(accept->body, accept->digested);
        made = piece.length && EVP_DigestUpdate(accept->digesting, piece.data, piece.length);
        accept->digested += (int64_t)piece.length;
    }
    if (made && accept->digested < length)
        return IDENTIFYING;
    made = made && EVP_DigestFinal_ex(accept->digesting, accept->request_digest.bytes, NULL);
    return made ? IDENTIFIED : UNIDENTIFIABLE;
}

static void take_known(struct database *database, struct store_job *job)
{
    struct store_accept *accept = OWNER_OF(job, struct store_accept, job);
    struct stored_run *known = &accept->known;
    if (sql_next(database)) {
        run_take_summary(database, known, &accept->arena);
        struct slice digest = run_take_sealed(database, known, "digest", &accept->arena);
        known->headers = run_take_sealed(database, known, "headers", &accept->arena);
        accept->acceptance =
            slice_equals(digest, digest_slice(&accept->request_digest)) ? ACCEPT_KNOWN : ACCEPT_KEY_REUSED;
    } else if (accept->acceptance == ACCEPT_NEW) {
        database->may_pass = true;
        sql_fail(database, "a run with the same key was deleted at the same moment");
    }
}

static void find_known(struct database *database, struct store_accept *accept)
{
    SQL(database,
        "SELECT " RUN_SUMMARY ", digest, headers FROM runs JOIN requests ON run = number"
        " WHERE key_digest = $1 AND connection = $2 AND tenant = $3",
        sql_bytes(digest_slice(&accept->key_digest)), sql_text(accept->run.connection),
        sql_text(accept->run.tenant));
    sql_take_later(database, take_known, &accept->job);
}

/* False if it goes in parts. */
static bool body_fits_row(const struct store_accept *accept, struct slice *body)
{
    *body = accept->run.body;
    return (!accept->body || body_in_memory(accept->body, body)) && body->length <= INLINE_REQUEST_BYTES;
}

static int64_t bytes_of(const struct store_accept *accept)
{
    const struct stored_run *run = &accept->run;
    return RUN_OVERHEAD_BYTES + GREATER(run->body_length, 0) +
           (int64_t)(run->key.length + run->order.length + run->target.length + run->headers.length);
}

#define INSERT_RUN(columns, values)                                                                         \
    "INSERT INTO runs (id, connection, tenant, function_name, lane, created_at, began_at, due_at, safe,"    \
    " bytes, body_length, key_digest, method, idempotency_key, target, state, not_before, on_end, awaited," \
    " tether, traceparent" columns                                                                          \
    ") VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, $9, $10, $11, $12, $13, $14, $15, "                      \
    "$16, $17, $18, $19, $20" values ")"                                                                    \
    " ON CONFLICT (key_digest, connection, tenant) WHERE key_digest IS NOT NULL DO NOTHING"
#define INSERT_ORDERED_RUN INSERT_RUN(", order_key, order_line, order_place", ", $21, $22, " BACK_OF("$22"))

enum {
    ORDER_VALUES = 2
};

/* Inserts nothing if a run with its key is there already. */
static void insert_run(struct database *database, struct store_accept *accept)
{
    struct stored_run *run = &accept->run;
    bool ordered = run->order.length > 0;
    if (ordered) {
        run->order_line = order_line_of(run);
        order_join(run);
    }
    const struct sql_value values[] = {
        sql_text(run->id),
        sql_text(run->connection),
        sql_text(run->tenant),
        sql_text(run->function),
        sql_text(accept->lane),
        sql_integer(run->created_at),
        sql_if(!ordered, sql_integer(run->due_at)),
        sql_integer(accept->safe),
        sql_integer(bytes_of(accept)),
        sql_if(run->body_length >= 0, sql_integer(run->body_length)),
        sql_if(accept->key_is_callers, sql_bytes(digest_slice(&accept->key_digest))),
        sql_text(run->method),
        run_sealed(database, run, "idempotency_key", run->key),
        run_sealed(database, run, "target", run->target),
        sql_integer(run->state),
        sql_if(run->not_before, sql_integer(run->not_before)),
        sql_text(run->on_end),
        sql_integer(run->awaited),
        sql_if(run->tethered, sql_integer(ledger_owner())),
        sql_text(run->traceparent),

        run_sealed(database, run, "order_key", run->order),
        sql_integer(run->order_line),
    };
    if (ordered)
        sql_run(database, INSERT_ORDERED_RUN, values, COUNT_OF(values));
    else
        sql_run(database, INSERT_RUN("", ""), values, COUNT_OF(values) - ORDER_VALUES);
}

/* Inserts nothing unless the run was. */
static void insert_request(struct database *database, const struct store_accept *accept)
{
    const struct stored_run *run = &accept->run;
    struct slice digest = accept->key_is_callers ? digest_slice(&accept->request_digest) : (struct slice){0};
    struct slice body = {0};
    bool in_row = body_fits_row(accept, &body);
    struct digest order_digest = {0};
    if (run->order.length)
        memory_checked(SHA256((const unsigned char *)run->order.data, run->order.length, order_digest.bytes));
    SQL(database, "INSERT INTO requests SELECT number, $2, $3, $4, $5 FROM runs WHERE id = $1",
        sql_text(run->id), run_sealed(database, run, "digest", digest),
        run_sealed(database, run, "headers", run->headers),
        run_sealed(database, run, "body", in_row ? body : (struct slice){0}),
        sql_if(run->order.length, sql_bytes(digest_slice(&order_digest))));
}

/* A large body takes its room in the file slice by slice. */
static enum acceptance check_room(struct database *database, const struct store_accept *accept)
{
    struct tallies tallies = ledger_tallies();
    int64_t bytes = bytes_of(accept);
    if (tallies.run_bytes + tallies.audit_bytes + bytes > accept->most_bytes ||
        (database->engine->fits &&
         !database->engine->fits(database, accept->job.upload ? accept->job.bytes : bytes)))
        return ACCEPT_OVER_LIMIT;
    return database->engine->has_room(database) ? ACCEPT_NEW : ACCEPT_DISK_FULL;
}

/* Its bytes count at once, so that the runs after it in the transaction see how much room is left. */
static void take_in(struct database *database, struct store_job *job)
{
    struct store_accept *accept = OWNER_OF(job, struct store_accept, job);
    if (accept->key_is_callers && accept->identifying == IDENTIFYING)
        accept->identifying = identify(accept);
    if (accept->key_is_callers && accept->identifying == IDENTIFYING) {
        job->then = NULL;
        job->again = true;
        return;
    }
    accept->acceptance =
        accept->identifying == UNIDENTIFIABLE ? ACCEPT_UNREADABLE : check_room(database, accept);
    if (accept->acceptance != ACCEPT_NEW || upload_goes_on(database, job))
        return;
    insert_run(database, accept);
    sql_count_changed(database, &accept->inserted);
    if (job->upload)
        SQL(database, "UPDATE runs SET number = $1 WHERE id = $2", sql_integer(job->upload->committed.number),
            sql_text(accept->run.id));
    insert_request(database, accept);
    ledger_add_run_bytes(bytes_of(accept));
}

static void complete(struct database *database, const struct store_accept *accept)
{
    ledger_count(accept->run.state, 1);
    if (!body_fits_row(accept, &(struct slice){0}) && !accept->job.upload)
        parts_add_bytes(database, &accept->run, SERIES_REQUEST,
                        (struct content){accept->run.body, accept->body});
}

void accept_own(struct database *database, struct store_accept *accept)
{
    insert_run(database, accept);
    insert_request(database, accept);
    ledger_add_run_bytes(bytes_of(accept));
    complete(database, accept);
}

static void finish_taking_in(struct database *database, struct store_job *job)
{
    struct store_accept *accept = OWNER_OF(job, struct store_accept, job);
    if (accept->acceptance == ACCEPT_NEW && accept->inserted) {
        upload_end(database, job, true);
        if (accept->run.tenant.length &&
            !accept->run.order.length) /* a step too late for this batch's claim */
            notice_post_queued(database, accept->lane, accept->run.due_at);
        complete(database, accept);
        return;
    }
    if (accept->acceptance == ACCEPT_NEW)
        ledger_add_run_bytes(-bytes_of(accept));
    /* A run that is known needs no room. */
    if (accept->key_is_callers && accept->acceptance != ACCEPT_UNREADABLE)
        find_known(database, accept);
}

static void take_tenant(struct database *database, struct store_job *job)
{
    OWNER_OF(job, struct store_accept, job)->acceptance =
        sql_next(database) ? ACCEPT_NEW : ACCEPT_UNKNOWN_TENANT;
}

static void take_in_for_tenant(struct database *database, struct store_job *job)
{
    if (OWNER_OF(job, struct store_accept, job)->acceptance == ACCEPT_UNKNOWN_TENANT)
        return;
    job->then = job->follow;
    take_in(database, job);
}

static void check_tenant(struct database *database, struct store_job *job)
{
    const struct stored_run *run = &OWNER_OF(job, struct store_accept, job)->run;
    tenant_keep(database, run->connection, run->tenant, take_tenant, job);
    job->then = take_in_for_tenant;
}

void store_accept(struct store_accept *accept)
{
    accept->job.follow = finish_taking_in;
    accept->job.bytes = body_length(accept->body);
    upload_plan(&accept->job, &accept->upload, &accept->run, (struct content){.body = accept->body},
                (struct content){0});
    store_submit(&accept->job, STORE_SYNCED, accept->run.tenant.length ? check_tenant : take_in);
}

void store_accept_release(struct store_accept *accept)
{
    if (accept->job.result != STORE_OK || accept->acceptance != ACCEPT_NEW)
        upload_abandon(&accept->upload);
    EVP_MD_CTX_free(accept->digesting);
    arena_release(&accept->arena);
}
