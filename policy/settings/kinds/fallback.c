/* `fallback`. Policy holds only names, so that a connection keeps no other alive, and a reload that changes
 * one leaves the rest as they are. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/read/text.h"

/* The connection whose calls the list at `node` is for. Empty in `defaults`, whose list is for all the
 * others.
 */
static struct slice owner_of(const struct node *node)
{
    const struct node *owner = node->parent;
    const char *map_key = owner->parent ? owner->parent->key : NULL;
    if (!map_key)
        return SLICE("");
    if (strcmp(map_key, "connections") == 0)
        return slice_of(owner->key);
    return slice_of(cJSON_GetStringValue(node_member(owner, "connection").json));
}

static bool read_name(struct reader *reader, const struct node *item, struct slice *name)
{
    if (!reference_is_text(item))
        return reader_fail(reader, item, "must be a connection's name");
    struct credential text = {0};
    if (!reference_text(reader, item, &text))
        return false;
    *name = text.value.revealed;
    struct node connections = node_member(reader->top, "connections");
    if (!text_is_name(*name) || !node_has(&connections, name->data))
        return refuse_name(reader, item, *name, "connections");
    if (slice_equals(*name, owner_of(item->parent)))
        return reader_fail(reader, item, "cannot be \"%s\": a connection cannot fall back to itself",
                           name->data);
    struct node connection = node_member(&connections, name->data);
    if (node_has(&connection, "tenants"))
        return reader_fail(reader, item, "cannot be \"%s\": it has \"tenants\", and the call names none",
                           name->data);
    return true;
}

static bool is_listed(const struct connection_names *names, struct slice name)
{
    for (size_t i = 0; i < names->count; i++)
        if (slice_equals(names->items[i], name))
            return true;
    return false;
}

#define MOST_FALLBACKS 16

static bool read_fallback(struct reader *reader, const struct node *node, const struct setting *setting,
                          void *field)
{
    if (!cJSON_IsArray(node->json) || cJSON_GetArraySize(node->json) > MOST_FALLBACKS)
        return setting_refuse(reader, node, setting);
    struct slice *items = ARENA_NEW(reader->arena, struct slice, (size_t)cJSON_GetArraySize(node->json));
    struct connection_names *names = field;
    *names = (struct connection_names){items};
    bool good = true;
    NODE_FOREACH (item, node) {
        struct slice name = {0};
        if (!read_name(reader, &item, &name))
            good = false;
        else if (is_listed(names, name))
            good = reader_fail(reader, &item, "names \"%s\" a second time", name.data);
        else
            items[names->count++] = name;
    }
    return good;
}

const struct kind kind_fallback = {
    .read = read_fallback,
    .allowed = "a list of up to " SPELLED(MOST_FALLBACKS) " other connections' names",
    .schema =
        "{'type':'array','maxItems':" SPELLED(MOST_FALLBACKS) ",'items':{'anyOf':[{'type':'string',"
                                                              "'pattern':'" NAME_PATTERN
                                                              "'},{'$ref':'#/definitions/reference'}]}}",
};
