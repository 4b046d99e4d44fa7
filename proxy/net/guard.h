/* The guard on addresses. A URL that a tenant supplies reaches the public internet and the networks that its
 * connection opens, and never one of Postern's own listeners. */
#pragma once

#include "policy/settings/settings.h"
#include "proxy/net/endpoint.h"

/* It counts as Postern's own from now on. */
void guard_note_listener(struct endpoint listener);

/* What the connection's `baseUrl` or `tokenUrl` may reach beside the public internet. NULL if no tenant
 * supplies that URL, so that it has no guard. */
const struct networks *guard_of_api(const struct connection_settings *settings);
const struct networks *guard_of_issuer(const struct connection_settings *settings);

/* NULL, or a static phrase for what the endpoint is, such as "a loopback address". */
const char *guard_refuses(const struct networks *opened, struct endpoint endpoint);
/* For a tenant's settings when its values are given. Only a host that is an address can be judged by then.
 * False after appending a sentence, which names the value, to `problem`. */
MUST_USE bool guard_admits_tenant(const struct connection_settings *settings, struct buffer *problem);
