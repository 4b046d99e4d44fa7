/* Standard Webhooks signatures: HMAC-SHA256 over "id.timestamp.body". */
#pragma once

#include "policy/value/secret.h"

/* A key, and what has been signed of one message. It may move between threads. */
struct webhook_mac;

/* One of those in the webhook-signature header. */
struct webhook_signature {
    char text[sizeof "v1," + 44];
};

/* NULL unless `secret` is base64, after an optional "whsec_". */
MUST_USE struct webhook_mac *webhook_key(struct secret secret);
void webhook_free(struct webhook_mac *mac);

/* Starts a message, forgetting any other. */
void webhook_begin(struct webhook_mac *mac, struct slice id, struct slice timestamp);
void webhook_add(struct webhook_mac *mac, struct slice body);
struct webhook_signature webhook_finish(struct webhook_mac *mac);
