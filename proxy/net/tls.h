/* Sets up TLS towards one peer, whichever version of HTTP follows. */
#pragma once

#include "certs/identity.h"

/* Its owner sets the first two fields, and zeroes the rest. Nothing of it serves another peer or identity. */
struct tls_client {
    struct identity *identity;
    struct slice peer_name; /* what the certificate must name; an IPv6 address has no brackets */
    struct tls_context *context;
    SSL_SESSION *session; /* the latest that the peer offered to resume */
};

/* A handshake that offers `protocols`, in ALPN's wire form. NULL if the identity cannot be used. */
SSL *tls_begin(struct tls_client *client, struct slice protocols);
/* Every SSL of it must have been freed. Leaves the identity to its owner. */
void tls_client_release(struct tls_client *client);
