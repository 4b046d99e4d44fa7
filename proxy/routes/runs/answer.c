#include "proxy/routes/runs/answer.h"

#include "policy/routing/path.h"
#include "proxy/registry/registry.h"
#include "proxy/runs/packing.h"

/* A connection's own listener reaches no other, so there a link names the API. */
static struct slice base_of_fallback(struct caller *caller, struct slice name)
{
    struct arena *arena = &caller->arena;
    const struct connection_settings *settings = settings_connection(registry_current()->settings, name);
    if (caller->own_connection.length && settings) {
        const struct url *url = &settings->base_url;
        return ARENA_JOIN(arena, url->secure ? SLICE("https://") : SLICE("http://"), url->authority,
                          path_without_final_slash(url->path));
    }
    if (caller->own_connection.length || caller->tunnel || !slice_starts_with(caller->target, SLICE("/")))
        return ARENA_JOIN(arena, SLICE("http://"), name);
    struct slice host = headers_get(&caller->headers, SLICE("Host"));
    return ARENA_JOIN(arena, host.length ? SLICE("http://") : host, host, SLICE("/"), name);
}

struct headers answer_headers_for(struct caller *caller, struct slice packed, struct slice connection,
                                  struct slice base)
{
    struct headers headers = unpack_answer_headers(packed, base, &caller->arena);
    struct slice answerer = headers_get(&headers, SLICE("Postern-Connection"));
    if (!answerer.length || slice_equals(answerer, connection))
        return headers;
    return unpack_answer_headers(packed, base_of_fallback(caller, answerer), &caller->arena);
}
