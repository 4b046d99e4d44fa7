#include "proxy/cli/tenants/tenants.h"

#include <errno.h>
#include <stdlib.h>

#include "policy/settings/read/text.h"
#include "policy/settings/tenant.h"
#include "proxy/cli/group.h"
#include "proxy/cli/listing.h"
#include "proxy/cli/output.h"
#include "proxy/cli/tenants/import.h"

/* As invocation_begin(), for CONNECTION and perhaps ID. It starts the target with them. */
static bool begin(struct invocation *command, struct usage usage, int argc, char **argv)
{
    if (!invocation_begin(command, TARGET_LISTEN, usage, argc, argv))
        return false;
    const char *id = command->second_operand;
    if (!text_is_name(slice_of(command->operand)))
        usage_error(usage.command, "'%s' is not a connection's name", command->operand);
    else if (id && !tenant_id_is_valid(slice_of(id)))
        usage_error(usage.command, "'%s' is not a tenant's id, which is " TENANT_ID_RULE, id);
    else
        buffer_format(&command->target, "/_tenants/%s%s%s", command->operand, id ? "/" : "", id ? id : "");
    return command->target.length > 0;
}

static int fetch_and_print(struct invocation *command, const char *method, struct slice body)
{
    struct client_request request = {
        .method = method, .target = buffer_slice(&command->target), .body = body};
    SCOPED(json_release) cJSON *tenant = client_fetch(&command->client, &request, "state");
    if (tenant)
        invocation_print(command, tenant);
    return tenant ? EXIT_SUCCESS : EXIT_FAILURE;
}

static void add_tenant(struct table *table, const cJSON *tenant)
{
    struct arena *arena = &table->arena;
    const char *state = text_at(tenant, "state");
    TABLE_ADD(table, {text_at(tenant, "id")}, {state, style_of_state(state)},
              {spell_member(arena, tenant, "origin")}, {spell_time(arena, tenant, "updatedAt")},
              {spell_member(arena, tenant, "detail")});
}

static int list(int argc, char **argv)
{
    SCOPED(listing_release) struct listing listing = {.member = "tenants", .add_row = add_tenant};
    const char *state = NULL;
    const struct flag flags[] = {
        {"state", "STATE", "Only active or suspended ones", .value = &state},
        LISTING_FLAGS(listing),
    };
    const struct usage usage = {
        "tenants list",
        "CONNECTION",
        "List a connection's tenants, by id. As JSON, each is one line.",
        "  postern tenants list shop --state suspended\n",
        flags,
        COUNT_OF(flags),
        .least_operands = 1,
        .most_operands = 1,
    };
    if (!begin(&listing.command, usage, argc, argv))
        return listing.command.exit_status;
    if (state && strcmp(state, "active") != 0 && strcmp(state, "suspended") != 0)
        return usage_error(usage.command, "--state must be active or suspended");
    query_add(&listing.command.target, "state", state);
    TABLE_ADD(&listing.table, {"ID"}, {"STATE"}, {"ORIGIN"}, {"UPDATED"}, {"DETAIL"});
    return listing_print(&listing, usage.command);
}

static int show(int argc, char **argv)
{
    const struct usage usage = {
        "tenants show",
        "CONNECTION ID",
        "Show one tenant. Its values cannot be read back.",
        "  postern tenants show shop acme\n",
        .least_operands = 2,
        .most_operands = 2,
    };
    SCOPED(invocation_end) struct invocation command = {0};
    return begin(&command, usage, argc, argv) ? fetch_and_print(&command, NULL, (struct slice){0})
                                              : command.exit_status;
}

static int put_one(struct invocation *command, const char *method, FILE *input)
{
    SCOPED(buffer_release_secret) struct buffer values = {0};
    size_t room = TENANT_VALUES_BYTES + 1; /* one more, for Postern to refuse */
    buffer_commit(&values, fread(buffer_reserve(&values, room), 1, room, input));
    if (!ferror(input))
        return fetch_and_print(command, method, buffer_slice(&values));
    complain("cannot read the values: %s", strerror(errno));
    return EXIT_FAILURE;
}

static int put(int argc, char **argv)
{
    const char *from = NULL;
    bool patch = false;
    const struct flag flags[] = {
        {"from", "FILE", "Read this in place of standard input", .value = &from},
        {"patch", NULL, "Change only the values that are given, of tenants that exist", .set = &patch},
    };
    const struct usage usage = {
        "tenants put",
        "CONNECTION [ID]",
        "Add or replace a tenant, whose values are a JSON object on standard input. Without ID, put many:\n"
        "each line is such an object with an \"id\" too. The exit status is 1 if any is refused.",
        "  postern tenants put shop acme < acme.json\n"
        "  postern tenants put shop --from tenants.ndjson\n",
        flags,
        COUNT_OF(flags),
        .least_operands = 1,
        .most_operands = 2,
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!begin(&command, usage, argc, argv))
        return command.exit_status;
    FILE *input = from && strcmp(from, "-") != 0 ? fopen(from, "re") : stdin;
    if (!input) {
        complain("cannot read %s: %s", from, strerror(errno));
        return EXIT_FAILURE;
    }
    int status =
        (command.second_operand ? put_one : tenants_import)(&command, patch ? "PATCH" : "PUT", input);
    (void)fclose(input);
    return status;
}

static int delete_one(int argc, char **argv)
{
    const struct usage usage = {
        "tenants delete",
        "CONNECTION ID",
        "Delete a tenant: cancel its unfinished runs, and erase its values, tokens, runs and audit records.",
        "  postern tenants delete shop acme\n",
        .least_operands = 2,
        .most_operands = 2,
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!begin(&command, usage, argc, argv))
        return command.exit_status;
    /* The answer comes when the last of its runs is erased. */
    struct client_request request = {
        .method = "DELETE", .target = buffer_slice(&command.target), .patience_ms = 60 * MINUTE_MS};
    if (!client_send(&command.client, &request))
        return EXIT_FAILURE;
    say(command.json ? "{\"deleted\":\"%s\"}" : "Tenant %s is deleted.", command.second_operand);
    return EXIT_SUCCESS;
}

int tenants_command(int argc, char **argv)
{
    static const struct group_member commands[] = {
        {"list", "List a connection's tenants", list},
        {"show", "Show one tenant", show},
        {"put", "Add or change one tenant, or many from NDJSON", put},
        {"delete", "Delete a tenant, and all that is stored of it", delete_one},
    };
    static const struct group group = {"tenants", "Look after the tenants of a connection.",
                                       "  postern tenants put shop acme < acme.json\n"
                                       "  postern tenants list shop --state suspended\n",
                                       commands, COUNT_OF(commands)};
    return group_run(&group, argc, argv);
}
