/* Booleans, numbers, choices, lists of statuses, and JSON that is passed on. */
#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/reference.h"
#include "policy/settings/suggest.h"
#include "policy/value/memory.h"

#include <math.h>

#define LONGEST_WAIT_MS 2592000000 /* 30 days */

/* Informational statuses never end an ask. */
#define LEAST_FINAL_STATUS 200

static bool read_boolean(struct reader *reader, const struct node *node, const struct setting *setting,
                         void *field)
{
    *(bool *)field = cJSON_IsTrue(node->json);
    return cJSON_IsBool(node->json) || setting_refuse(reader, node, setting);
}

const struct kind kind_boolean = {
    .read = read_boolean, .allowed = "true or false", .schema = "{'type':'boolean'}", .is_scalar = true};

static bool read_async(struct reader *reader, const struct node *node, const struct setting *setting,
                       void *field)
{
    bool waits = slice_equals(slice_of(cJSON_GetStringValue(node->json)), SLICE("wait"));
    *(enum async_mode *)field = waits ? ASYNC_WAIT : cJSON_IsTrue(node->json) ? ASYNC_ON : ASYNC_OFF;
    return waits || cJSON_IsBool(node->json) || setting_refuse(reader, node, setting);
}

const struct kind kind_async = {.read = read_async,
                                .allowed = "true, false or \"wait\"",
                                .schema = "{'enum':[true,false,'wait']}",
                                .is_scalar = true};

/* No bound is past 2^53, so a double holds every number that passes. */
static bool whole_number(const cJSON *json, int64_t least, int64_t most, int64_t *number)
{
    double value = json->valuedouble;
    if (!cJSON_IsRaw(json) || value < (double)least || value > (double)most || value != floor(value))
        return false;
    *number = (int64_t)value;
    return true;
}

static bool read_number(struct reader *reader, const struct node *node, const struct setting *setting,
                        void *field)
{
    return whole_number(node->json, setting->least, setting->most, field) ||
           setting_refuse(reader, node, setting);
}

const struct kind kind_number = {.read = read_number, .is_scalar = true};

static bool read_number_or_null(struct reader *reader, const struct node *node, const struct setting *setting,
                                void *field)
{
    *(int64_t *)field = INT64_MAX;
    return cJSON_IsNull(node->json) || read_number(reader, node, setting, field);
}

const struct kind kind_number_or_null = {.read = read_number_or_null, .is_scalar = true};

/* What a variable or a file holds is still text, unless it is a whole number. */
static bool read_fraction(struct reader *reader, const struct node *node, const struct setting *setting,
                          void *field)
{
    struct node written = node_member(node->parent, node->key);
    bool is_text = cJSON_IsString(node->json) && reference_is_outside(&written);
    SCOPED(json_release)
    cJSON *parsed = is_text ? cJSON_ParseWithOpts(node->json->valuestring, NULL, true) : NULL;
    const cJSON *number = cJSON_IsNumber(parsed) ? parsed : cJSON_IsRaw(node->json) ? node->json : NULL;
    if (!number || number->valuedouble < 0 || number->valuedouble > 1)
        return setting_refuse(reader, node, setting);
    *(double *)field = number->valuedouble;
    return true;
}

const struct kind kind_fraction = {.read = read_fraction,
                                   .allowed = "a number from 0 to 1",
                                   .schema = "{'type':'number','minimum':0,'maximum':1}",
                                   .is_scalar = true};

static bool parse_choice(struct reader *reader, const struct node *node, const struct setting *setting,
                         struct credential text, void *field)
{
    assert(setting->size == sizeof(int));
    for (int64_t value = setting->least; value <= setting->most; value++) {
        if (slice_equals(text.value.revealed, slice_of(setting->choices[value]))) {
            *(int *)field = (int)value;
            return true;
        }
    }
    return setting_refuse(reader, node, setting);
}

const struct kind kind_choice = {.parse = parse_choice, .is_structural = true};

static bool read_spans(struct reader *reader, const struct node *node, const struct setting *setting,
                       void *field)
{
    if (!cJSON_IsArray(node->json))
        return setting_refuse(reader, node, setting);
    size_t count = (size_t)cJSON_GetArraySize(node->json);
    span_ms *items = ARENA_NEW(reader->arena, span_ms, count);
    *(struct spans *)field = (struct spans){items, count};
    bool good = true;
    NODE_FOREACH (item, node) {
        if (!reference_scalar(reader, &item))
            good = false;
        else if (!whole_number(item.json, 0, LONGEST_WAIT_MS, &items[item.index]))
            good = reader_fail(reader, &item,
                               "must be a whole number of milliseconds from 0 to " SPELLED(LONGEST_WAIT_MS));
    }
    return good;
}

#define OR_REFERENCE(schema) "{'anyOf':[" schema ",{'$ref':'#/definitions/reference'}]}"

const struct kind kind_spans = {
    .read = read_spans,
    .allowed = "a list of waits, each from 0 to " SPELLED(LONGEST_WAIT_MS),
    .schema = "{'type':'array','items':" OR_REFERENCE(
        "{'type':'integer','minimum':0,'maximum':" SPELLED(LONGEST_WAIT_MS) "}") "}",
};

static bool add_status(const struct node *item, struct statuses *set)
{
    int64_t status = 0;
    if (!whole_number(item->json, LEAST_FINAL_STATUS, STATUS_GREATEST, &status))
        return false;
    statuses_add(set, (int)status);
    return true;
}

#define STATUS_SCHEMA OR_REFERENCE("{'type':'integer','minimum':200,'maximum':599}")
#define A_STATUS "a status from 200 to 599, without quotes"

static bool read_list(struct reader *reader, const struct node *node, const struct setting *setting,
                      void *field, bool (*add)(struct reader *reader, const struct node *item, void *field))
{
    if (!cJSON_IsArray(node->json))
        return setting_refuse(reader, node, setting);
    bool good = true;
    NODE_FOREACH (item, node)
        good = reference_scalar(reader, &item) && add(reader, &item, field) && good;
    return good;
}

static bool add_any_status(struct reader *reader, const struct node *item, void *field)
{
    return add_status(item, field) || reader_fail(reader, item, "must be " A_STATUS);
}

static bool read_statuses(struct reader *reader, const struct node *node, const struct setting *setting,
                          void *field)
{
    return read_list(reader, node, setting, field, add_any_status);
}

const struct kind kind_statuses = {
    .read = read_statuses,
    .allowed = "a list of statuses",
    .schema = "{'type':'array','items':" STATUS_SCHEMA "}",
};

static bool add_repeatable(struct reader *reader, const struct node *item, void *field)
{
    double status = item->json->valuedouble;
    if (status == 400 || status == 401 || status == 404 || status == 422)
        return reader_fail(reader, item,
                           "400, 401, 404 and 422 cannot be added: a repeat would meet the same");
    return add_any_status(reader, item, field);
}

static bool read_repeatable(struct reader *reader, const struct node *node, const struct setting *setting,
                            void *field)
{
    return read_list(reader, node, setting, field, add_repeatable);
}

const struct kind kind_repeatable = {
    .read = read_repeatable,
    .allowed = "a list of statuses other than 400, 401, 404 and 422",
    .schema = "{'type':'array','items':{'allOf':[" STATUS_SCHEMA "],'not':{'enum':[400,401,404,422]}}}",
};

static bool add_outcome(struct reader *reader, const struct node *item, void *field)
{
    struct outcomes *outcomes = field;
    if (add_status(item, &outcomes->statuses))
        return true;
    struct suggestion suggestion = {.typed = cJSON_IsString(item->json) ? item->json->valuestring : ""};
    enum fault_code named = fault_named(slice_of(suggestion.typed));
    if (named != FAULT_NONE) {
        outcomes->faults |= UINT32_C(1) << named;
        return true;
    }
    for (int code = FAULT_NONE + 1; code < FAULT_CODES; code++)
        suggestion_consider(&suggestion, fault_kind((enum fault_code)code)->code);
    if (suggestion.best)
        return reader_fail(reader, item, "is not a fault code; did you mean \"%s\"?", suggestion.best);
    return reader_fail(reader, item, "must be " A_STATUS ", or a fault code such as \"connect_timeout\"");
}

static bool read_outcomes(struct reader *reader, const struct node *node, const struct setting *setting,
                          void *field)
{
    return read_list(reader, node, setting, field, add_outcome);
}

#define AS_SCHEMA(name, code, ...) ",{'const':'" code "'}"

const struct kind kind_outcomes = {
    .read = read_outcomes,
    .allowed = "a list of statuses and fault codes",
    .schema = "{'type':'array','items':{'anyOf':[" STATUS_SCHEMA FAULTS(AS_SCHEMA) "]}}",
};

static bool add_expected(struct reader *reader, const struct node *item, void *field)
{
    const char *text = cJSON_IsString(item->json) ? item->json->valuestring : "";
    if (text[0] < '2' || text[0] > '5' || strcmp(text + 1, "xx") != 0)
        return add_status(item, field) ||
               reader_fail(reader, item, "must be " A_STATUS ", or \"2xx\", \"3xx\", \"4xx\" or \"5xx\"");
    for (int i = 0; i < 100; i++)
        statuses_add(field, (text[0] - '0') * 100 + i);
    return true;
}

static bool read_expectation(struct reader *reader, const struct node *node, const struct setting *setting,
                             void *field)
{
    struct expectation *expectation = field;
    expectation->given = true;
    if (!node->json->child)
        return setting_refuse(reader, node, setting);
    return read_list(reader, node, setting, &expectation->statuses, add_expected);
}

#define EXPECTED_SCHEMA "{'anyOf':[" STATUS_SCHEMA ",{'enum':['2xx','3xx','4xx','5xx']}]}"
#define EXPECTATION_SCHEMA "{'type':'array','minItems':1,'items':" EXPECTED_SCHEMA "}"

const struct kind kind_expectation = {
    .read = read_expectation,
    .allowed = "a list of one or more statuses, such as 200 or \"2xx\"",
    .schema = EXPECTATION_SCHEMA,
};

static bool read_status_or_list(struct reader *reader, const struct node *node, const struct setting *setting,
                                void *field)
{
    struct node one = *node;
    if (!cJSON_IsArray(node->json))
        return reference_scalar(reader, &one) && add_expected(reader, &one, field);
    return node->json->child ? read_list(reader, node, setting, field, add_expected)
                             : setting_refuse(reader, node, setting);
}

const struct kind kind_status_or_list = {
    .read = read_status_or_list,
    .allowed = "a status such as 200 or \"2xx\", or a list of one or more",
    .schema = "{'anyOf':[" EXPECTED_SCHEMA "," EXPECTATION_SCHEMA "]}",
};

static bool read_json(struct reader *reader, const struct node *node, const struct setting *setting,
                      void *field)
{
    (void)setting;
    char *text = memory_checked(cJSON_PrintUnformatted(node->json));
    *(struct slice *)field = arena_copy(reader->arena, slice_of(text));
    cJSON_free(text);
    return true;
}

const struct kind kind_json = {.read = read_json, .allowed = "any JSON", .schema = "{}"};

static bool read_json_object(struct reader *reader, const struct node *node, const struct setting *setting,
                             void *field)
{
    if (!cJSON_IsObject(node->json))
        return setting_refuse(reader, node, setting);
    reference_fill_within(reader, node);
    return read_json(reader, node, setting, field);
}

const struct kind kind_json_object = {
    .read = read_json_object, .allowed = "an object", .schema = "{'type':'object'}"};

static bool read_ignored(struct reader *reader, const struct node *node, const struct setting *setting,
                         void *field)
{
    (void)field;
    return cJSON_IsString(node->json) || setting_refuse(reader, node, setting);
}

const struct kind kind_ignored = {.read = read_ignored, .allowed = "a string", .schema = "{'type':'string'}"};
