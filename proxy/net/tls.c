#include "proxy/net/tls.h"

#include <arpa/inet.h>
#include <openssl/x509v3.h>
#include <stdlib.h>

#include "policy/value/map.h"
#include "policy/value/memory.h"

/* All clients of one identity share it: it is larger than the rest of an origin, and slow to make. */
struct tls_context {
    struct map_entry by_identity;
    struct identity *identity;
    size_t references;
    SSL_CTX *context;
};

static struct map contexts;

static int keep_session(SSL *tls, SSL_SESSION *session)
{
    struct tls_client *client = SSL_get_app_data(tls);
    SSL_SESSION_free(client->session);
    client->session = session;
    return 1;
}

static SSL_CTX *context_new(struct identity *identity)
{
    SSL_CTX *context = memory_checked(SSL_CTX_new(TLS_client_method()));
    if (!identity_apply(identity, context)) {
        SSL_CTX_free(context);
        return NULL;
    }
    /* A server that wants a client certificate only for some paths asks once it has read the request: like
     * this in TLS 1.3, and by renegotiating in TLS 1.2. */
    SSL_CTX_set_post_handshake_auth(context, 1);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_CLIENT | SSL_SESS_CACHE_NO_INTERNAL_STORE);
    SSL_CTX_sess_set_new_cb(context, keep_session);
    return context;
}

static struct tls_context *context_get(struct identity *identity)
{
    struct map_entry *known = map_find(&contexts, (struct slice){(const char *)&identity, sizeof(void *)});
    struct tls_context *shared = known ? OWNER_OF(known, struct tls_context, by_identity) : NULL;
    if (!shared) {
        SSL_CTX *context = context_new(identity);
        if (!context)
            return NULL;
        shared = NEW(struct tls_context);
        *shared = (struct tls_context){.identity = identity, .context = context};
        map_add(&contexts, &shared->by_identity,
                (struct slice){(const char *)&shared->identity, sizeof(void *)});
    }
    shared->references++;
    return shared;
}

static void context_free(struct tls_context *shared)
{
    if (!shared || --shared->references)
        return;
    map_remove(&contexts, &shared->by_identity);
    SSL_CTX_free(shared->context);
    free(shared);
}

static bool expect_name(SSL *tls, struct slice name)
{
    struct in6_addr address;
    if (inet_pton(AF_INET, name.data, &address) == 1 || inet_pton(AF_INET6, name.data, &address) == 1)
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), name.data); /* and no SNI: RFC 6066, 3 */
    SCOPED(buffer_release) struct buffer host = {0};
    buffer_append(&host, name);
    if (host.length && host.data[host.length - 1] == '.')
        buffer_truncate(&host, host.length - 1);
    SSL_set_hostflags(tls, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    return host.length && SSL_set_tlsext_host_name(tls, host.data) && SSL_set1_host(tls, host.data);
}

/* A session is offered once (RFC 8446, C.4), so one that the peer chokes on spoils only one handshake. */
static void offer_session(struct tls_client *client, SSL *tls)
{
    if (client->session && SSL_SESSION_is_resumable(client->session))
        SSL_set_session(tls, client->session);
    SSL_SESSION_free(client->session);
    client->session = NULL;
}

SSL *tls_begin(struct tls_client *client, struct slice protocols)
{
    if (!client->context && !(client->context = context_get(client->identity)))
        return NULL;
    SSL *tls = memory_checked(SSL_new(client->context->context));
    if (!SSL_set_app_data(tls, client) || !expect_name(tls, client->peer_name) ||
        SSL_set_alpn_protos(tls, (const unsigned char *)protocols.data, (unsigned)protocols.length) != 0) {
        SSL_free(tls);
        return NULL;
    }
    offer_session(client, tls);
    SSL_set_connect_state(tls);
    return tls;
}

void tls_client_release(struct tls_client *client)
{
    SSL_SESSION_free(client->session);
    context_free(client->context);
    client->session = NULL;
    client->context = NULL;
}
