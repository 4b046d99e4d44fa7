#include "policy/settings/tenant.h"

#include <ctype.h>
#include <inttypes.h>

#include "policy/routing/query.h"
#include "policy/settings/read/document.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/read/text.h"
#include "policy/settings/suggest.h"
#include "policy/settings/table/rules.h"
#include "policy/settings/table/table.h"

bool tenant_id_is_valid(struct slice id)
{
    return id.length <= TENANT_ID_BYTES && text_is_host_name(id) && isalnum((unsigned char)id.data[0]);
}

struct slice tenant_name(struct slice connection, struct slice id, struct arena *arena)
{
    return ARENA_JOIN(arena, connection, id.length ? SLICE("@") : SLICE(""), id);
}

struct slice tenant_limits_name(struct slice name, int64_t number, struct arena *arena)
{
    return arena_format(arena, "%.*s#%" PRId64, SLICE_ARGS(name), number);
}

/* The readers list an error on each line. */
static void append_as_sentences(struct buffer *problem, struct slice lines)
{
    while (lines.length) {
        struct slice line = slice_cut(&lines, '\n');
        buffer_format(problem, "%s%.*s.", problem->length ? " " : "", SLICE_ARGS(line));
    }
}

/* ---- Settings ---- */

static void fill(struct reader *reader, struct connection_settings *settings)
{
    SETTINGS_FOREACH (setting, &connection_section) {
        struct node node = node_member(reader->top, setting->key);
        if (setting->takes_tenant && reference_has_tenants(&node))
            setting_read(reader, &node, setting,
                         memset((char *)settings + setting->offset, 0, setting->size));
    }
}

static bool host_fits(struct slice host, struct slice pattern)
{
    if (!slice_starts_with(pattern, SLICE("*")))
        return slice_equals(host, pattern);
    struct slice ending = slice_skip(pattern, 1);
    return host.length > ending.length && slice_equals(slice_skip(host, host.length - ending.length), ending);
}

static void check_url(struct reader *reader, const struct node *object, const char *key,
                      const struct url *url)
{
    const struct host_patterns *hosts = &reader->pattern->tenants->hosts;
    if (!url->secure && !reader->pattern->allow_plaintext)
        fail_member(reader, object, key,
                    "must start with https://, since the connection has no \"allowPlaintext\"");
    SCOPED(buffer_release) struct buffer allowed = {0};
    for (size_t i = 0; i < hosts->count; i++) {
        if (host_fits(url->host, hosts->items[i]))
            return;
        buffer_format(&allowed, "%s%s", i ? ", " : "", hosts->items[i].data);
    }
    if (hosts->count)
        fail_member(reader, object, key, "must have one of these hosts (tenants.hosts): %s", allowed.data);
}

/* A webhook's URL often holds its key there, so all of it counts as credentials. */
static void list_base_query(struct connection_settings *settings, struct arena *arena)
{
    struct slice rest = settings->base_url.query.length ? settings->base_url.query : (struct slice){0};
    for (struct parameter parameter; query_next(&rest, &parameter);) {
        struct header pair = {query_decode(parameter.name, arena), query_decode(parameter.value, arena)};
        headers_append(&settings->base_query, arena, pair);
        headers_append(&settings->query_credentials, arena, pair);
    }
}

static void read_for_tenant(struct reader *reader, struct connection_settings *settings)
{
    fill(reader, settings);
    if (reader->error_count)
        return;
    struct node auth = node_member(reader->top, "auth");
    if (settings->tenants->supply_base_url)
        check_url(reader, reader->top, "baseUrl", &settings->base_url);
    if (settings->tenants->supply_token_url)
        check_url(reader, &auth, settings->auth.token_url_key, &settings->auth.token_url);
    if (reader->error_count)
        return;
    check_sending(reader, reader->top, settings);
    list_base_query(settings, reader->arena);
    settings->auth.revision = settings->tenant.revision;
}

static struct connection_settings *copy_pattern(const struct connection_settings *pattern,
                                                struct tenant_identity tenant, struct secret values)
{
    SCOPED(arena_release) struct arena scratch = {0};
    struct connection_settings *settings = (struct connection_settings *)part_new(
        PART_CONNECTION, tenant_name(pattern->name, tenant.id, &scratch), values.revealed, sizeof *settings);
    memcpy(&settings->part + 1, &pattern->part + 1, sizeof *settings - sizeof settings->part);
    part_need(&settings->part, &pattern->part);
    settings->pattern = pattern;
    settings->tenant = tenant;
    settings->tenant.id = slice_skip(settings->part.name, pattern->name.length + 1);
    settings->tenant.limits_name =
        tenant_limits_name(settings->part.name, tenant.number, &settings->part.arena);
    return settings;
}

const struct connection_settings *tenant_settings_new(const struct connection_settings *pattern,
                                                      struct tenant_identity tenant, struct secret values,
                                                      struct surroundings *surroundings,
                                                      struct buffer *problem)
{
    SCOPED(buffer_release) struct buffer errors = {0};
    SCOPED(document_release) cJSON *written = document_parse("the connection", pattern->part.source, &errors);
    SCOPED(document_release) cJSON *given = document_parse("The stored values", values.revealed, &errors);
    struct connection_settings *settings = copy_pattern(pattern, tenant, values);
    struct reader reader = {
        .input =
            &(struct settings_input){.file = pattern->tenants->config_file, .surroundings = surroundings},
        .top = &(struct node){.json = written},
        .part = &settings->part,
        .arena = &settings->part.arena,
        .errors = &errors,
        .pattern = pattern,
        .tenant_values = given,
    };
    if (written && given)
        read_for_tenant(&reader, settings);
    reference_release(&reader);
    arena_release_secret(&reader.scratch);
    if (errors.length == 0)
        return settings;
    append_as_sentences(problem, buffer_slice(&errors));
    part_free(&settings->part);
    return NULL;
}

/* ---- Values ---- */

static bool refuse_unused(const struct headers *used, const char *name, struct buffer *problem)
{
    struct suggestion suggestion = {.typed = name};
    SCOPED(buffer_release) struct buffer names = {0};
    HEADERS_FOREACH (value, used) {
        suggestion_consider(&suggestion, value->name.data);
        if (parameters_find(used, value->name) == value)
            buffer_format(&names, "%s%s", names.length ? ", " : "", value->name.data);
    }
    /* What stands in for a name by mistake may be a secret. */
    bool is_shown = text_is_name(slice_of(name)) && strlen(name) <= 32;
    buffer_format(problem, "The value \"%s\" is not used by the connection", is_shown ? name : "...");
    if (suggestion.best)
        buffer_format(problem, "; did you mean \"%s\"?", suggestion.best);
    else
        buffer_format(problem, ", which takes: %s.", names.length ? names.data : "none");
    return false;
}

static bool check_given(const struct headers *used, const cJSON *given, struct buffer *problem)
{
    if (!given || !cJSON_IsObject(given)) {
        buffer_format(problem, "The body must be a JSON object of the tenant's values.");
        return false;
    }
    for (const cJSON *value = given->child; value; value = value->next) {
        if (!parameters_find(used, slice_of(value->string)))
            return refuse_unused(used, value->string, problem);
        bool is_plain = cJSON_IsString(value) || cJSON_IsArray(value);
        for (const cJSON *item = value->child; item; item = item->next)
            is_plain = is_plain && cJSON_IsString(item);
        bool is_repeated = cJSON_GetObjectItemCaseSensitive(given, value->string) != value;
        if (is_plain && !is_repeated)
            continue;
        buffer_format(problem, "The value \"%s\" %s.", value->string,
                      is_repeated ? "is given twice" : "must be a string, or a list of them for sign.secret");
        return false;
    }
    return true;
}

bool tenant_values_merge(const struct connection_settings *pattern, struct secret stored, struct secret given,
                         struct buffer *values, struct buffer *problem)
{
    SCOPED(buffer_release) struct buffer errors = {0};
    bool is_empty = text_without_space(given.revealed).length == 0;
    SCOPED(document_release)
    cJSON *merged = is_empty ? NULL : document_parse("The body", given.revealed, &errors);
    append_as_sentences(problem, buffer_slice(&errors));
    if (errors.length || !check_given(&pattern->tenants->values, merged, problem))
        return false;
    SCOPED(document_release)
    cJSON *before = stored.revealed.length ? document_parse("", stored.revealed, &errors) : NULL;
    for (cJSON *value = before ? before->child : NULL, *next = NULL; value; value = next) {
        next = value->next;
        if (!cJSON_GetObjectItemCaseSensitive(merged, value->string))
            cJSON_AddItemToArray(merged, cJSON_DetachItemViaPointer(before, value)); /* it keeps its name */
    }
    /* Into room of our own, which can be wiped. No text grows by being printed again. */
    size_t room = stored.revealed.length + given.revealed.length + sizeof "{} and cJSON's spare bytes";
    char *text = buffer_reserve(values, room);
    if (cJSON_PrintPreallocated(merged, text, (int)room, false))
        buffer_commit(values, strlen(text));
    if (values->length && values->length <= TENANT_VALUES_BYTES)
        return true;
    buffer_format(problem, "A tenant's values may have %d bytes in all.", TENANT_VALUES_BYTES);
    return false;
}
