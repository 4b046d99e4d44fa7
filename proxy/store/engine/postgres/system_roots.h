/* `sslrootcert=system` for a libpq before 16, which would take it for the name of a file, and then connect
 * unverified unless `sslmode` says otherwise. From 16 on it means OpenSSL's roots, and only `verify-full`. */
#pragma once

#include "policy/value/buffer.h"

/* The file to give libpq as `sslrootcert`, with `verify-full`. NULL if the options need no such help. */
const char *system_roots_bundle(const char *url);

/* False, with a phrase in `error`, if the options need that help and also ask for a weaker `sslmode`. */
MUST_USE bool system_roots_check_mode(const char *url, struct buffer *error);
