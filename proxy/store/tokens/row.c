#include "proxy/store/tokens/row.h"

#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"
#include "proxy/store/ledger.h"
#include "proxy/store/seal/sealed.h"

#define THE_CHAIN " WHERE scope = $1 AND fingerprint = $2"
#define CONTENTS "version, as_new_as, token, access_token, access_expires_at"

#define OLD_ROWS " FROM tokens WHERE $1 = 0 AND fingerprint = $2"
#define OLD_CONTENTS "used_at, token, access_token, access_expires_at"

static struct secret key_of(const struct token_row *row)
{
    return (struct secret){{row->id.key.bytes, sizeof row->id.key.bytes}};
}

/* A tenant names its token for as long as it has it, whether or not it is in use. */
static struct sql_value named_at(const struct token_row *row)
{
    return sql_integer(row->id.name.scope == NO_SCOPE ? store_now() : NEVER);
}

void token_row_forget_tokens(struct token_row *row)
{
    buffer_release_secret(&row->refresh_token);
    buffer_release(&row->sealed_access_token);
}

static void release(struct token_row *row)
{
    token_row_forget_tokens(row);
    chain_id_wipe(&row->id);
}

/* ---- Reading ---- */

static void take_access_token(struct database *database, struct token_row *row)
{
    buffer_release(&row->sealed_access_token);
    buffer_append(&row->sealed_access_token, sql_take_bytes(database));
    row->access_expires_at = sql_take_integer(database);
}

static void take_contents(struct database *database, struct token_row *row)
{
    row->version = sql_take_integer(database);
    row->as_new_as = sql_take_integer(database);
    struct slice sealed = sql_take_bytes(database);
    row->broken = sealed.length && !unseal(key_of(row), sealed, &row->refresh_token);
    take_access_token(database, row);
}

/* A row with no token is that of a connection whose refresh never got a new one, so any other is newer. */
static void take_newest_old_row(struct database *database, struct token_row *row)
{
    while (sql_next(database)) {
        row->has_old_rows = true;
        store_ms used_at = sql_take_integer(database);
        struct slice token =
            sql_take_sealed(database, spot_of("token", uuid_slice(&row->id.name.fingerprint)));
        if (token.length && used_at >= row->as_new_as) {
            row->as_new_as = used_at;
            row->broken = false;
            buffer_release_secret(&row->refresh_token);
            buffer_append(&row->refresh_token, token);
            take_access_token(database, row);
        } else if (!row->refresh_token.length && !row->sealed_access_token.length) {
            take_access_token(database, row);
        }
    }
}

void token_row_ask(struct database *database, const struct token_row *row)
{
    if (database->engine->shared)
        SQL(database,
            "INSERT INTO chains (scope, fingerprint, owner, ticket, named_at)"
            " VALUES ($1, $2, $3, $4, $5)"
            " ON CONFLICT (scope, fingerprint) DO UPDATE SET owner = $3, ticket = $4"
            " WHERE chains.owner = $3 OR NOT EXISTS (SELECT 1 FROM leases WHERE leases.owner = chains.owner)"
            " RETURNING " CONTENTS,
            CHAIN_OF(&row->id), sql_integer(ledger_owner()), sql_integer(row->ticket), named_at(row));
    else
        SQL(database, "SELECT " CONTENTS " FROM chains" THE_CHAIN, CHAIN_OF(&row->id));
}

void token_row_take(struct database *database, struct token_row *row)
{
    token_row_forget_tokens(row);
    bool found = sql_next(database);
    *row = (struct token_row){row->id, row->ticket, .taken = found || !database->engine->shared};
    if (found)
        take_contents(database, row);
}

void token_row_ask_old(struct database *database, const struct token_row *row)
{
    SQL(database, "SELECT " OLD_CONTENTS OLD_ROWS, CHAIN_OF(&row->id));
}

void token_row_take_old(struct database *database, struct token_row *row)
{
    if (row->taken)
        take_newest_old_row(database, row);
}

/* ---- Writing ---- */

#define PUT                                                                                                \
    "INSERT INTO chains (scope, fingerprint, token, access_token, access_expires_at, named_at, as_new_as)" \
    " VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT (scope, fingerprint) DO UPDATE SET"                  \
    " token = coalesce($3, chains.token), access_token = $4, access_expires_at = $5,"                      \
    " as_new_as = CASE WHEN $7 > chains.as_new_as THEN $7 ELSE chains.as_new_as END"

static void put(struct database *database, const char *statement, const struct token_row *row,
                store_ms as_new_as, int64_t bound)
{
    SCOPED(buffer_release) struct buffer sealed = {0};
    if (row->refresh_token.length)
        seal(key_of(row), (struct secret){buffer_slice(&row->refresh_token)}, &sealed);
    SQL(database, statement, CHAIN_OF(&row->id), sql_if(sealed.length, sql_bytes(buffer_slice(&sealed))),
        sql_bytes(buffer_slice(&row->sealed_access_token)), sql_integer(row->access_expires_at),
        named_at(row), sql_integer(as_new_as), sql_integer(bound));
}

/* It leaves `version` alone, or the write of a replica that holds the row would not count. */
void token_row_adopt(struct database *database, const struct chain_id *id)
{
    SCOPED(release) struct token_row row = {*id};
    SQL(database, "DELETE" OLD_ROWS " RETURNING " OLD_CONTENTS, CHAIN_OF(id));
    take_newest_old_row(database, &row);
    if (row.has_old_rows)
        put(database, PUT " WHERE chains.as_new_as <= $8", &row, row.as_new_as, row.as_new_as);
}

/* A replica whose lease has run out may still have the newest token, so its write counts unless there has
 * been another. */
void token_row_write(struct database *database, const struct token_row *row)
{
    if (row->has_old_rows)
        token_row_adopt(database, &row->id);
    put(database, PUT ", version = chains.version + 1 WHERE chains.version <= $8", row,
        row->refresh_token.length ? NEVER : 0, database->engine->shared ? row->version : INT64_MAX);
    token_row_give_back(database, row);
}

void token_row_give_back(struct database *database, const struct token_row *row)
{
    SQL(database, "UPDATE chains SET owner = NULL" THE_CHAIN " AND owner = $3 AND ticket = $4",
        CHAIN_OF(&row->id), sql_integer(ledger_owner()), sql_integer(row->ticket));
}
