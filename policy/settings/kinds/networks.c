/* Ranges of IP addresses. */
#include "policy/guard/address.h"
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"

#define A_RANGE "a range such as \"10.20.0.0/16\" or \"fd00::/8\""

static bool read_network(struct reader *reader, const struct node *node, struct network *network)
{
    struct credential text = {0};
    if (!reference_is_text(node))
        return reader_fail(reader, node, "must be " A_RANGE);
    if (!reference_text(reader, node, &text))
        return false;
    const char *problem = network_parse(text.value.revealed, network);
    return !problem || reader_fail(reader, node, "must be " A_RANGE ": %s", problem);
}

static bool read_networks(struct reader *reader, const struct node *node, const struct setting *setting,
                          void *field)
{
    if (!cJSON_IsArray(node->json))
        return setting_refuse(reader, node, setting);
    size_t count = (size_t)cJSON_GetArraySize(node->json);
    struct network *items = ARENA_NEW(reader->arena, struct network, count);
    bool good = true;
    NODE_FOREACH (item, node)
        good = read_network(reader, &item, &items[item.index]) && good;
    *(struct networks *)field = (struct networks){items, good ? count : 0};
    return good;
}

const struct kind kind_networks = {
    .read = read_networks,
    .allowed = "a list of ranges in CIDR notation",
    .schema = "{'type':'array','items':{'anyOf':[{'type':'string','pattern':'^[0-9A-Fa-f:.]+(/[0-9]+)?$'},"
              "{'$ref':'#/definitions/reference'}]}}",
};
