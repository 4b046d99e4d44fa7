/* `postern runs wait`. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <uv.h>

#include "proxy/cli/output.h"
#include "proxy/cli/runs/shared.h"
#include "proxy/io/terminal.h"

/* A Postern that is stopping answers without waiting, and must not be asked in a tight loop. */
enum {
    PAUSE_MS = 50
};

static mono_ms clock_now(void)
{
    return (mono_ms)(uv_hrtime() / 1000000);
}

/* Rewrites one line of the terminal, and leaves the cursor at its start for whatever is said next. */
static void show_progress(const cJSON *run, span_ms waited)
{
    SCOPED(arena_release) struct arena arena = {0};
    SCOPED(buffer_release) struct buffer line = {0};
    const char *state = text_at(run, "state");
    terminal_append(&line, slice_of(state));
    if (strcmp(state, "parked") == 0 && member_at(run, "wakeAt"))
        terminal_append(&line, arena_format(&arena, " until %s", spell_time(&arena, run, "wakeAt")));
    if (member_at(run, "waitingFor"))
        terminal_append(&line, arena_format(&arena, ", waiting for %s", text_at(run, "waitingFor")));
    if (number_at(run, "pages"))
        buffer_format(&line, ": page %" PRId64 ", %" PRId64 " items", number_at(run, "pages"),
                      number_at(run, "items"));
    fprintf(stderr, "\033[K%.*s (%s)\r", SLICE_ARGS(line), spell_span(&arena, waited));
}

/* The run when it has ended or `patience` has; NULL if it cannot be had. */
static cJSON *follow(struct invocation *command, span_ms patience)
{
    bool watched = isatty(STDERR_FILENO);
    mono_ms began = clock_now();
    cJSON *run = runs_command_fetch(command, NULL, NULL);
    while (run && !run_has_ended(run) && clock_now() - began < patience) {
        if (watched)
            show_progress(run, clock_now() - began);
        uv_sleep(PAUSE_MS);
        cJSON_Delete(run);
        run = runs_command_fetch(command, NULL, "Prefer: wait=1");
    }
    if (watched)
        fputs("\033[K", stderr);
    return run;
}

static int wait_for_end(struct invocation *command, const void *options)
{
    const char *timeout = *(const char *const *)options;
    span_ms patience = INT64_MAX;
    if (timeout && !read_span(timeout, &patience))
        return usage_error("runs wait", "--timeout must be a span such as 90s, 15m or 2h");

    SCOPED(json_release) cJSON *run = follow(command, patience);
    if (!run)
        return EXIT_FAILURE;
    invocation_print(command, run);
    if (!run_has_ended(run))
        complain("the run is still %s after %s", text_at(run, "state"),
                 spell_span(&command->client.arena, patience));
    return strcmp(text_at(run, "state"), "done") == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int runs_wait(int argc, char **argv)
{
    const char *timeout = NULL;
    const struct flag flags[] = {
        {"timeout", "SPAN", "Give up after 90s, 15m or 2h (default: never)", .value = &timeout}};
    const struct usage usage = {
        "runs wait",
        .summary = "Wait for a run to end, showing its progress on a terminal. The exit status is 0 only if "
                   "it is done.",
        .examples = "  postern runs wait ID --timeout 10m\n",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    return runs_command_on_run(usage, argc, argv, wait_for_end, (const void *)&timeout);
}
