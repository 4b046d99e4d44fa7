/* `postern runs list` and `items`. */
#include <stdlib.h>

#include "policy/settings/tenant.h"
#include "proxy/cli/listing.h"
#include "proxy/cli/output.h"
#include "proxy/cli/runs/shared.h"

static void add_run(struct table *table, const cJSON *run)
{
    struct arena *arena = &table->arena;
    const char *state = text_at(run, "state");
    struct slice whose =
        tenant_name(slice_of(text_at(run, "connection")), slice_of(text_at(run, "tenant")), arena);
    TABLE_ADD(table, {text_at(run, "id")}, {whose.data}, {spell_member(arena, run, "function")},
              {state, style_of_state(state)}, {spell_member(arena, run, "attempts")},
              {spell_member(arena, run, member_at(run, "fault") ? "fault" : "status")},
              {spell_time(arena, run, "createdAt")}, {spell_member(arena, run, "waitingFor")});
}

int runs_list(int argc, char **argv)
{
    const char *state = NULL;
    const char *connection = NULL;
    const char *tenant = NULL;
    const char *key = NULL;
    const char *order = NULL;
    SCOPED(listing_release) struct listing listing = {.member = "runs", .add_row = add_run};
    const struct flag flags[] = {
        {"state", "STATE", "Only queued, running, parked, done, failed or cancelled ones", .value = &state},
        {"connection", "NAME", "Only this connection's", .value = &connection},
        {"tenant", "ID", "Only this tenant's", .value = &tenant},
        {"key", "KEY", "Only those with this idempotency key", .value = &key},
        {"order", "KEY", "Only those with this order key", .value = &order},
        LISTING_FLAGS(listing),
    };
    const struct usage usage = {
        "runs list",
        .summary = "List runs. As JSON, each is one line.",
        .examples = "  postern runs list --state failed --connection crm\n"
                    "  postern runs list --key order-1042\n"
                    "  postern runs list --all --json | jq -r .id\n",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    if (!runs_command_begin(&listing.command, usage, argc, argv))
        return listing.command.exit_status;
    enum run_state known;
    if (state && !run_state_named(slice_of(state), &known))
        return usage_error(usage.command,
                           "--state must be queued, running, parked, done, failed or cancelled");
    query_add(&listing.command.target, "state", state);
    query_add(&listing.command.target, "connection", connection);
    query_add(&listing.command.target, "tenant", tenant);
    query_add(&listing.command.target, "idempotencyKey", key);
    query_add(&listing.command.target, "order", order);
    TABLE_ADD(&listing.table, {"ID"}, {"CONNECTION"}, {"FUNCTION"}, {"STATE"}, {"ASKS"}, {"LAST"},
              {"CREATED"}, {"WAITING FOR"});
    return listing_print(&listing, usage.command);
}

struct rows_wanted {
    const char *after;
    const char *limit;
};

static int print_items(struct invocation *command, const void *options)
{
    const struct rows_wanted *wanted = options;
    if (!is_count(wanted->after, 0) || !is_count(wanted->limit, 1))
        return usage_error("runs items", "--after and --limit must be whole numbers, and --limit at least 1");

    buffer_append(&command->target, SLICE("/items"));
    query_add(&command->target, "partial", "true");
    query_add(&command->target, "after", wanted->after);
    query_add(&command->target, "limit", wanted->limit);
    struct client_request request = {.target = buffer_slice(&command->target), .line = print_json_line};
    if (!client_send(&command->client, &request))
        return EXIT_FAILURE;
    struct slice state = client_header(&command->client, "Postern-Run-State");
    if (slice_equals(state, SLICE("done")))
        return EXIT_SUCCESS;
    complain("these may not be all the rows: the run's state is %.*s", SLICE_ARGS(state));
    return EXIT_FAILURE;
}

int runs_items(int argc, char **argv)
{
    struct rows_wanted wanted = {0};
    const struct flag flags[] = {
        {"after", "COUNT", "Skip this many rows", .value = &wanted.after},
        {"limit", "COUNT", "At most this many", .value = &wanted.limit},
    };
    const struct usage usage = {
        "runs items",
        .summary = "Print the rows of a walk, one line of JSON each. Unless the run is done they are only a "
                   "part, and\n"
                   "the exit status is 1.",
        .examples = "  postern runs items ID --limit 10\n"
                    "  postern runs wait ID && postern runs items ID > rows.ndjson\n",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    return runs_command_on_run(usage, argc, argv, print_items, &wanted);
}
