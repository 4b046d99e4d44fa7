#include "proxy/cli/openapi/openapi.h"

#include "policy/settings/describe/describe.h"
#include "policy/value/memory.h"
#include "proxy/admin/admin.h"
#include "proxy/cli/openapi/objects.h"
#include "proxy/cli/openapi/operations.h"
#include "proxy/cli/target.h"
#include "proxy/routes/runs/route.h"
#include "proxy/routes/tenants/route.h"

struct description {
    cJSON *paths;
    bool of_admin; /* the routes that are being added */
    struct arena arena;
};

static cJSON *object_at(cJSON *parent, const char *name)
{
    cJSON *object = cJSON_GetObjectItemCaseSensitive(parent, name);
    return object ? object : cJSON_AddObjectToObject(parent, name);
}

static void add_parameter(cJSON *list, const char *place, struct slice name, struct slice path)
{
    const struct parameter_text *text = parameter_text(name, path);
    cJSON *parameter = schema_fragment("{'name':'%s','in':'%s','required':%s,'schema':%s}", text->name, place,
                                       strcmp(place, "path") == 0 ? "true" : "false", text->schema);
    cJSON_AddStringToObject(parameter, "description", text->about);
    cJSON_AddItemToArray(list, parameter);
}

static void add_parameters(cJSON *operation, struct slice path, const char *query, const char *headers)
{
    cJSON *list = cJSON_AddArrayToObject(operation, "parameters");
    for (struct slice rest = path; slice_cut(&rest, '{'), rest.length;)
        add_parameter(list, "path", slice_cut(&rest, '}'), path);
    for (struct slice rest = slice_of(query); rest.length;)
        add_parameter(list, "query", slice_trim(slice_cut(&rest, ',')), path);
    for (struct slice rest = slice_of(headers); rest.length;)
        add_parameter(list, "header", slice_trim(slice_cut(&rest, ',')), path);
}

static void add_content(cJSON *message, const char *type, const char *schema)
{
    cJSON *media = object_at(object_at(message, "content"), type);
    if (schema)
        cJSON_AddItemToObject(media, "schema", schema_fragment("%s", schema));
}

static void add_responses(cJSON *operation, const struct operation_text *text, bool has_faults)
{
    cJSON *responses = object_at(operation, "responses");
    for (size_t i = 0; i < COUNT_OF(text->responses) && text->responses[i].status; i++) {
        cJSON *response = object_at(responses, text->responses[i].status);
        cJSON_AddStringToObject(response, "description", text->responses[i].about);
        if (text->responses[i].type)
            add_content(response, text->responses[i].type, text->responses[i].schema);
    }
    if (!has_faults)
        return;
    cJSON *fault = object_at(responses, "default");
    if (!fault->child)
        cJSON_AddStringToObject(fault, "description", "A fault.");
    add_content(fault, "application/problem+json", NAMED("Fault"));
    cJSON_AddItemToObject(fault, "headers",
                          schema_fragment("{'Postern-Fault':{'schema':" NAMED("FaultCode") "}}"));
}

static cJSON *add_operation(struct description *description, struct slice method, struct slice path,
                            const struct operation_text *text, const char *query)
{
    char *lower = arena_new(&description->arena, method.length + 1);
    for (size_t i = 0; i < method.length; i++)
        lower[i] = ascii_lower(method.data[i]);
    cJSON *operation = object_at(object_at(description->paths, path.data), lower);
    cJSON_AddStringToObject(operation, "summary", text->summary);
    add_parameters(operation, path, query, text->headers);
    if (text->request) {
        cJSON_AddTrueToObject(object_at(operation, "requestBody"), "required");
        add_content(object_at(operation, "requestBody"), "application/json", text->request);
    }
    add_responses(operation, text, !description->of_admin);
    if (description->of_admin) {
        cJSON_AddItemToObject(operation, "servers",
                              schema_fragment("[{'url':'http://" DEFAULT_ADMIN "','description':'admin'}]"));
        cJSON_AddArrayToObject(operation, "security");
    }
    return operation;
}

static void add_route(void *owner, struct route_outline route)
{
    struct description *description = owner;
    struct slice method = slice_of(route.method);
    struct slice path = ARENA_JOIN(&description->arena, slice_of(route.prefix), slice_of(route.rest));
    const struct operation_text *text =
        operation_text(ARENA_JOIN(&description->arena, method, SLICE(" "), path));
    cJSON_AddStringToObject(add_operation(description, method, path, text, route.parameters), "operationId",
                            text->name);
}

/* A call may have any method, but a description must name each. */
static void add_calls(struct description *description, struct slice path)
{
    static const struct {
        const char *name;
        bool has_body;
    } methods[] = {{"Get"}, {"Post", true}, {"Put", true}, {"Patch", true}, {"Delete"}};
    const struct operation_text *text = operation_text(path);
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        cJSON *operation = add_operation(description, slice_of(methods[i].name), path, text, NULL);
        cJSON_AddStringToObject(operation, "operationId",
                                arena_format(&description->arena, "%s%s", text->name, methods[i].name).data);
        if (methods[i].has_body)
            add_content(object_at(operation, "requestBody"), "*/*", NULL);
    }
}

void describe_as_openapi(struct buffer *out)
{
    SCOPED(json_release)
    cJSON *document =
        schema_fragment("{'openapi':'3.1.0','info':{'title':'Postern','version':'" POSTERN_VERSION "'},"
                        "'servers':[{'url':'http://" DEFAULT_LISTEN "','description':'listen'}],"
                        "'security':[{},{'clientToken':[]}],'paths':{},"
                        "'components':{'securitySchemes':{'clientToken':{'type':'apiKey','in':'header','name'"
                        ":'Postern-Token'}}}}");
    cJSON_AddItemToObject(object_at(document, "components"), "schemas", openapi_schemas());

    struct description description = {object_at(document, "paths")};
    add_calls(&description, SLICE("/{connection}/{path}"));
    add_calls(&description, SLICE("/_fn/{function}"));
    runs_route_outline(add_route, &description);
    audit_route_outline(add_route, &description);
    tenants_route_outline(add_route, &description);
    description.of_admin = true;
    admin_outline(add_route, &description);
    arena_release(&description.arena);

    char *text = memory_checked(cJSON_Print(document));
    buffer_format(out, "%s\n", text);
    cJSON_free(text);
}
