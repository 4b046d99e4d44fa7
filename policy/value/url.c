#include "policy/value/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>

#include "policy/value/headers.h"
#include "policy/value/memory.h"

static void release_handle(CURLU **handle)
{
    curl_url_cleanup(*handle);
}

/* An absent part is empty. */
static struct slice part(CURLU *handle, CURLUPart which, unsigned flags, struct arena *arena)
{
    char *text = NULL;
    if (curl_url_get(handle, which, &text, flags) == CURLUE_OUT_OF_MEMORY)
        memory_exhausted();
    struct slice copy = arena_copy(arena, slice_of(text));
    curl_free(text);
    return copy;
}

static const char *take_apart(struct url *url, CURLU *handle, struct arena *arena)
{
    struct slice scheme = part(handle, CURLUPART_SCHEME, 0, arena);
    url->secure = slice_equals(scheme, SLICE("https"));
    if (!url->secure && !slice_equals(scheme, SLICE("http")))
        return "it must start with http:// or https://";
    if (part(handle, CURLUPART_USER, 0, arena).length || part(handle, CURLUPART_PASSWORD, 0, arena).length)
        return "it must not hold a user name or password";
    int64_t port = 0;
    if (!slice_to_number(part(handle, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena), &port) || port == 0)
        return "its port must be from 1 to 65535";
    url->port = (uint16_t)port;

    url->host = part(handle, CURLUPART_HOST, 0, arena);
    if (!header_is_value(url->host)) /* libcurl decodes its escapes, and lets DEL through */
        return "its host must not hold a control character";
    for (size_t i = 0; i < url->host.length; i++)
        ((char *)url->host.data)[i] = ascii_lower(url->host.data[i]);
    bool usual_port = port == (url->secure ? 443 : 80);
    url->authority = usual_port ? url->host : arena_format(arena, "%s:%d", url->host.data, url->port);
    url->path = part(handle, CURLUPART_PATH, 0, arena);
    url->query = part(handle, CURLUPART_QUERY, 0, arena);
    return NULL;
}

/* Sets the handle's URL, against the one that it has if `text` is relative. */
static const char *set_url(CURLU *handle, struct slice text, struct arena *arena)
{
    if (slice_find(text, '\0') < text.length)
        return "it holds a NUL";
    CURLUcode code =
        curl_url_set(handle, CURLUPART_URL, arena_copy(arena, text).data, CURLU_NON_SUPPORT_SCHEME);
    if (code == CURLUE_BAD_SCHEME)
        return "it must start with http:// or https://";
    return code == CURLUE_OK ? NULL : curl_url_strerror(code);
}

const char *url_parse(struct url *url, struct slice text, struct arena *arena)
{
    SCOPED(release_handle) CURLU *handle = memory_checked(curl_url());
    const char *error = set_url(handle, text, arena);
    return error ? error : take_apart(url, handle, arena);
}

const char *url_resolve(struct url *url, const struct url *base, struct slice reference, struct arena *arena)
{
    SCOPED(release_handle) CURLU *handle = memory_checked(curl_url());
    struct slice scheme = base->secure ? SLICE("https://") : SLICE("http://");
    const char *error =
        set_url(handle, ARENA_JOIN(arena, scheme, base->authority, url_target(base, arena)), arena);
    /* libcurl takes an empty reference, or a bare fragment, for the base's folder and not for the base. */
    reference = slice_cut(&reference, '#');
    if (!error && reference.length)
        error = set_url(handle, reference, arena);
    return error ? error : take_apart(url, handle, arena);
}

bool url_same_origin(const struct url *a, const struct url *b)
{
    return a->secure == b->secure && a->port == b->port && slice_equals(a->host, b->host);
}

struct slice url_target(const struct url *url, struct arena *arena)
{
    return url->query.length ? ARENA_JOIN(arena, url->path, SLICE("?"), url->query) : url->path;
}

struct slice authority_host(struct slice authority)
{
    size_t address = slice_starts_with(authority, SLICE("[")) ? slice_find(authority, ']') : 0;
    return slice_take(authority, address + slice_find(slice_skip(authority, address), ':'));
}

struct slice authority_port(struct slice authority)
{
    return slice_skip(authority, authority_host(authority).length + 1);
}

bool host_is_loopback(struct slice host)
{
    if (slice_equals(host, SLICE("127.0.0.1")) || slice_equals_caseless(host, SLICE("localhost")))
        return true;
    char text[INET6_ADDRSTRLEN + sizeof "[]"] = {0};
    if (host.length == 0 || host.length >= sizeof text)
        return false;
    memcpy(text, host.data, host.length);
    if (text[0] == '[' && text[host.length - 1] == ']') {
        text[host.length - 1] = '\0';
        struct in6_addr address;
        return inet_pton(AF_INET6, text + 1, &address) == 1 && IN6_IS_ADDR_LOOPBACK(&address);
    }
    struct in_addr address;
    return inet_pton(AF_INET, text, &address) == 1 && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}
