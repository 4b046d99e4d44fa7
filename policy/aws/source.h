/* Temporary keys: from STS for a web identity, or from the endpoint that EKS and ECS give a container. */
#pragma once

#include "policy/settings/settings.h"
#include "policy/token/reply.h"

static inline bool aws_assumes_role(const struct auth_settings *auth)
{
    return auth->client_id.length > 0;
}

/* Whether keys come from an agent beside the container, which no outbound proxy can reach. */
static inline bool aws_asks_agent(const struct auth_settings *auth)
{
    return auth->type == AUTH_AWS && auth->token_url.host.length && !aws_assumes_role(auth);
}

/* Whether it is one of the link-local addresses at which those agents listen, with no TLS. */
bool aws_is_agent_host(struct slice host);
/* Empty if the region's name does not say where its STS is. */
struct slice aws_sts_url(struct slice region, struct arena *arena);

/* The form that asks STS for keys. */
struct secret aws_role_form(const struct auth_settings *auth, struct secret web_identity,
                            struct arena *arena);
/* Reads the reply of either source, as token_reply_read() does an issuer's. Its token is the keys, joined. */
struct token_reply aws_keys_read(const struct auth_settings *auth, int status, struct slice body,
                                 struct secrets known, struct arena *arena);
