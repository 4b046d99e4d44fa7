#include "policy/settings/describe/describe.h"

#include "policy/settings/kinds/kinds.h"
#include "policy/settings/read/text.h"
#include "policy/value/memory.h"

cJSON *schema_fragment(const char *format, ...)
{
    SCOPED(buffer_release) struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&text, format, arguments);
    va_end(arguments);
    for (char *quote = strchr(text.data, '\''); quote; quote = strchr(quote, '\''))
        *quote = '"';
    cJSON *json = cJSON_Parse(text.data);
    assert(json);
    return json;
}

static cJSON *either(cJSON *one, cJSON *other)
{
    cJSON *schema = cJSON_CreateObject();
    cJSON *options = cJSON_AddArrayToObject(schema, "anyOf");
    cJSON_AddItemToArray(options, one);
    cJSON_AddItemToArray(options, other);
    return schema;
}

static cJSON *text_schema(const struct setting *setting)
{
    cJSON *schema = schema_fragment("%s", setting->choices ? "{}" : setting->kind->schema);
    cJSON_AddStringToObject(schema, "type", "string");
    if (setting->choices)
        cJSON_AddItemToObject(schema, "enum",
                              cJSON_CreateStringArray(setting->choices + setting->least,
                                                      (int)(setting->most - setting->least + 1)));
    return either(schema, schema_fragment("{'$ref':'#/definitions/reference'}"));
}

static cJSON *number_schema(const struct setting *setting)
{
    cJSON *schema = schema_fragment("{'type':'integer'}");
    json_add_integer(schema, "minimum", setting->least);
    json_add_integer(schema, "maximum", setting->most);
    return schema;
}

static void define(cJSON *definitions, const struct section *section);

static cJSON *object_schema(cJSON *definitions, const struct setting *setting)
{
    const char *name = setting->section->name;
    define(definitions, setting->section);
    if (setting->kind == &kind_treat_rules)
        return schema_fragment("{'type':'array','items':{'$ref':'#/definitions/%s'}}", name);
    if (setting->kind == &kind_pace)
        return schema_fragment("{'anyOf':[{'$ref':'#/definitions/%s'},{'enum':['auto',false]}]}", name);
    if (setting->can_be_off)
        return schema_fragment("{'anyOf':[{'$ref':'#/definitions/%s'},{'const':false}]}", name);
    if (!setting_is_map(setting))
        return schema_fragment("{'allOf':[{'$ref':'#/definitions/%s'}]}", name);
    return schema_fragment("{'type':'object','propertyNames':{'pattern':'" NAME_PATTERN "'},"
                           "'additionalProperties':{'$ref':'#/definitions/%s'}}",
                           name);
}

static cJSON *value_schema(cJSON *definitions, const struct setting *setting)
{
    if (setting->section)
        return object_schema(definitions, setting);
    if (setting->kind->parse)
        return text_schema(setting);
    cJSON *schema =
        setting->kind->schema ? schema_fragment("%s", setting->kind->schema) : number_schema(setting);
    if (setting->kind == &kind_number_or_null)
        schema = either(schema, schema_fragment("{'type':'null'}"));
    return setting->kind->is_scalar ? either(schema, schema_fragment("{'$ref':'#/definitions/reference'}"))
                                    : schema;
}

/* What one value of `type` requires and rules out. */
static cJSON *variant_schema(const struct section *section, int64_t variant)
{
    cJSON *schema = schema_fragment("{'if':{'required':['type'],'properties':{'type':{'const':'%s'}}}}",
                                    section->settings->choices[variant]);
    cJSON *then = cJSON_AddObjectToObject(schema, "then");
    cJSON *required = cJSON_AddArrayToObject(then, "required");
    cJSON *properties = cJSON_AddObjectToObject(then, "properties");
    SETTINGS_FOREACH (setting, section) {
        if (setting->required & VARIANT(variant))
            cJSON_AddItemToArray(required, cJSON_CreateString(setting->key));
        if (setting->only && !(setting->only & VARIANT(variant)))
            cJSON_AddFalseToObject(properties, setting->key);
    }
    return schema;
}

static void add_properties(cJSON *definitions, cJSON *schema, const struct section *section)
{
    cJSON *properties = cJSON_AddObjectToObject(schema, "properties");
    cJSON *required = cJSON_AddArrayToObject(schema, "required");
    SETTINGS_FOREACH (setting, section) {
        cJSON *property = value_schema(definitions, setting);
        cJSON_AddStringToObject(property, "description", setting->about);
        if (setting->fallback && !setting->section)
            cJSON_AddRawToObject(property, "default", setting->fallback);
        cJSON_AddItemToObject(properties, setting->key, property);
        if (setting->required == EVERY_VARIANT)
            cJSON_AddItemToArray(required, cJSON_CreateString(setting->key));
    }
    if (!section->has_policy)
        return;
    SETTINGS_FOREACH (setting, &policy_section)
        cJSON_AddItemToObject(properties, setting->key,
                              schema_fragment("{'$ref':'#/definitions/policy/properties/%s'}", setting->key));
}

static void describe_section(cJSON *definitions, cJSON *schema, const struct section *section)
{
    cJSON_AddStringToObject(schema, "type", "object");
    cJSON_AddFalseToObject(schema, "additionalProperties");
    add_properties(definitions, schema, section);
    if (!section->typed)
        return;
    cJSON *variants = cJSON_AddArrayToObject(schema, "allOf");
    for (int64_t variant = section->settings->least; variant <= section->settings->most; variant++)
        cJSON_AddItemToArray(variants, variant_schema(section, variant));
}

static void define(cJSON *definitions, const struct section *section)
{
    describe_section(definitions, cJSON_AddObjectToObject(definitions, section->name), section);
}

void describe_as_schema(struct buffer *out)
{
    SCOPED(json_release)
    cJSON *schema = schema_fragment(
        "{'$schema':'http://json-schema.org/draft-07/schema#','title':'Postern configuration'}");
    cJSON *definitions = schema_fragment(
        "{'reference':{'description':'A string from the environment, from a file or from a tenant.',"
        "'type':'object','minProperties':1,'maxProperties':1,'additionalProperties':false,"
        "'properties':{'env':{'type':'string','minLength':1},"
        "'file':{'type':'string','minLength':1},'tenant':{'type':'string','pattern':'" NAME_PATTERN "'}}}}");
    describe_section(definitions, schema, &top_section);
    cJSON_AddItemToObject(schema, "definitions", definitions);
    char *text = memory_checked(cJSON_Print(schema));
    buffer_format(out, "%s\n", text);
    cJSON_free(text);
}
