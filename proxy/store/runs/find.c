#include "proxy/store/runs/find.h"

#include <openssl/sha.h>

#include "policy/value/memory.h"
#include "policy/value/uuid.h"

static struct slice digest_of(struct slice key, unsigned char digest[SHA256_DIGEST_LENGTH])
{
    if (!key.length)
        return (struct slice){0};
    memory_checked(SHA256((const unsigned char *)key.data, key.length, digest));
    return (struct slice){(const char *)digest, SHA256_DIGEST_LENGTH};
}

/* A key may be any bytes, but what is compared with an id must be text. */
static struct slice as_id(struct slice key)
{
    return key.length == UUID_LENGTH && header_is_token(key) ? key : SLICE("");
}

/* None of these conditions can use an index, so the key's is the one that is chosen. */
#define NARROWED(number)                                                         \
    " AND ($1 = '' OR connection || '' = $1) AND ($2 = '' OR tenant || '' = $2)" \
    " AND ($3 < 0 OR state + 0 = $3) AND " number " > $4 ORDER BY " number " LIMIT $5"

void find_by_keys(struct database *database, const struct run_filter *filter, int64_t limit)
{
    /* The values of a statement must outlast its rows. */
    static _Thread_local unsigned char digests[2][SHA256_DIGEST_LENGTH];
    struct slice key = digest_of(filter->key, digests[0]);
    struct slice order = digest_of(filter->order, digests[1]);
    const struct sql_value values[] = {
        sql_text(filter->connection),
        sql_text(filter->tenant),
        sql_integer(filter->by_state ? (int64_t)filter->state : -1),
        sql_integer(filter->after),
        sql_integer(limit),
        sql_bytes(order),

        sql_bytes(key),
        sql_bytes(slice_take(key, SHA256_DIGEST_LENGTH / 2)),
        sql_text(as_id(filter->key)),
    };
    if (key.length)
        sql_run(database,
                "SELECT " RUN_SUMMARY " FROM runs WHERE number {among}"
                " SELECT number FROM runs WHERE key_digest = $7"
                " UNION ALL SELECT number FROM runs WHERE key_digest = $8"
                " UNION ALL SELECT number FROM runs WHERE id = $9 AND key_digest IS NULL {end}"
                " AND (" OF_REQUEST("order_digest") " = $6 OR length($6) = 0)" NARROWED("number"),
                values, COUNT_OF(values));
    else
        sql_run(database,
                "SELECT " RUN_SUMMARY
                " FROM requests CROSS JOIN runs WHERE order_digest = $6 AND number = run" NARROWED("run"),
                values, 6);
}
