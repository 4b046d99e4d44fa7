/* A call's place in its environment's window, and in its tenant's quarter of that. */
#pragma once

#include "proxy/registry/connection.h"

/* Embed it, zeroed, in its owner, which sets `waiter.decided`. */
struct admission {
    struct window_waiter waiter;
    struct window_receipt receipt; /* until the call first asks the API */
};

/* Counts the call, and returns 0. Or returns how long the window or the quarter is full, with a sentence in
 * `refusal`. Or returns WINDOW_UNDECIDED, and has the waiter told when to ask again. */
span_ms admission_ask(struct admission *admission, const struct connection *connection, bool run,
                      struct slice *refusal, struct arena *arena);
/* For a direct call that will send nothing. Does nothing unless it has a receipt. */
void admission_give_back(const struct admission *admission, const struct connection *connection);
