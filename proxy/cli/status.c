#include "proxy/cli/status.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "proxy/cli/invocation.h"
#include "proxy/cli/output.h"
#include "proxy/cli/table.h"

static const char *spell_circuit(struct arena *arena, const cJSON *circuit)
{
    span_ms wait = number_at(circuit, "probeInMs");
    if (wait && strcmp(text_at(circuit, "state"), "open") == 0)
        return arena_format(arena, "open for %s", spell_span(arena, wait)).data;
    return circuit ? text_at(circuit, "state") : "off";
}

static const char *spell_failure(struct arena *arena, const cJSON *failure)
{
    if (!failure)
        return "-";
    const char *detail = text_at(failure, "detail");
    return arena_format(arena, "%s, %s ago%s%s", spell_member(arena, failure, "outcome"),
                        spell_span(arena, number_at(failure, "agoMs")), detail[0] ? ": " : "", detail)
        .data;
}

static void add_connection(struct table *table, const cJSON *connection)
{
    struct arena *arena = &table->arena;
    const char *health = text_at(connection, "health");
    const cJSON *recent = member_at(connection, "recent");
    int64_t calls = number_at(recent, "calls");
    TABLE_ADD(table, {text_at(connection, "name")}, {health, style_of_state(health)},
              {spell_circuit(arena, member_at(connection, "circuit"))},
              {spell_member(arena, recent, "calls")}, {spell_member(arena, recent, "failures")},
              {calls ? spell_span(arena, number_at(recent, "totalMs") / calls) : "-"},
              {spell_failure(arena, member_at(connection, "lastFailure"))});
}

static void print_connections(const cJSON *connections)
{
    SCOPED(table_release) struct table table = {0};
    TABLE_ADD(&table, {"CONNECTION"}, {"HEALTH"}, {"CIRCUIT"}, {"CALLS/2MIN"}, {"FAILED"}, {"MEAN"},
              {"LAST FAILURE"});
    const cJSON *connection = NULL;
    cJSON_ArrayForEach (connection, connections)
        add_connection(&table, connection);
    table_print(&table);
}

static void print_window(struct arena *arena, const cJSON *environment)
{
    const cJSON *window = member_at(environment, "window");
    if (!window)
        return;
    span_ms full_for = number_at(window, "fullForMs");
    say("Window %s: %" PRId64 " of %" PRId64 " calls in %s%s%s", text_at(environment, "name"),
        number_at(window, "used"), number_at(window, "limit"), spell_span(arena, number_at(window, "ms")),
        full_for ? ", full for another " : "", full_for ? spell_span(arena, full_for) : "");
}

static void print_runs(struct arena *arena, const cJSON *runs)
{
    if (!runs)
        return;
    SCOPED(buffer_release) struct buffer line = {0};
    const cJSON *states = member_at(runs, "states");
    const cJSON *state = NULL;
    cJSON_ArrayForEach (state, states)
        buffer_format(&line, "%s%" PRId64 " %s", line.length ? ", " : "", number_at(states, state->string),
                      state->string);
    if (number_at(runs, "oldestAgeMs"))
        buffer_format(&line, "; the oldest unfinished is %s old",
                      spell_span(arena, number_at(runs, "oldestAgeMs")));
    say("Runs: %.*s", SLICE_ARGS(line));
    if (member_at(runs, "storeDetail"))
        say("The store is unavailable, so new runs are refused: %s.", text_at(runs, "storeDetail"));
    else if (strcmp(text_at(runs, "store"), "ok") != 0)
        say("The store is %s, so new runs are refused.", text_at(runs, "store"));
}

static void print_status(struct client *client, const cJSON *status)
{
    say("Postern %s at %s is %s, up %s", text_at(status, "version"), client->target.address.data,
        cJSON_IsTrue(member_at(status, "ready")) ? "ready" : "not ready",
        spell_span(&client->arena, number_at(status, "uptimeMs")));
    if (cJSON_IsTrue(member_at(status, "configStale")))
        say("The last reload failed, so an older configuration is in force. The log says why.");
    putchar('\n');
    print_connections(member_at(status, "connections"));
    putchar('\n');
    const cJSON *environment = NULL;
    cJSON_ArrayForEach (environment, member_at(status, "environments"))
        print_window(&client->arena, environment);
    print_runs(&client->arena, member_at(status, "runs"));
}

int status_command(int argc, char **argv)
{
    const struct usage usage = {
        "status",
        .summary = "Show each connection's health and last failure, the windows and the runs.",
        .examples = "  postern status\n"
                    "  postern status --json | jq '.connections[] | select(.health == \"down\")'\n",
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!invocation_begin(&command, TARGET_ADMIN, usage, argc, argv))
        return command.exit_status;

    SCOPED(json_release)
    cJSON *status =
        client_fetch(&command.client, &(struct client_request){.target = SLICE("/status")}, "connections");
    if (!status)
        return EXIT_FAILURE;
    if (command.json)
        print_json(status);
    else
        print_status(&command.client, status);
    return EXIT_SUCCESS;
}
