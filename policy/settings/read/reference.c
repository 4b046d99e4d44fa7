#include "policy/settings/read/reference.h"

#include "policy/settings/read/draft.h"
#include "policy/settings/read/text.h"

enum {
    LONGEST_PATH_SHOWN = 200
};

struct named_file {
    struct map_entry by_path;
    const struct part *part; /* its name is the path, and its source the contents */
    const char *problem;
};

/* Told apart by where the texts are: what came from one file is in one place. */
struct verdict {
    struct map_entry by_subject;
    const struct part *part; /* kept even if the load drops it, so that no other text takes the same place */
    const char *problem;
};

static const char *keep_problem(struct reader *reader, const char *problem)
{
    return problem ? arena_copy(&reader->scratch, slice_of(problem)).data : NULL;
}

static const struct named_file *read_once(struct reader *reader, struct slice path)
{
    struct named_file *file = MAP_FIND(&reader->files, path, struct named_file, by_path);
    if (file)
        return file;
    file = ARENA_NEW(&reader->scratch, struct named_file, 1);
    if (reader->pattern) {
        file->part = part_needed(&reader->pattern->part, PART_FILE, path);
        assert(file->part); /* the pattern named it too, and a tenant's value is never a path */
        return file;
    }
    struct surroundings *surroundings = reader->input->surroundings;
    SCOPED(buffer_release_secret) struct buffer bytes = {0};
    const char *problem = surroundings->read_file(surroundings, path.data, &bytes);
    struct slice contents = buffer_slice(&bytes);
    file->problem = keep_problem(reader, problem ? problem : text_of_value_file(&contents));
    file->part = draft_end(reader, draft_begin(reader, PART_FILE, path, contents, sizeof(struct part)));
    map_add(&reader->files, &file->by_path, file->part->name);
    return file;
}

struct slice reference_path(struct reader *reader, const struct node *node, struct slice path)
{
    const char *file = reader->input->file;
    const char *last_slash = file ? strrchr(file, '/') : NULL;
    if (!last_slash || slice_starts_with(path, SLICE("/")) || node_flag(node) != FLAG_NONE)
        return arena_copy(reader->arena, path);
    return ARENA_JOIN(reader->arena, {file, (size_t)(last_slash + 1 - file)}, path);
}

static const struct named_file *read_named(struct reader *reader, const struct node *node, struct slice path,
                                           bool written_out)
{
    const struct named_file *file = read_once(reader, reference_path(reader, node, path));
    draft_need(reader, file->part);
    if (!file->problem)
        return file;
    /* What stands in for a path by mistake is often the secret itself. */
    if (written_out && path.length <= LONGEST_PATH_SHOWN && header_is_value(path))
        reader_fail(reader, node, "the file %s %s", file->part->name.data, file->problem);
    else
        reader_fail(reader, node, "the file that this names %s", file->problem);
    return NULL;
}

bool reference_file(struct reader *reader, const struct node *node, struct slice path, struct slice *contents)
{
    const struct named_file *file = read_named(reader, node, path, cJSON_IsString(node->json));
    if (file)
        *contents = file->part->source;
    return file != NULL;
}

static bool text_from_file(struct reader *reader, const struct node *node, const char *path,
                           struct credential *text)
{
    const struct named_file *file = read_named(reader, node, slice_of(path), true);
    if (file)
        *text = (struct credential){.value = {file->part->source}, .file = file->part->name};
    return file != NULL;
}

static bool text_from_variable(struct reader *reader, const struct node *node, const char *name,
                               struct credential *text)
{
    if (!header_is_token(slice_of(name)))
        return reader_fail(reader, node, "\"env\" must be the name of an environment variable");
    const char *variable = reader->input->surroundings->variable(name);
    struct slice value = text_without_line_ends(slice_of(variable));
    if (!value.length)
        return reader_fail(reader, node, "the environment variable %s is %s", name,
                           variable ? "empty" : "not set");
    *text = (struct credential){.value = {arena_copy(reader->arena, value)}};
    return true;
}

static bool has_source(const struct node *node, const char *name)
{
    const cJSON *source = cJSON_IsObject(node->json) ? node->json->child : NULL;
    return source && !source->next && cJSON_IsString(source) && strcmp(source->string, name) == 0;
}

bool reference_is_tenants(const struct node *node)
{
    return has_source(node, "tenant");
}

bool reference_names_source(const struct node *node)
{
    return has_source(node, "env") || has_source(node, "file") || reference_is_tenants(node);
}

bool reference_has_tenants(const struct node *node)
{
    if (!node->json || reference_is_tenants(node))
        return node->json != NULL;
    NODE_FOREACH (child, node)
        if (reference_has_tenants(&child))
            return true;
    return false;
}

bool reference_is_unfilled(const struct reader *reader, const struct node *node)
{
    return reader->wanted && reference_is_tenants(node);
}

static const cJSON *tenants_value(const struct reader *reader, const struct node *node)
{
    return cJSON_GetObjectItemCaseSensitive(reader->tenant_values, node->json->child->valuestring);
}

struct node reference_tenants_list(const struct reader *reader, const struct node *node)
{
    const cJSON *value = reference_is_tenants(node) ? tenants_value(reader, node) : NULL;
    return (struct node){.parent = node, .json = cJSON_IsArray(value) ? value : NULL, .key = "list"};
}

static bool list_as_wanted(struct reader *reader, const struct node *node, struct slice name)
{
    if (!reader->wanted)
        return reader_fail(reader, node,
                           "cannot be a tenant's value: only \"baseUrl\" and the strings under \"headers\", "
                           "\"query\", \"auth\" and \"sign\" can, on a connection with \"tenants\"");
    if (!text_is_name(name))
        return reader_fail(reader, node, "the name after \"tenant\" must be " NAME_RULE);
    headers_add_copy(reader->wanted, reader->arena, name, slice_of(reader_path(reader, node)));
    return false;
}

static bool text_from_tenant(struct reader *reader, const struct node *node, const char *name,
                             struct credential *text)
{
    if (!reader->pattern)
        return list_as_wanted(reader, node, slice_of(name));
    const cJSON *value = tenants_value(reader, node);
    if (!cJSON_IsString(value))
        return reader_fail(reader, node, value ? "must be a string" : "is missing");
    *text = (struct credential){
        .value = {arena_copy(reader->arena, text_without_line_ends(slice_of(value->valuestring)))}};
    return true;
}

void reference_fill_within(struct reader *reader, const struct node *node)
{
    if (!reader->wanted && !reader->pattern)
        return;
    NODE_FOREACH (member, node) {
        struct credential text = {0};
        if (!reference_is_tenants(&member)) {
            reference_fill_within(reader, &member);
        } else if (reference_text(reader, &member, &text)) {
            cJSON *filled = cJSON_CreateString(text.value.revealed.data);
            if (member.key)
                cJSON_ReplaceItemInObjectCaseSensitive((cJSON *)node->json, member.key, filled);
            else
                cJSON_ReplaceItemViaPointer((cJSON *)node->json, (cJSON *)member.json, filled);
            member.json = filled;
        }
    }
}

bool reference_is_outside(const struct node *node)
{
    return cJSON_IsObject(node->json);
}

bool reference_is_text(const struct node *node)
{
    return cJSON_IsString(node->json) || reference_is_outside(node);
}

/* It would go to the API as it is, in place of the secret that was meant. */
static bool is_placeholder(const char *text)
{
    size_t length = strlen(text);
    return strncmp(text, "${", 2) == 0 && text[length - 1] == '}' &&
           text_is_host_name((struct slice){text + 2, length - 3});
}

bool reference_exact_text(struct reader *reader, const struct node *node, struct credential *text)
{
    if (cJSON_IsString(node->json) && !reader->pattern && is_placeholder(node->json->valuestring))
        return reader_fail(reader, node, "${NAME} is not expanded; write {\"env\": \"NAME\"} in its place");
    if (cJSON_IsString(node->json)) {
        *text = (struct credential){.value = {arena_copy(reader->arena, slice_of(node->json->valuestring))}};
        return true;
    }
    const cJSON *source = cJSON_IsObject(node->json) ? node->json->child : NULL;
    if (source && !source->next && cJSON_IsString(source) && *source->valuestring) {
        if (strcmp(source->string, "env") == 0)
            return text_from_variable(reader, node, source->valuestring, text);
        if (strcmp(source->string, "file") == 0)
            return text_from_file(reader, node, source->valuestring, text);
        if (strcmp(source->string, "tenant") == 0)
            return text_from_tenant(reader, node, source->valuestring, text);
    }
    return reader_fail(reader, node, "must be a string, {\"env\": \"NAME\"} or {\"file\": \"PATH\"}");
}

bool reference_text(struct reader *reader, const struct node *node, struct credential *text)
{
    if (!reference_exact_text(reader, node, text))
        return false;
    struct slice trimmed = text_without_space(text->value.revealed);
    if (!reference_is_outside(node) || trimmed.length == text->value.revealed.length)
        return true;
    text->value.revealed = arena_copy(reader->arena, trimmed);
    return trimmed.length || reader_fail(reader, node, "what this names holds only white space");
}

bool reference_scalar(struct reader *reader, struct node *node)
{
    if (!reference_is_outside(node))
        return true;
    struct credential text = {0};
    if (!reference_text(reader, node, &text))
        return false;
    struct slice word = text.value.revealed;
    cJSON *scalar = ARENA_NEW(&reader->scratch, cJSON, 1);
    *scalar = (cJSON){.type = cJSON_String, .valuestring = (char *)word.data, .next = node->json->next};
    int64_t number = 0;
    if (slice_to_number(word, &number)) {
        scalar->type = cJSON_Raw;
        scalar->valuedouble = (double)number;
    } else if (slice_equals_caseless(word, SLICE("true"))) {
        scalar->type = cJSON_True;
    } else if (slice_equals_caseless(word, SLICE("false"))) {
        scalar->type = cJSON_False;
    }
    node->json = scalar;
    return true;
}

static bool is_from_tenant(const struct node *node)
{
    return node && (reference_is_tenants(node) || is_from_tenant(node->parent));
}

bool reference_check(struct reader *reader, const struct node *node, enum material material,
                     struct slice text, struct slice certificate)
{
    if (reader->pattern && !is_from_tenant(node))
        return true; /* it was judged with the pattern */
    const uintptr_t subject[] = {material, (uintptr_t)text.data, (uintptr_t)certificate.data};
    struct slice key = {(const char *)subject, sizeof subject};
    struct verdict *verdict = MAP_FIND(&reader->verdicts, key, struct verdict, by_subject);
    if (!verdict) {
        verdict = ARENA_NEW(&reader->scratch, struct verdict, 1);
        verdict->part = reader->part;
        if (verdict->part)
            part_retain(verdict->part);
        verdict->problem =
            keep_problem(reader, reader->input->surroundings->check(material, text, certificate));
        map_add(&reader->verdicts, &verdict->by_subject, arena_copy(&reader->scratch, key));
    }
    return !verdict->problem || reader_fail(reader, node, "%s", verdict->problem);
}

void reference_release(struct reader *reader)
{
    MAP_FOREACH (verdict, &reader->verdicts, struct verdict, by_subject)
        part_free(verdict->part);
    map_clear(&reader->files);
    map_clear(&reader->verdicts);
}
