/* `postern runs replay`, `cancel` and `delete`. */
#include <inttypes.h>
#include <stdlib.h>

#include "proxy/cli/output.h"
#include "proxy/cli/runs/shared.h"

static int change_one(struct invocation *command, const char *method, const char *suffix, const char *result)
{
    buffer_append(&command->target, slice_of(suffix));
    SCOPED(json_release) cJSON *run = runs_command_fetch(command, method, NULL);
    if (!run)
        return EXIT_FAILURE;
    if (command->json)
        print_json(run);
    else
        say("Run %s is %s.", command->operand, result);
    return EXIT_SUCCESS;
}

static int replay_all(struct invocation *command, const char *connection, const char *tenant, bool unsafe)
{
    buffer_append(&command->target, SLICE("/replay"));
    query_add(&command->target, "connection", connection);
    query_add(&command->target, "tenant", tenant);
    query_add(&command->target, "unsafe", unsafe ? "true" : NULL);
    struct client_request request = {.method = "POST", .target = buffer_slice(&command->target)};
    SCOPED(json_release) cJSON *counts = client_fetch(&command->client, &request, "replayed");
    if (!counts)
        return EXIT_FAILURE;
    if (command->json) {
        print_json(counts);
        return EXIT_SUCCESS;
    }
    say("Replayed %" PRId64 ", skipped %" PRId64 ".", number_at(counts, "replayed"),
        number_at(counts, "skipped"));
    if (number_at(counts, "skipped"))
        say("The API may have acted on those that were skipped. Check there, then replay each by its id, or "
            "all with --unsafe.");
    return EXIT_SUCCESS;
}

int runs_replay(int argc, char **argv)
{
    const char *connection = NULL;
    const char *tenant = NULL;
    bool all = false;
    bool unsafe = false;
    bool done = false;
    const struct flag flags[] = {
        {"done", NULL, "With an ID: even if it is done", .set = &done},
        {"all", NULL, "Every failed run that is safe to send again", .set = &all},
        {"connection", "NAME", "With --all: only this connection's", .value = &connection},
        {"tenant", "ID", "With --all: only this tenant's", .value = &tenant},
        {"unsafe", NULL, "With --all: also those that the API may have acted on", .set = &unsafe},
    };
    const struct usage usage = {
        "runs replay",
        "[ID]",
        "Queue failed runs afresh, with the same idempotency keys. One that is named by its id is sent even "
        "if\n"
        "the API may have acted on it.",
        "  postern runs replay ID\n"
        "  postern runs replay ID --done\n"
        "  postern runs replay --all --connection crm\n",
        flags,
        COUNT_OF(flags),
        .most_operands = 1,
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!runs_command_begin(&command, usage, argc, argv))
        return command.exit_status;
    if (command.operand ? all || connection || tenant || unsafe : !all || done)
        return usage_error(usage.command, "give either an ID, perhaps with --done, or --all with any of "
                                          "--connection, --tenant and --unsafe");
    return all ? replay_all(&command, connection, tenant, unsafe)
               : change_one(&command, "POST", done ? "/replay?done=true" : "/replay", "queued again");
}

static int cancel_all(struct invocation *command, const char *connection, const char *tenant)
{
    buffer_append(&command->target, SLICE("/cancel"));
    query_add(&command->target, "connection", connection);
    query_add(&command->target, "tenant", tenant);
    struct client_request request = {.method = "POST", .target = buffer_slice(&command->target)};
    SCOPED(json_release) cJSON *count = client_fetch(&command->client, &request, "cancelled");
    if (!count)
        return EXIT_FAILURE;
    if (command->json)
        print_json(count);
    else
        say("Cancelled %" PRId64 ".", number_at(count, "cancelled"));
    return EXIT_SUCCESS;
}

/* DELETE cancels or deletes, by the run's state. `only` keeps a run that has just ended from being deleted.
 */
int runs_cancel(int argc, char **argv)
{
    const char *connection = NULL;
    const char *tenant = NULL;
    bool all = false;
    const struct flag flags[] = {
        {"all", NULL, "Every unfinished run of a connection", .set = &all},
        {"connection", "NAME", "With --all, which needs it: that connection", .value = &connection},
        {"tenant", "ID", "With --all: only this tenant's", .value = &tenant},
    };
    const struct usage usage = {
        "runs cancel",
        "[ID]",
        "Cancel unfinished runs. A finished one is left as it is.",
        "  postern runs cancel ID\n"
        "  postern runs cancel --all --connection hooks --tenant acme\n",
        flags,
        COUNT_OF(flags),
        .most_operands = 1,
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!runs_command_begin(&command, usage, argc, argv))
        return command.exit_status;
    if (command.operand ? all || connection || tenant : !all || !connection)
        return usage_error(usage.command,
                           "give either an ID, or --all with --connection and perhaps --tenant");
    return all ? cancel_all(&command, connection, tenant)
               : change_one(&command, "DELETE", "?only=unfinished", "cancelled");
}

static int delete_one(struct invocation *command, const void *unused)
{
    (void)unused;
    query_add(&command->target, "only", "finished");
    if (!client_send(&command->client,
                     &(struct client_request){.method = "DELETE", .target = buffer_slice(&command->target)}))
        return EXIT_FAILURE;
    if (!command->json)
        say("Run %s is deleted.", command->operand);
    return EXIT_SUCCESS;
}

int runs_delete(int argc, char **argv)
{
    const struct usage usage = {"runs delete",
                                .summary = "Delete a finished run, with its request, answer and rows.",
                                .examples = "  postern runs delete ID\n"};
    return runs_command_on_run(usage, argc, argv, delete_one, NULL);
}
