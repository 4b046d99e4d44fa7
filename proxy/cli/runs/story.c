/* `postern runs show`, `asks` and `request`: what was handed over, and what came of each ask. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/delivery/acted.h"
#include "policy/runs/waiting.h"
#include "proxy/cli/output.h"
#include "proxy/cli/runs/shared.h"

static cJSON *fetch_part(struct invocation *command, const char *part, const char *member)
{
    struct slice target = ARENA_JOIN(&command->client.arena, buffer_slice(&command->target), slice_of(part));
    return client_fetch(&command->client, &(struct client_request){.target = target}, member);
}

/* ---- Asks ---- */

static const char *spell_outcome(struct arena *arena, const cJSON *ask)
{
    if (member_at(ask, "fault"))
        return text_at(ask, "fault");
    if (!member_at(ask, "treatedAs"))
        return spell_member(arena, ask, "status");
    return arena_format(arena, "%" PRId64 ", treated as %" PRId64, number_at(ask, "status"),
                        number_at(ask, "treatedAs"))
        .data;
}

/* The bar keeps an API's lines from passing for Postern's. */
static void quote(struct slice text)
{
    while (text.length) {
        struct slice line = slice_cut(&text, '\n');
        bool ends_in_return = line.length && line.data[line.length - 1] == '\r';
        say("     | %.*s", SLICE_ARGS(slice_take(line, line.length - ends_in_return)));
    }
}

static void print_asks(struct arena *arena, const cJSON *asks)
{
    if (!cJSON_GetArraySize(asks))
        say("No ask has ended.");
    const char *said_before = "";
    const cJSON *ask = NULL;
    cJSON_ArrayForEach (ask, asks) {
        const char *said = text_at(ask, "body");
        const char *connection = text_at(ask, "connection");
        bool is_same = said[0] && strcmp(said, said_before) == 0;
        say("Ask %-3" PRId64 " %s  %8s  %s%s%s%s", number_at(ask, "number"), spell_time(arena, ask, "start"),
            spell_span(arena, number_at(ask, "durationMs")), spell_outcome(arena, ask),
            connection[0] ? " from " : "", connection, is_same ? " (the same body)" : "");
        quote(slice_of(is_same ? "" : said));
        said_before = said;
    }
}

static int tell_asks(struct invocation *command, const void *unused)
{
    (void)unused;
    SCOPED(json_release) cJSON *found = fetch_part(command, "/asks", "asks");
    if (!found)
        return EXIT_FAILURE;
    const cJSON *asks = member_at(found, "asks");
    if (!command->json)
        print_asks(&command->client.arena, asks);
    for (const cJSON *ask = asks->child; command->json && ask; ask = ask->next)
        print_json(ask);
    return EXIT_SUCCESS;
}

int runs_asks(int argc, char **argv)
{
    const struct usage usage = {
        "runs asks",
        .summary =
            "List a run's last 50 asks, with the start of each failed answer. As JSON, each is one line.",
        .examples = "  postern runs asks ID --json | jq -r .body\n",
    };
    return runs_command_on_run(usage, argc, argv, tell_asks, NULL);
}

/* ---- The whole story ---- */

static void print_outlook(const cJSON *run)
{
    const char *why = run_wait_sentence(text_at(run, "waitingFor"));
    bool is_in_doubt = cJSON_IsTrue(member_at(run, "outcomeUnknown")) &&
                       !method_only_fetches(slice_of(text_at(run, "method")));
    if (why || is_in_doubt)
        putchar('\n');
    const char *bound_to = text_at(run, "boundTo");
    if (bound_to[0] && strcmp(text_at(run, "waitingFor"), "connection") == 0)
        say("It is waiting. It is bound to \"%s\", and that or its own connection is missing from the "
            "configuration.",
            bound_to);
    else if (why)
        say("It is waiting. %s", why);
    if (is_in_doubt)
        say("The API may have acted on it%s.",
            strcmp(text_at(run, "state"), "failed") == 0 ? ". Check there before you replay it" : "");
}

static int show(struct invocation *command, const void *unused)
{
    SCOPED(json_release) cJSON *run = runs_command_fetch(command, NULL, NULL);
    if (!run)
        return EXIT_FAILURE;
    invocation_print(command, run);
    if (command->json)
        return EXIT_SUCCESS;
    putchar('\n');
    int status = tell_asks(command, unused);
    print_outlook(run);
    return status;
}

int runs_show(int argc, char **argv)
{
    const struct usage usage = {
        "runs show",
        .summary =
            "Tell a run's story: its fields, each of its asks, and why it is waiting. As JSON, only its "
            "fields.",
        .examples = "  postern runs show ID\n",
    };
    return runs_command_on_run(usage, argc, argv, show, NULL);
}

/* ---- The request ---- */

/* Byte for byte, unless that could command a terminal. */
static int print_body(struct invocation *command)
{
    buffer_append(&command->target, SLICE("/request/body"));
    SCOPED(buffer_release) struct buffer body = {0};
    if (!client_receive(&command->client, &(struct client_request){.target = buffer_slice(&command->target)},
                        &body))
        return EXIT_FAILURE;
    if (isatty(STDOUT_FILENO))
        for (struct slice rest = buffer_slice(&body); rest.length;)
            print_json_line(NULL, slice_cut(&rest, '\n'));
    else if (body.length)
        (void)fwrite(body.data, 1, body.length, stdout); /* main() reports a failed write */
    return EXIT_SUCCESS;
}

static int print_request(struct invocation *command, const void *wants_body)
{
    if (*(const bool *)wants_body)
        return print_body(command);
    SCOPED(json_release) cJSON *request = fetch_part(command, "/request", "method");
    if (!request)
        return EXIT_FAILURE;
    if (command->json) {
        print_json(request);
        return EXIT_SUCCESS;
    }
    say("%s %s", text_at(request, "method"), text_at(request, "target"));
    const cJSON *header = NULL;
    cJSON_ArrayForEach (header, member_at(request, "headers"))
        if (header->string && cJSON_IsString(header))
            say("%s: %s", header->string, header->valuestring);
    if (number_at(request, "bodyBytes"))
        printf("\n(%" PRId64 " bytes, which --body prints)\n", number_at(request, "bodyBytes"));
    return EXIT_SUCCESS;
}

int runs_request(int argc, char **argv)
{
    bool wants_body = false;
    const struct flag flags[] = {{"body", NULL, "Print its body instead", .set = &wants_body}};
    const struct usage usage = {
        "runs request",
        .summary = "Show a run's request as it was handed over, with credentials masked.",
        .examples = "  postern runs request ID\n"
                    "  postern runs request ID --body > order.json\n",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    return runs_command_on_run(usage, argc, argv, print_request, &wants_body);
}
