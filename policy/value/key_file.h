/* A Google service account's key file: a private key in JSON, with what an assertion needs beside it. */
#pragma once

#include "policy/value/arena.h"
#include "policy/value/secret.h"

/* What the file lacks is empty. */
struct key_file {
    bool is_json;
    struct secret private_key; /* PEM */
    struct slice key_id;
    struct slice account;
    struct slice token_url;
};

/* Whether `text` is meant as one, and not as PEM. */
bool key_file_is_meant(struct secret text);
/* The result lives in `arena`, and is all empty if `text` is not a JSON object. */
struct key_file key_file_read(struct secret text, struct arena *arena);
