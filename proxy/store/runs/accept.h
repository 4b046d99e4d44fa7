/* Takes a new run into the store. */
#pragma once

#include <openssl/evp.h>
#include <openssl/sha.h>

#include "proxy/io/body.h"
#include "proxy/store/engine/job.h"
#include "proxy/store/runs/upload.h"

enum acceptance {
    ACCEPT_NEW,
    ACCEPT_KNOWN,      /* `known` is the run that has this key, method, target and body */
    ACCEPT_KEY_REUSED, /* `known` is the run that has this key */
    ACCEPT_OVER_LIMIT, /* of `most_bytes` */
    ACCEPT_DISK_FULL,
    ACCEPT_UNKNOWN_TENANT,
    ACCEPT_UNREADABLE, /* the body's temporary file */
};

enum identifying {
    IDENTIFYING,
    IDENTIFIED,
    UNIDENTIFIABLE
};

struct digest {
    unsigned char bytes[SHA256_DIGEST_LENGTH];
};

struct store_accept {
    struct store_job job;
    struct stored_run run; /* its names, keys, state, times, request, `body_length` and `on_end` */
    struct slice lane;
    const struct body *body;
    bool key_is_callers;
    bool safe;
    int64_t most_bytes;

    enum acceptance acceptance;
    struct stored_run known; /* its summary and headers */
    struct arena arena;      /* holds `known`; the owner may use it too */

    /* The store's own. */
    struct digest key_digest;
    struct digest request_digest;
    enum identifying identifying;
    EVP_MD_CTX *digesting;
    int64_t digested;
    int64_t inserted;
    struct upload upload;
};

void store_accept(struct store_accept *accept);
/* Once it is done. */
void store_accept_release(struct store_accept *accept);
/* For the store's thread: takes in a run of Postern's own making, however full the store is. Its body is in
 * `run`, and it has no order key. */
void accept_own(struct database *database, struct store_accept *accept);
