#include "policy/settings/settings.h"

#include <stdlib.h>

/* A part may be in several configurations, so the map's entry cannot be inside it. */
struct listing {
    struct map_entry by_name;
    const struct part *part;
};

const struct part *settings_part(const struct settings *settings, enum part_kind kind, struct slice name)
{
    const struct listing *listing = MAP_FIND(&settings->parts[kind], name, struct listing, by_name);
    return listing ? listing->part : NULL;
}

const struct part *settings_add(struct settings *settings, const struct part *part)
{
    const struct part *namesake = settings_part(settings, part->kind, part->name);
    if (namesake)
        return namesake;
    struct listing *listing = ARENA_NEW(&settings->arena, struct listing, 1);
    listing->part = part;
    part_retain(part);
    map_add(&settings->parts[part->kind], &listing->by_name, part->name);
    return part;
}

const struct environment_settings *settings_environment(const struct settings *settings, struct slice name)
{
    return (const struct environment_settings *)settings_part(settings, PART_ENVIRONMENT, name);
}

const struct connection_settings *settings_connection(const struct settings *settings, struct slice name)
{
    return (const struct connection_settings *)settings_part(settings, PART_CONNECTION, name);
}

const struct function_settings *settings_function(const struct settings *settings, struct slice name)
{
    return (const struct function_settings *)settings_part(settings, PART_FUNCTION, name);
}

const struct policy *settings_policy(const struct settings *settings, struct slice connection,
                                     struct slice function)
{
    const struct connection_settings *owner = settings_connection(settings, connection);
    if (!owner || !function.length)
        return owner ? owner->policy : NULL;
    const struct function_settings *named = settings_function(settings, function);
    return named && named->connection == owner ? &named->policy : NULL;
}

bool listen_address_is_exposed(const struct listen_address *address)
{
    return !address->unix_path.length && !host_is_loopback(address->host);
}

static void list_change(struct buffer *changes, const struct part *part)
{
    buffer_append(changes, (struct slice){(const char *)&part, sizeof(const struct part *)});
}

void settings_list_changes(const struct settings *settings, const struct settings *previous,
                           enum part_kind kind, struct buffer *changes)
{
    MAP_FOREACH (listing, &settings->parts[kind], struct listing, by_name)
        if (settings_part(previous, kind, listing->part->name) != listing->part)
            list_change(changes, listing->part);
    MAP_FOREACH (listing, &previous->parts[kind], struct listing, by_name)
        if (!settings_part(settings, kind, listing->part->name))
            list_change(changes, listing->part);
}

struct settings *settings_retain(struct settings *settings)
{
    settings->references++;
    return settings;
}

void settings_free(struct settings *settings)
{
    if (!settings || --settings->references)
        return;
    for (size_t kind = 0; kind < PART_KINDS; kind++) {
        MAP_FOREACH (listing, &settings->parts[kind], struct listing, by_name)
            part_free(listing->part);
        map_clear(&settings->parts[kind]);
    }
    arena_release_secret(&settings->arena);
    free(settings);
}
