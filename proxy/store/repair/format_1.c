#include "proxy/store/repair/format_1.h"

/* As 0.1.0 was released with them, so these never change. */
static const char *const definitions[] = {
    "CREATE TABLE runs ( number {serial}, id TEXT NOT NULL UNIQUE, connection TEXT NOT NULL,"
    " function_name TEXT NOT NULL, state BIGINT NOT NULL, former_state BIGINT, created_at BIGINT NOT NULL,"
    " began_at BIGINT, ended_at BIGINT, due_at BIGINT, former_due_at BIGINT, lane TEXT NOT NULL, owner"
    " BIGINT, fence BIGINT NOT NULL DEFAULT 0, safe BIGINT NOT NULL, asking BIGINT NOT NULL DEFAULT 0,"
    " exposure BIGINT NOT NULL DEFAULT 0, attempts BIGINT NOT NULL DEFAULT 0, status BIGINT, fault TEXT,"
    " pages BIGINT NOT NULL DEFAULT 0, items BIGINT NOT NULL DEFAULT 0, bytes BIGINT NOT NULL, body_length"
    " BIGINT, answer_series BIGINT, answer_length BIGINT, answer_bytes BIGINT, key_digest {bytes},"
    " request_digest {bytes}, idempotency_key {bytes} NOT NULL, method TEXT NOT NULL, target {bytes} NOT"
    " NULL, detail {bytes}, progress {bytes}, walk_cursor {bytes}, headers {bytes} NOT NULL, body {bytes},"
    " answer_headers {bytes}, answer_body {bytes}) {churning}",
    "CREATE UNIQUE INDEX runs_by_key ON runs (key_digest) WHERE key_digest IS NOT NULL",
    "CREATE INDEX runs_by_state ON runs (state, number)",
    "CREATE INDEX runs_by_connection ON runs (connection, state, number)",
    "CREATE INDEX runs_waiting ON runs (lane, due_at, number) WHERE due_at IS NOT NULL",
    "CREATE INDEX runs_unfinished ON runs (began_at) WHERE began_at IS NOT NULL",
    "CREATE INDEX runs_ended ON runs (ended_at) WHERE ended_at IS NOT NULL",
    "CREATE TABLE parts ( run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE, series BIGINT NOT NULL,"
    " start BIGINT NOT NULL, stop BIGINT NOT NULL, content {bytes} NOT NULL, PRIMARY KEY (run, series,"
    " stop))",
    "CREATE TABLE seen ( run BIGINT NOT NULL REFERENCES runs ON DELETE CASCADE, digest BIGINT NOT NULL,"
    " PRIMARY KEY (run, digest))",
    "CREATE TABLE audit (number {serial}, at BIGINT NOT NULL, connection TEXT NOT NULL, line {bytes} NOT"
    " NULL)",
    "CREATE INDEX audit_by_time ON audit (at, number)",
    "CREATE INDEX audit_by_connection ON audit (connection, at, number)",
    "CREATE TABLE tokens (connection TEXT NOT NULL, fingerprint {bytes} NOT NULL, token {bytes}, version"
    " BIGINT NOT NULL DEFAULT 0, used_at BIGINT NOT NULL, owner BIGINT, ticket BIGINT, access_token"
    " {bytes}, access_expires_at BIGINT, PRIMARY KEY (connection, fingerprint))",
    "CREATE TABLE ledger (owner BIGINT PRIMARY KEY, queued BIGINT NOT NULL, running BIGINT NOT NULL,"
    " parked BIGINT NOT NULL, done BIGINT NOT NULL, failed BIGINT NOT NULL, cancelled BIGINT NOT NULL,"
    " run_bytes BIGINT NOT NULL, audit_bytes BIGINT NOT NULL, clock BIGINT NOT NULL, skew BIGINT NOT NULL)",
    "CREATE TABLE leases (owner BIGINT PRIMARY KEY, expires_at BIGINT NOT NULL)",
    "CREATE TABLE holdings (allowance TEXT NOT NULL, replica BIGINT NOT NULL, opened BIGINT NOT NULL,"
    " reported_at BIGINT NOT NULL, served_at BIGINT NOT NULL, frees_at BIGINT NOT NULL, release_at BIGINT"
    " NOT NULL, urgent BIGINT NOT NULL, used BIGINT NOT NULL, needed BIGINT NOT NULL, held BIGINT NOT"
    " NULL, runs_used BIGINT NOT NULL, runs_needed BIGINT NOT NULL, runs_held BIGINT NOT NULL, PRIMARY KEY"
    " (allowance, replica))",
    "CREATE TABLE pauses (connection TEXT PRIMARY KEY, ends_at BIGINT NOT NULL)",
    "PRAGMA user_version = 1",
};

void format_1_lay_out(struct database *database)
{
    for (size_t i = 0; i < COUNT_OF(definitions); i++)
        sql_run(database, definitions[i], NULL, 0);
}
