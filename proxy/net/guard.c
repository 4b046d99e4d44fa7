#include "proxy/net/guard.h"

#include <errno.h>
#include <unistd.h>

static struct buffer listeners; /* of struct endpoint */

void guard_note_listener(struct endpoint listener)
{
    buffer_append(&listeners, (struct slice){(const char *)&listener, sizeof listener});
}

/* Interfaces come and go, so the kernel is asked each time: it binds only to addresses of this machine. */
static bool may_be_this_machine(struct address address)
{
    union socket_address local = endpoint_for_socket((struct endpoint){address});
    int probe = socket(local.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0)
        return true;
    bool is_foreign = bind(probe, &local.any, sizeof local) != 0 && errno == EADDRNOTAVAIL;
    close(probe);
    return !is_foreign;
}

static bool reaches(struct endpoint endpoint, struct endpoint listener)
{
    if (endpoint.port != listener.port)
        return false;
    return address_class(listener.address) == ADDRESS_UNSPECIFIED
               ? may_be_this_machine(endpoint.address)
               : address_equals(endpoint.address, listener.address);
}

const char *guard_refuses(const struct networks *opened, struct endpoint endpoint)
{
    enum address_class class = address_class(endpoint.address);
    bool is_open = class == ADDRESS_PUBLIC || networks_hold(opened, endpoint.address);
    if (!is_open || class == ADDRESS_UNSPECIFIED)
        return address_class_phrase(class);
    const struct endpoint *own = (const struct endpoint *)(void *)listeners.data;
    for (size_t i = 0; i < listeners.length / sizeof *own; i++)
        if (reaches(endpoint, own[i]))
            return "one of Postern's own listeners";
    return NULL;
}

const struct networks *guard_of_api(const struct connection_settings *settings)
{
    return settings->tenants && settings->tenants->supply_base_url ? &settings->tenants->networks : NULL;
}

const struct networks *guard_of_issuer(const struct connection_settings *settings)
{
    return settings->tenants && settings->tenants->supply_token_url ? &settings->tenants->networks : NULL;
}

/* The name of the tenant's value that fills the setting whose path ends like this. */
static const char *value_for(const struct tenants_settings *tenants, struct slice ending)
{
    HEADERS_FOREACH (value, &tenants->values)
        if (slice_equals(slice_skip(value->value, value->value.length - ending.length), ending))
            return value->name.data;
    return "";
}

static bool admits_url(const struct networks *guard, const struct url *url, const char *value,
                       struct buffer *problem)
{
    struct endpoint endpoint = {.port = url->port};
    const char *refusal =
        guard && address_of_host(url->host, &endpoint.address) ? guard_refuses(guard, endpoint) : NULL;
    if (refusal)
        buffer_format(problem, "The value \"%s\" names %s, which a tenant's URL may not reach.", value,
                      refusal);
    return !refusal;
}

bool guard_admits_tenant(const struct connection_settings *settings, struct buffer *problem)
{
    const struct tenants_settings *tenants = settings->tenants;
    SCOPED(arena_release) struct arena scratch = {0};
    struct slice token_url = ARENA_JOIN(&scratch, SLICE(".auth."), slice_of(settings->auth.token_url_key));
    return admits_url(guard_of_api(settings), &settings->base_url, value_for(tenants, SLICE(".baseUrl")),
                      problem) &&
           admits_url(guard_of_issuer(settings), &settings->auth.token_url, value_for(tenants, token_url),
                      problem);
}
