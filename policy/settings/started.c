#include "policy/settings/started.h"

#include <stdlib.h>

#include "policy/value/memory.h"

struct own_listeners {
    struct map_entry by_connection;
    struct slice connection;
    struct listen_addresses listen;
};

struct started {
    struct arena arena;
    struct listen_addresses listen;
    struct listen_addresses admin;
    struct map own; /* of the connections that have any, in the order of their names */
    const char *exposed;
    struct secret store;
    struct store_keys store_keys;
};

static struct slice bytes_of_keys(struct store_keys keys)
{
    return (struct slice){(const char *)keys.items, keys.count * sizeof *keys.items};
}

static struct store_keys copy_keys(struct arena *arena, struct store_keys from)
{
    return (struct store_keys){(const struct store_key *)arena_copy(arena, bytes_of_keys(from)).data,
                               from.count};
}

static struct listen_addresses copy_addresses(struct arena *arena, struct listen_addresses from)
{
    struct listen_address *items = ARENA_NEW(arena, struct listen_address, from.count);
    for (size_t i = 0; i < from.count; i++)
        items[i] = (struct listen_address){
            .text = arena_copy(arena, from.items[i].text),
            .unix_path = arena_copy(arena, from.items[i].unix_path),
            .host = arena_copy(arena, from.items[i].host),
            .port = from.items[i].port,
        };
    return (struct listen_addresses){items, from.count};
}

static struct listen_addresses keep_call_addresses(struct started *started, struct listen_addresses from)
{
    struct listen_addresses copy = copy_addresses(&started->arena, from);
    for (size_t i = 0; i < copy.count; i++)
        if (listen_address_is_exposed(&copy.items[i]))
            started->exposed = copy.items[i].text.data;
    return copy;
}

static void keep_own_listeners(struct started *started, const struct connection_settings *connection)
{
    struct own_listeners *own = ARENA_NEW(&started->arena, struct own_listeners, 1);
    own->connection = arena_copy(&started->arena, connection->name);
    own->listen = keep_call_addresses(started, connection->listen);
    map_add(&started->own, &own->by_connection, own->connection);
}

struct started *started_new(const struct settings *settings)
{
    struct started *started = NEW(struct started);
    struct arena *arena = &started->arena;
    started->listen = keep_call_addresses(started, settings->listen);
    started->admin = copy_addresses(arena, settings->admin);
    started->store.revealed = arena_copy(arena, settings->store.revealed);
    started->store_keys = copy_keys(arena, settings->store_keys);
    for (size_t i = 0; i < settings->connection_count; i++)
        if (settings->connections[i]->listen.count)
            keep_own_listeners(started, settings->connections[i]);
    return started;
}

void started_free(struct started *started)
{
    if (!started)
        return;
    map_clear(&started->own);
    arena_release_secret(&started->arena);
    free(started);
}

bool started_has_store(const struct started *started)
{
    return started->store.revealed.length > 0;
}

bool started_has_store_key(const struct started *started)
{
    return started->store_keys.count > 0;
}

const char *started_exposed_address(const struct started *started)
{
    return started->exposed;
}

static bool are_same(struct listen_addresses written, struct listen_addresses open)
{
    bool same = written.count == open.count;
    for (size_t i = 0; same && i < open.count; i++)
        same = slice_equals(written.items[i].text, open.items[i].text);
    return same;
}

/* True if they differed. */
static bool put_back(struct arena *arena, struct listen_addresses *written, struct listen_addresses open)
{
    bool same = are_same(*written, open);
    if (!same)
        *written = copy_addresses(arena, open);
    return !same;
}

static void list_key(struct buffer *keys, const char *key)
{
    buffer_format(keys, "%s%s", keys->length ? ", " : "", key);
}

static void list_own_listener(struct buffer *keys, struct slice connection)
{
    list_key(keys, "connections.");
    buffer_format(keys, "%s.listen", connection.data);
}

/* These are left as they are written: only the start reads them, and a connection may be in use already. */
static void compare_own_listeners(const struct started *started, const struct settings *settings,
                                  struct buffer *keys)
{
    for (size_t i = 0; i < settings->connection_count; i++) {
        const struct connection_settings *connection = settings->connections[i];
        const struct own_listeners *own =
            MAP_FIND(&started->own, connection->name, struct own_listeners, by_connection);
        if (!are_same(connection->listen, own ? own->listen : (struct listen_addresses){0}))
            list_own_listener(keys, connection->name);
    }
    MAP_FOREACH (own, &started->own, struct own_listeners, by_connection)
        if (!settings_connection(settings, own->connection))
            list_own_listener(keys, own->connection);
}

void started_impose(const struct started *started, struct settings *settings, struct buffer *keys)
{
    if (put_back(&settings->arena, &settings->listen, started->listen))
        list_key(keys, "listen");
    if (put_back(&settings->arena, &settings->admin, started->admin))
        list_key(keys, "admin");
    compare_own_listeners(started, settings, keys);
    if (!slice_equals(settings->store.revealed, started->store.revealed))
        list_key(keys, "store");
    settings->store.revealed = arena_copy(&settings->arena, started->store.revealed);
    if (!slice_equals(bytes_of_keys(settings->store_keys), bytes_of_keys(started->store_keys)))
        list_key(keys, "storeKey");
    settings->store_keys = copy_keys(&settings->arena, started->store_keys);
}
