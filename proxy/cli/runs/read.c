/* `postern runs list` and `items`. */
#include <inttypes.h>
#include <stdlib.h>

#include "proxy/cli/output.h"
#include "proxy/cli/runs/shared.h"
#include "proxy/cli/table.h"

enum {
    PAGE_RUNS = 500
};

struct listing {
    struct invocation command;
    struct table table;
    int64_t left;
    const char *after; /* NULL at the start, and when there are no more */
};

static void add_run(struct table *table, const cJSON *run)
{
    struct arena *arena = &table->arena;
    const char *state = text_at(run, "state");
    struct slice tenant = slice_of(text_at(run, "tenant"));
    struct slice whose = ARENA_JOIN(arena, slice_of(text_at(run, "connection")),
                                    tenant.length ? SLICE("@") : SLICE(""), tenant);
    TABLE_ADD(table, {text_at(run, "id")}, {whose.data}, {spell_member(arena, run, "function")},
              {state, style_of_state(state)}, {spell_member(arena, run, "attempts")},
              {spell_member(arena, run, member_at(run, "fault") ? "fault" : "status")},
              {spell_time(arena, run, "createdAt")}, {spell_member(arena, run, "waitingFor")});
}

static bool list_page(struct listing *listing)
{
    struct client *client = &listing->command.client;
    SCOPED(buffer_release) struct buffer target = {0};
    buffer_append(&target, buffer_slice(&listing->command.target));
    query_add(&target, "limit",
              arena_format(&client->arena, "%" PRId64, LESSER(listing->left, PAGE_RUNS)).data);
    query_add(&target, "after", listing->after);
    SCOPED(json_release)
    cJSON *page = client_fetch(client, &(struct client_request){.target = buffer_slice(&target)}, "runs");

    const cJSON *run = NULL;
    cJSON_ArrayForEach (run, member_at(page, "runs")) {
        if (listing->command.json)
            print_json(run);
        else
            add_run(&listing->table, run);
        listing->left--;
    }
    listing->after = member_at(page, "next") ? spell_member(&client->arena, page, "next") : NULL;
    return page != NULL;
}

static int list(struct listing *listing)
{
    TABLE_ADD(&listing->table, {"ID"}, {"CONNECTION"}, {"FUNCTION"}, {"STATE"}, {"ASKS"}, {"LAST"},
              {"CREATED"}, {"WAITING FOR"});
    do {
        if (!list_page(listing))
            return EXIT_FAILURE;
    } while (listing->after && listing->left > 0);

    if (table_has_rows(&listing->table))
        table_print(&listing->table);
    else if (!listing->command.json)
        say("No runs.");
    if (listing->after)
        complain("there are more; --all lists them all");
    return EXIT_SUCCESS;
}

static void listing_release(struct listing *listing)
{
    table_release(&listing->table);
    invocation_end(&listing->command);
}

int runs_list(int argc, char **argv)
{
    const char *state = NULL;
    const char *connection = NULL;
    const char *tenant = NULL;
    const char *key = NULL;
    const char *order = NULL;
    const char *limit = "50";
    bool all = false;
    const struct flag flags[] = {
        {"state", "STATE", "Only queued, running, parked, done, failed or cancelled ones", .value = &state},
        {"connection", "NAME", "Only this connection's", .value = &connection},
        {"tenant", "ID", "Only this tenant's", .value = &tenant},
        {"key", "KEY", "Only those with this idempotency key", .value = &key},
        {"order", "KEY", "Only those with this order key", .value = &order},
        {"limit", "COUNT", "At most this many (default: 50)", .value = &limit},
        {"all", NULL, "With no limit", .set = &all},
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
    SCOPED(listing_release) struct listing listing = {.left = INT64_MAX};
    if (!runs_command_begin(&listing.command, usage, argc, argv))
        return listing.command.exit_status;
    enum run_state known;
    if (state && !run_state_named(slice_of(state), &known))
        return usage_error(usage.command,
                           "--state must be queued, running, parked, done, failed or cancelled");
    if (!all && (!slice_to_number(slice_of(limit), &listing.left) || listing.left < 1))
        return usage_error(usage.command, "--limit must be a whole number, at least 1");
    query_add(&listing.command.target, "state", state);
    query_add(&listing.command.target, "connection", connection);
    query_add(&listing.command.target, "tenant", tenant);
    query_add(&listing.command.target, "idempotencyKey", key);
    query_add(&listing.command.target, "order", order);
    return list(&listing);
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
