/* `onEnd` and `onEndStates`. Policy is read before the functions are, so it holds only a function's name. */
#include "policy/runs/state.h"
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/read/text.h"
#include "policy/settings/table/rules.h"

static bool read_function_name(struct reader *reader, const struct node *node, const struct setting *setting,
                               void *field)
{
    if (cJSON_IsNull(node->json))
        return true;
    if (!reference_is_text(node))
        return setting_refuse(reader, node, setting);
    struct credential name = {0};
    if (!reference_text(reader, node, &name))
        return false;
    struct node functions = node_member(reader->top, "functions");
    if (!text_is_name(name.value.revealed) || !node_has(&functions, name.value.revealed.data))
        return refuse_name(reader, node, name.value.revealed, "functions");
    *(struct slice *)field = name.value.revealed;
    return true;
}

const struct kind kind_function_name_or_null = {
    .read = read_function_name,
    .allowed = "a function's name, or null",
    .schema = "{'anyOf':[{'type':['string','null'],'pattern':'" NAME_PATTERN
              "'},{'$ref':'#/definitions/reference'}]}",
};

static bool read_end_states(struct reader *reader, const struct node *node, const struct setting *setting,
                            void *field)
{
    if (!cJSON_IsArray(node->json))
        return setting_refuse(reader, node, setting);
    bool good = true;
    NODE_FOREACH (item, node) {
        enum run_state state = RUN_QUEUED;
        if (run_state_named(slice_of(cJSON_GetStringValue(item.json)), &state) && run_is_finished(state))
            *(int64_t *)field |= INT64_C(1) << state;
        else
            good = reader_fail(reader, &item, "must be \"done\", \"failed\" or \"cancelled\"");
    }
    return good;
}

const struct kind kind_end_states = {
    .read = read_end_states,
    .allowed = "a list of the states `done`, `failed` and `cancelled`",
    .schema = "{'type':'array','items':{'enum':['done','failed','cancelled']}}",
};

/* NULL if it can take notices. */
static const char *why_unfit(const struct reader *reader, const struct function_settings *function)
{
    struct node connections = node_member(reader->top, "connections");
    struct node connection = node_member(&connections, function->connection->name.data);
    if (node_has(&connection, "tenants"))
        return "its connection has \"tenants\", and a notice has no tenant";
    if (slice_find(function->path, '{') < function->path.length)
        return "its path has a {parameter}, which a notice cannot fill";
    return NULL;
}

static void check_policy(struct reader *reader, const char *map_key, struct slice name,
                         const struct policy *policy, const struct function_settings **refused)
{
    const struct function_settings *function = settings_function(reader->settings, policy->on_end);
    if (!function || !function->connection || function == *refused)
        return;
    reader->settings->has_on_end = true;
    const char *problem = why_unfit(reader, function);
    if (!problem)
        return;
    *refused = function;
    struct node map = node_member(reader->top, map_key);
    struct node owner = node_member(&map, name.data);
    struct node defaults = node_member(reader->top, "defaults");
    struct node place = node_member(node_has(&owner, "onEnd") ? &owner : &defaults, "onEnd");
    reader_fail(reader, &place, "cannot be \"%s\": %s", function->name.data, problem);
}

/* Those that inherit a wrong name bring no error of their own. */
void on_end_check_functions(struct reader *reader)
{
    const struct settings *settings = reader->settings;
    const struct function_settings *refused = NULL;
    for (size_t i = 0; i < settings->connection_count; i++)
        check_policy(reader, "connections", settings->connections[i]->name, settings->connections[i]->policy,
                     &refused);
    for (size_t i = 0; i < settings->function_count; i++) {
        const struct function_settings *function = settings->functions[i];
        if (function->connection &&
            !slice_equals(function->policy.on_end, function->connection->policy->on_end))
            check_policy(reader, "functions", function->name, &function->policy, &refused);
    }
}
