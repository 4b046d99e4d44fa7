/* Reads the reply to a `login`, by the pointers in its settings. Nothing in a reply is trusted or shown. */
#pragma once

#include "policy/settings/settings.h"
#include "policy/token/reply.h"

/* The result lives in `arena`. */
struct token_reply login_reply_read(const struct auth_settings *auth, int status, struct slice body,
                                    struct arena *arena);
