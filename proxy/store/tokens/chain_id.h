/* Names a chain: a configured refresh token, and those that the issuer has given in its place. */
#pragma once

#include "certs/seal.h"
#include "policy/value/uuid.h"
#include "proxy/store/engine/sql.h"

/* The scope of the configuration's own chains. Any other is a tenant's number in the store. */
#define NO_SCOPE ((int64_t)0)

struct chain_id {
    struct chain_name {
        int64_t scope;
        struct uuid fingerprint; /* tells nothing of `key` */
    } name;
    struct derived key; /* encrypts the stored token */
};

struct chain_id chain_id_of(int64_t scope, struct secret configured);
void chain_id_wipe(struct chain_id *id);

/* As the key of a map. */
static inline struct slice chain_name_of(const struct chain_id *id)
{
    return (struct slice){(const char *)&id->name, offsetof(struct chain_name, fingerprint) + UUID_LENGTH};
}

/* The values of the columns `scope` and `fingerprint`. */
#define CHAIN_OF(id) sql_integer((id)->name.scope), sql_bytes(uuid_slice(&(id)->name.fingerprint))
