#include "proxy/store/format/schema.h"

struct definition {
    int64_t since; /* the format that last made it anew */
    const char *text;
};

/* A column that is marked "sealed" is written with sql_sealed(), so SQL cannot look into it. A tenant is ''
 * where there is none. */
static const struct definition tables[] = {
    /* Both engines write a whole row to change a column of it, so the request has a table of its own. */
    {2, "CREATE TABLE runs ("
        " number {serial},"
        " id TEXT NOT NULL,"
        " connection TEXT NOT NULL,"
        " tenant TEXT NOT NULL DEFAULT '',"
        " function_name TEXT NOT NULL,"
        " state BIGINT NOT NULL,"
        " former_state BIGINT,"        /* RETURNING gives only new values, and the ledger needs the old one */
        " created_at BIGINT NOT NULL," /* by the wall clock; other times are by the store's */
        " began_at BIGINT,"            /* while it is unfinished, and not blocked */
        " ended_at BIGINT,"            /* once it is done or cancelled */
        " due_at BIGINT,"              /* while it is queued or parked, and not blocked */
        " former_due_at BIGINT,"       /* its place in the queue, in case it has to go back */
        " first_claimed_at BIGINT,"    /* format 1 did not record it */
        " finished_at BIGINT,"         /* by the wall clock, however it ended */
        " not_before BIGINT,"          /* if it was delayed */
        " order_line BIGINT,"          /* if it has an order key: see runs/order.h */
        " order_place BIGINT,"         /* while it is unfinished; 0 once its turn has come */
        " on_end TEXT NOT NULL DEFAULT ''," /* see policy/runs/on_end.h */
        " former_owner BIGINT,"             /* if it was ended while it was running */
        " awaited BIGINT NOT NULL DEFAULT 0,"
        " tether BIGINT," /* see runs/cancel.h */
        " noted_wait BIGINT NOT NULL DEFAULT 0,"
        " replays BIGINT NOT NULL DEFAULT 0,"
        " lane TEXT NOT NULL,"
        " owner BIGINT,"                     /* while it is running */
        " fence BIGINT NOT NULL DEFAULT 0,"  /* counts its claims */
        " safe BIGINT NOT NULL,"             /* to repeat, when it was accepted */
        " asking BIGINT NOT NULL DEFAULT 0," /* the exposure that a crash now would leave */
        " exposure BIGINT NOT NULL DEFAULT 0,"
        " bound_to TEXT NOT NULL DEFAULT ''," /* see run_doubted() */
        " attempts BIGINT NOT NULL DEFAULT 0,"
        " status BIGINT,"
        " treated_as BIGINT,"
        " fault TEXT,"
        " page_count BIGINT NOT NULL DEFAULT 0,"
        " item_count BIGINT NOT NULL DEFAULT 0,"
        " bytes BIGINT NOT NULL," /* what it counts against `maxBytes` */
        " body_length BIGINT,"    /* NULL if there is no body and none was declared */
        " answer_series BIGINT,"
        " answer_length BIGINT,"
        " answer_bytes BIGINT,"
        " key_digest {bytes}," /* if the key is the caller's; see runs/find.h for the rest */
        " traceparent TEXT NOT NULL DEFAULT '',"
        " method TEXT NOT NULL,"
        /* The rest are sealed. */
        " idempotency_key {bytes} NOT NULL,"
        " target {bytes} NOT NULL,"
        " order_key {bytes},"
        " detail {bytes},"
        " progress {bytes},"
        " walk_cursor {bytes},"
        " answer_headers {bytes},"
        " answer_body {bytes}) {churning}"}, /* unless it is in parts */

    /* Rows of these go with their run: see runs/erase.h. All bytes are sealed. */
    {2, "CREATE TABLE requests ("
        " run {key},"
        " digest {bytes}," /* of the function, method, target and body, if the key is the caller's */
        " headers {bytes} NOT NULL,"
        " body {bytes},"                  /* unless it is in parts */
        " order_digest {bytes}) {wide}"}, /* the SHA-256 of its order key, not sealed */
    /* A part holds the bytes or rows of its series from `start` up to, but not including, `stop`. */
    {1, "CREATE TABLE parts (run BIGINT NOT NULL, series BIGINT NOT NULL, start BIGINT NOT NULL,"
        " stop BIGINT NOT NULL, content {bytes} NOT NULL, PRIMARY KEY (run, series, stop))"},
    {2, "CREATE TABLE excerpts (run BIGINT NOT NULL, ask BIGINT NOT NULL, excerpt {bytes} NOT NULL,"
        " PRIMARY KEY (run, ask))"},
    /* The cursors and URLs that a walk has met. */
    {1, "CREATE TABLE seen (run BIGINT NOT NULL, digest BIGINT NOT NULL, PRIMARY KEY (run, digest))"},

    /* Runs, and runs to be, that have parts which are not yet their own: see runs/upload.h. */
    {2, "CREATE TABLE uploads (run BIGINT NOT NULL, fence BIGINT NOT NULL, owner BIGINT NOT NULL,"
        " PRIMARY KEY (run, fence))"},

    /* Runs that a repair has failed, and that may lack their notice: see runs/ends.h. */
    {2, "CREATE TABLE untold (run {key})"},
    /* Lines of ordered runs that wait for a replica to let go of a run: see runs/order.h. */
    {2, "CREATE TABLE order_holds (number {serial}, line BIGINT NOT NULL, owner BIGINT NOT NULL,"
        " run BIGINT NOT NULL, heeded BIGINT NOT NULL DEFAULT 0)"},

    /* `at` is by the wall clock, as in the record, which is sealed. */
    {1, "CREATE TABLE audit (number {serial}, at BIGINT NOT NULL, connection TEXT NOT NULL,"
        " record {bytes} NOT NULL, tenant TEXT NOT NULL DEFAULT '')"},

    /* See tokens/row.h. The tokens are encrypted with keys that come from the configuration. `owner` and
     * `ticket` say who is refreshing; they and the access token are for a shared store. */
    {2, "CREATE TABLE chains (scope BIGINT NOT NULL, fingerprint {bytes} NOT NULL, token {bytes},"
        " version BIGINT NOT NULL DEFAULT 0, as_new_as BIGINT NOT NULL DEFAULT 0, named_at BIGINT NOT NULL,"
        " owner BIGINT, ticket BIGINT, access_token {bytes}, access_expires_at BIGINT,"
        " PRIMARY KEY (scope, fingerprint))"},
    /* What format 1 left, until a configuration names it. Format 2 adds no row. It deletes rows, and a rekey
     * seals their `token`. */
    {1, "CREATE TABLE tokens (connection TEXT NOT NULL, fingerprint {bytes} NOT NULL, token {bytes},"
        " version BIGINT NOT NULL DEFAULT 0, used_at BIGINT NOT NULL, owner BIGINT, ticket BIGINT,"
        " access_token {bytes}, access_expires_at BIGINT, PRIMARY KEY (connection, fingerprint))"},

    /* `name` is "shop@acme". `suspension` says why, and is '' while it is active. The values are sealed. */
    {2, "CREATE TABLE tenants (name TEXT PRIMARY KEY, connection TEXT NOT NULL, id TEXT NOT NULL,"
        " number BIGINT NOT NULL, revision BIGINT NOT NULL, suspension TEXT NOT NULL, created_at BIGINT NOT "
        "NULL,"
        " updated_at BIGINT NOT NULL, tenant_values {bytes} NOT NULL)"},
    /* Those that were deleted: until all that they left is erased, and then until every replica has heard. */
    {2,
     "CREATE TABLE former_tenants (name TEXT PRIMARY KEY, number BIGINT NOT NULL, revision BIGINT NOT NULL,"
     " erased_at BIGINT)"},
    /* Its one row counts the changes to tenants. See tenants/change.c. */
    {2, "CREATE TABLE tenant_revisions (one BIGINT PRIMARY KEY, latest BIGINT NOT NULL)"},

    /* See seal/sealers.h. `entered_at` is by the wall clock, and `mark` is the owner of a rekey. */
    {2, "CREATE TABLE sealers (owner BIGINT PRIMARY KEY, key_id BIGINT NOT NULL, entered_at BIGINT NOT NULL,"
        " mark BIGINT)"},

    /* The truth is the sum of the rows. Each process writes its own, so that none waits for another. */
    {1, "CREATE TABLE ledger (owner BIGINT PRIMARY KEY, queued BIGINT NOT NULL, running BIGINT NOT NULL,"
        " parked BIGINT NOT NULL, done BIGINT NOT NULL, failed BIGINT NOT NULL, cancelled BIGINT NOT NULL,"
        " run_bytes BIGINT NOT NULL, record_bytes BIGINT NOT NULL, clock BIGINT NOT NULL,"
        " skew BIGINT NOT NULL)"},
    /* The replicas of a shared store. What one has claimed is its own until this row is deleted. */
    {1, "CREATE TABLE leases (owner BIGINT PRIMARY KEY, expires_at BIGINT NOT NULL)"},

    /* Each replica's part of a shared window or pace: see policy/share/holdings.h. */
    {1, "CREATE TABLE holdings (allowance TEXT NOT NULL, replica BIGINT NOT NULL, opened BIGINT NOT NULL,"
        " reported_at BIGINT NOT NULL, served_at BIGINT NOT NULL, frees_at BIGINT NOT NULL,"
        " release_at BIGINT NOT NULL, urgent BIGINT NOT NULL, used BIGINT NOT NULL, needed BIGINT NOT NULL,"
        " held BIGINT NOT NULL, runs_used BIGINT NOT NULL, runs_needed BIGINT NOT NULL,"
        " runs_held BIGINT NOT NULL, PRIMARY KEY (allowance, replica))"},
    {1, "CREATE TABLE pauses (connection TEXT PRIMARY KEY, ends_at BIGINT NOT NULL, told_at BIGINT NOT NULL "
        "DEFAULT 0)"},
};

/* Every query finds its rows through one of these, so none costs more when there are more runs. A time that
 * orders work is NULL while it does not apply, which keeps the run out of that index. */
static const struct definition indexes[] = {
    {2, "CREATE UNIQUE INDEX runs_by_id ON runs (id)"},
    {2,
     "CREATE UNIQUE INDEX runs_by_key ON runs (key_digest, connection, tenant) WHERE key_digest IS NOT NULL"},
    {2, "CREATE INDEX runs_by_state ON runs (state, number)"},
    {2, "CREATE INDEX runs_by_connection ON runs (connection, state, number)"},
    {2, "CREATE INDEX runs_waiting ON runs (lane, due_at, number) WHERE due_at IS NOT NULL"},
    {2, "CREATE INDEX runs_unfinished ON runs (began_at) WHERE began_at IS NOT NULL"},
    {2, "CREATE INDEX runs_ended ON runs (ended_at) WHERE ended_at IS NOT NULL"},
    {2, "CREATE INDEX runs_tethered ON runs (tether) WHERE tether IS NOT NULL AND state < 3"},
    {2, "CREATE INDEX requests_by_order ON requests (order_digest, run) WHERE order_digest IS NOT NULL"},
    {2, "CREATE INDEX runs_in_line ON runs (order_line, order_place, number) WHERE order_place IS NOT NULL"},
    {2, "CREATE INDEX order_holds_by_line ON order_holds (line)"},

    {2, "CREATE INDEX runs_by_tenant ON runs (tenant, connection, state, number) WHERE tenant <> ''"},
    {2, "CREATE INDEX audit_by_tenant ON audit (tenant, at, number) WHERE tenant <> ''"},
    {2, "CREATE INDEX tenants_by_connection ON tenants (connection, id)"},
    {2, "CREATE INDEX tenants_suspended ON tenants (connection, id) WHERE suspension <> ''"},
    {2, "CREATE INDEX tenants_by_revision ON tenants (revision)"},
    {2, "CREATE INDEX former_tenants_by_revision ON former_tenants (revision)"},
    {2, "CREATE INDEX former_tenants_by_erasure ON former_tenants (erased_at)"},

    {2, "CREATE INDEX pauses_by_telling ON pauses (told_at)"},

    {1, "CREATE INDEX audit_by_time ON audit (at, number)"},
    {1, "CREATE INDEX audit_by_connection ON audit (connection, at, number)"},
};

static void add(struct database *database, const struct definition *definitions, size_t count, int64_t format)
{
    for (size_t i = 0; i < count; i++)
        if (definitions[i].since > format)
            sql_run(database, definitions[i].text, NULL, 0);
}

void schema_add_tables(struct database *database, int64_t format)
{
    add(database, tables, COUNT_OF(tables), format);
}

void schema_add_indexes(struct database *database, int64_t format)
{
    add(database, indexes, COUNT_OF(indexes), format);
}
