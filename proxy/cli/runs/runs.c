#include "proxy/cli/runs/runs.h"

#include <stdlib.h>

#include "proxy/cli/group.h"
#include "proxy/cli/output.h"
#include "proxy/cli/runs/shared.h"

static const struct group_member commands[] = {
    {"list", "List runs, or find them by key", runs_list},
    {"show", "Tell a run's story, and why it is waiting", runs_show},
    {"asks", "List a run's asks", runs_asks},
    {"request", "Show a run's request", runs_request},
    {"wait", "Wait for a run to end", runs_wait},
    {"items", "Print the rows of a walk", runs_items},
    {"replay", "Queue runs afresh", runs_replay},
    {"cancel", "Cancel unfinished runs", runs_cancel},
    {"delete", "Delete a finished run", runs_delete},
};

int runs_command(int argc, char **argv)
{
    static const struct group group = {"runs", "Look at runs, and put failed ones right.",
                                       "  postern runs list --state failed\n"
                                       "  postern runs list --key order-1042\n"
                                       "  postern runs replay --all --connection crm\n"
                                       "  postern runs wait ID && postern runs items ID > rows.ndjson\n",
                                       commands, COUNT_OF(commands)};
    return group_run(&group, argc, argv);
}

/* Only an id's own characters may join the path: "/_runs/" and "/_runs/replay" mean every run. */
static bool is_run_id(const char *text)
{
    return text[0] && text[strspn(text, "0123456789abcdefABCDEF-")] == '\0';
}

/* An empty value, as of a variable that is not set, would leave its filter out. */
static const struct flag *empty_flag(const struct usage *usage)
{
    for (size_t i = 0; i < usage->flag_count; i++)
        if (usage->flags[i].value && *usage->flags[i].value && !**usage->flags[i].value)
            return &usage->flags[i];
    return NULL;
}

bool runs_command_begin(struct invocation *command, struct usage usage, int argc, char **argv)
{
    if (!invocation_begin(command, TARGET_LISTEN, usage, argc, argv))
        return false;
    if (empty_flag(&usage)) {
        usage_error(usage.command, "--%s must not be empty", empty_flag(&usage)->name);
        return false;
    }
    if (command->operand && !is_run_id(command->operand)) {
        usage_error(usage.command,
                    "'%s' is not a run's id; 'postern runs list' shows them, and finds one by --key",
                    command->operand);
        return false;
    }
    buffer_format(&command->target, "/_runs%s%s", command->operand ? "/" : "",
                  command->operand ? command->operand : "");
    return true;
}

int runs_command_on_run(struct usage usage, int argc, char **argv,
                        int (*act)(struct invocation *command, const void *options), const void *options)
{
    usage.operands = "ID";
    usage.least_operands = usage.most_operands = 1;
    SCOPED(invocation_end) struct invocation command = {0};
    return runs_command_begin(&command, usage, argc, argv) ? act(&command, options) : command.exit_status;
}

cJSON *runs_command_fetch(struct invocation *command, const char *method, const char *header)
{
    struct client_request request = {
        .method = method, .target = buffer_slice(&command->target), .header = header};
    return client_fetch(&command->client, &request, "state");
}

bool run_has_ended(const cJSON *run)
{
    enum run_state state;
    return run_state_named(slice_of(text_at(run, "state")), &state) && run_is_finished(state);
}
