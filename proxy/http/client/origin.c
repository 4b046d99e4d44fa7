#include "proxy/http/client/origin.h"

#include <curl/curl.h>

#include "policy/value/memory.h"
#include "proxy/io/loop.h"

#define HTTP1_MEMORY_MS (10 * MINUTE_MS)
/* Outlasts the repeats of a direct call. */
#define APART_MS (30 * SECOND_MS)

static struct slice without_brackets(struct slice host)
{
    return slice_starts_with(host, SLICE("[")) ? slice_take(slice_skip(host, 1), host.length - 2) : host;
}

static void init_tls(struct origin *origin, const struct origin_settings *settings)
{
    origin->tls.identity = identity_get(settings->tls, settings->use);
    struct slice name = slice_of(identity_server_name(origin->tls.identity));
    origin->tls.peer_name =
        arena_copy(&origin->arena, without_brackets(name.length ? name : settings->url->host));
}

static struct secret basic_authorization(struct secret user_info, struct arena *arena)
{
    int length = 0;
    char *pair = memory_checked(
        curl_easy_unescape(NULL, user_info.revealed.data, (int)user_info.revealed.length, &length));
    SCOPED(buffer_release_secret) struct buffer value = {0};
    buffer_reserve(&value, sizeof "Basic " + 2 * (size_t)length + 4);
    buffer_append(&value, SLICE("Basic "));
    buffer_append_base64(&value, (struct slice){pair, (size_t)length});
    explicit_bzero(pair, (size_t)length);
    curl_free(pair);
    return (struct secret){arena_copy(arena, buffer_slice(&value))};
}

static void init_proxy(struct origin *origin, const struct proxy_settings *proxy)
{
    struct arena *arena = &origin->arena;
    struct slice user_info = proxy->user_info.revealed;
    bool lacks_password = user_info.length && slice_find(user_info, ':') == user_info.length;
    origin->proxy = (struct host){arena_copy(arena, proxy->url.host), proxy->url.port};
    origin->proxy_user_info.revealed = ARENA_JOIN(arena, user_info, lacks_password ? SLICE(":") : SLICE(""));
    /* Only a tunnel lets the guard choose the address while the request still names the host. */
    if (origin->secure || origin->http == HTTP_2 || origin->guard)
        return;
    origin->absolute_prefix = ARENA_JOIN(arena, SLICE("http://"), origin->authority);
    if (user_info.length)
        origin->proxy_authorization = basic_authorization(origin->proxy_user_info, arena);
}

static struct slice bytes_of(const struct networks *networks)
{
    return (struct slice){(const char *)networks->items, networks->count * sizeof *networks->items};
}

static const struct networks *copy_guard(const struct networks *guard, struct arena *arena)
{
    struct networks *copy = ARENA_NEW(arena, struct networks, 1);
    *copy = (struct networks){(const struct network *)arena_copy(arena, bytes_of(guard)).data, guard->count};
    return copy;
}

static struct slice make_key(struct origin *origin)
{
    struct slice opened = origin->guard ? bytes_of(origin->guard) : SLICE("");
    struct slice manner = arena_format(&origin->arena, " %p %d %.*s:%d %d %zu ", (void *)origin->tls.identity,
                                       origin->http, SLICE_ARGS(origin->proxy.name), origin->proxy.port,
                                       origin->guard != NULL, opened.length);
    return ARENA_JOIN(&origin->arena, origin->address, manner, opened, origin->proxy_user_info.revealed);
}

void origin_init(struct origin *origin, const struct origin_settings *settings)
{
    const struct url *url = settings->url;
    struct arena *arena = &origin->arena;
    *origin = (struct origin){.secure = url->secure};
    arena_init(arena, origin->storage, sizeof origin->storage);
    origin->http = settings->http == HTTP_AUTO && !url->secure ? HTTP_1_1 : settings->http;
    origin->address = arena_format(arena, "%s:%d", url->host.data, url->port);
    origin->authority = arena_copy(arena, url->authority);
    origin->host = (struct host){slice_take(origin->address, url->host.length), url->port};
    if (settings->guard)
        origin->guard = copy_guard(settings->guard, arena);
    if (url->secure)
        init_tls(origin, settings);
    if (settings->proxy && settings->proxy->url.host.length)
        init_proxy(origin, settings->proxy);
    origin->key = make_key(origin);
}

void origin_release(struct origin *origin)
{
    host_release(&origin->host);
    host_release(&origin->proxy);
    tls_client_release(&origin->tls);
    identity_free(origin->tls.identity);
    arena_release_secret(&origin->arena);
    explicit_bzero(origin->storage, sizeof origin->storage);
}

bool origin_may_speak_http2(const struct origin *origin)
{
    return origin->http != HTTP_1_1 && loop_now() >= origin->http1_until;
}

void origin_refuses_http2(struct origin *origin)
{
    origin->http1_until = loop_now() + HTTP1_MEMORY_MS;
}

bool origin_may_multiplex(const struct origin *origin)
{
    return origin_may_speak_http2(origin) && loop_now() >= origin->apart_until;
}

void origin_ended_for_error(struct origin *origin)
{
    origin->apart_until = loop_now() + APART_MS;
}

static struct slice protocols_to_offer(const struct origin *origin)
{
    if (!origin_may_speak_http2(origin))
        return SLICE("\10http/1.1");
    return origin->http == HTTP_2 ? SLICE("\2h2") : SLICE("\2h2\10http/1.1");
}

struct dial_request origin_dial_request(struct origin *origin, span_ms timeout_ms)
{
    bool tunnels = origin->proxy.name.length && !origin->absolute_prefix.length;
    return (struct dial_request){
        .host = origin->absolute_prefix.length ? &origin->proxy : &origin->host,
        .guard = origin->guard,
        .proxy = tunnels ? &origin->proxy : NULL,
        .proxy_user_info = tunnels ? origin->proxy_user_info : (struct secret){{0}},
        .tls = origin->secure ? &origin->tls : NULL,
        .protocols = protocols_to_offer(origin),
        .timeout_ms = timeout_ms,
    };
}

struct upstream_failure origin_unreached(const struct origin *origin, struct dial_failure failure,
                                         struct buffer *detail)
{
    if (failure.code == FAULT_OVERLOADED) {
        buffer_append(detail, SLICE("No file descriptor is free for a connection to the API (ulimit -n)."));
    } else if (failure.code == FAULT_FORBIDDEN_ADDRESS) {
        /* The address is left out, since this may be shown to whoever chose the name. */
        buffer_format(detail, "%s is %s, which a tenant's URL may not reach.", origin->address.data,
                      failure.cause);
    } else {
        buffer_format(detail, "%s %s", failure.code == FAULT_TLS_FAILED ? "TLS with" : "Connecting to",
                      origin->address.data);
        if (origin->proxy.name.length)
            buffer_format(detail, " through the proxy http://%s:%d", origin->proxy.name.data,
                          origin->proxy.port);
        buffer_format(detail, " failed: %s.", failure.cause);
    }
    return (struct upstream_failure){.code = failure.code, .detail = detail->data};
}
