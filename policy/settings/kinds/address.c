/* Where things are: URLs, host names and the store. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/location.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/read/text.h"

static bool read_url(struct reader *reader, const struct node *node, const struct setting *setting,
                     struct slice text, struct url *url)
{
    struct url parsed = {0};
    const char *problem = NULL;
    if (!slice_starts_with_caseless(text, SLICE("http://")) &&
        !slice_starts_with_caseless(text, SLICE("https://")))
        return setting_refuse(reader, node, setting);
    if (!text_is_visible(text))
        problem = "it holds a space, a line break or a character beyond ASCII; encode it";
    else if (slice_find(text, '#') < text.length)
        problem = "it must not hold a #";
    else
        problem = url_parse(&parsed, text, reader->arena);
    if (problem)
        return reader_fail(reader, node, "is not a usable URL: %s", problem);
    *url = parsed;
    return true;
}

static bool parse_url(struct reader *reader, const struct node *node, const struct setting *setting,
                      struct credential text, void *field)
{
    return read_url(reader, node, setting, text.value.revealed, field);
}

#define HTTP_PATTERN "^[Hh][Tt][Tt][Pp]"

const struct kind kind_url = {
    .parse = parse_url,
    .allowed = "a URL that starts with https:// or http://",
    .schema = "{'pattern':'" HTTP_PATTERN "[Ss]?://[^# ]+$'}",
};

static bool parse_base_url(struct reader *reader, const struct node *node, const struct setting *setting,
                           struct credential text, void *field)
{
    struct slice url = text.value.revealed;
    if (slice_find(url, '?') < url.length && !reference_is_tenants(node))
        return reader_fail(reader, node,
                           "must have no query; put its parameters under the connection's \"query\"");
    return read_url(reader, node, setting, url, field);
}

const struct kind kind_base_url = {
    .parse = parse_base_url,
    .allowed = "a URL that starts with https:// or http://",
    .schema = "{'pattern':'" HTTP_PATTERN "[Ss]?://[^?# ]+$'}",
};

static bool parse_proxy(struct reader *reader, const struct node *node, const struct setting *setting,
                        struct credential text, void *field)
{
    struct proxy_settings *proxy = field;
    struct slice scheme = SLICE("http://");
    if (!slice_starts_with_caseless(text.value.revealed, scheme) || !text_is_visible(text.value.revealed))
        return setting_refuse(reader, node, setting);
    struct slice rest = slice_skip(text.value.revealed, scheme.length);
    const char *at = strrchr(rest.data, '@');
    if (at) {
        proxy->user_info.revealed = arena_copy(reader->arena, slice_take(rest, (size_t)(at - rest.data)));
        rest = slice_of(at + 1);
    }
    if (!read_url(reader, node, setting, ARENA_JOIN(reader->arena, scheme, rest), &proxy->url))
        return false;
    return (proxy->url.path.length == 1 && !proxy->url.query.length) || setting_refuse(reader, node, setting);
}

const struct kind kind_proxy = {
    .parse = parse_proxy,
    .allowed = "http://HOST:PORT or http://USER:PASSWORD@HOST:PORT",
    .schema = "{'pattern':'" HTTP_PATTERN "://[^ ]+$'}",
};

static bool parse_host_name(struct reader *reader, const struct node *node, const struct setting *setting,
                            struct credential text, void *field)
{
    if (!text_is_host_name(text.value.revealed))
        return setting_refuse(reader, node, setting);
    *(struct slice *)field = text.value.revealed;
    return true;
}

const struct kind kind_host_name = {
    .parse = parse_host_name,
    .allowed = "a host name, with no scheme or port",
    .schema = "{'pattern':'^[A-Za-z0-9._-]+$'}",
};

static bool parse_aws_name(struct reader *reader, const struct node *node, const struct setting *setting,
                           struct credential text, void *field)
{
    struct slice name = text.value.revealed;
    if (!name.length || strspn(name.data, "abcdefghijklmnopqrstuvwxyz0123456789-") < name.length)
        return setting_refuse(reader, node, setting);
    *(struct slice *)field = name;
    return true;
}

const struct kind kind_aws_name = {
    .parse = parse_aws_name,
    .allowed = "a name of small letters, digits and \"-\"",
    .schema = "{'pattern':'^[a-z0-9-]+$'}",
};

static bool read_host_pattern(struct reader *reader, const struct node *item, struct slice *pattern)
{
    struct credential text = {0};
    if (reference_is_text(item) && !reference_text(reader, item, &text))
        return false;
    *pattern = arena_copy(reader->arena, text.value.revealed);
    for (size_t i = 0; i < pattern->length; i++)
        ((char *)pattern->data)[i] = ascii_lower(pattern->data[i]);
    struct slice name = slice_skip(*pattern, slice_starts_with(*pattern, SLICE("*.")) ? 2 : 0);
    return (text_is_host_name(name) && name.data[0] != '.') ||
           reader_fail(reader, item,
                       "must be a host name such as \"api.example.com\" or \"*.example.com\", with no scheme "
                       "or port");
}

static bool read_hosts(struct reader *reader, const struct node *node, const struct setting *setting,
                       void *field)
{
    if (!cJSON_IsArray(node->json) || !node->json->child)
        return setting_refuse(reader, node, setting);
    size_t count = (size_t)cJSON_GetArraySize(node->json);
    struct slice *items = ARENA_NEW(reader->arena, struct slice, count);
    *(struct host_patterns *)field = (struct host_patterns){items, count};
    bool good = true;
    NODE_FOREACH (item, node)
        good = read_host_pattern(reader, &item, &items[item.index]) && good;
    return good;
}

const struct kind kind_hosts = {
    .read = read_hosts,
    .allowed = "a list of one or more host names, each of which may start with \"*.\"",
    .schema = "{'type':'array','minItems':1,'items':{'anyOf':[{'type':'string','pattern':"
              "'^([*][.])?[A-Za-z0-9_-][A-Za-z0-9._-]*$'},{'$ref':'#/definitions/reference'}]}}",
};

static bool parse_store(struct reader *reader, const struct node *node, const struct setting *setting,
                        struct credential text, void *field)
{
    struct slice store = text.value.revealed;
    bool database = location_is_url(text.value);
    if (!store.length || line_problem(store) || (!database && !location_is_folder(text.value)))
        return setting_refuse(reader, node, setting);
    ((struct secret *)field)->revealed = database ? store : reference_path(reader, node, store);
    return true;
}

const struct kind kind_store = {
    .parse = parse_store,
    .allowed = "a folder's path, or a postgresql:// URL",
    .schema = "{'minLength':1,'anyOf':[{'pattern':'^postgres(ql)?://'},"
              "{'not':{'pattern':'://|postgres(ql)?:|([Hh]ost|dbname|[Pp]assword)='}}]}",
};
