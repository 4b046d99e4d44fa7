#include "proxy/cli/status.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "policy/status/command.h"
#include "proxy/cli/invocation.h"
#include "proxy/cli/output.h"
#include "proxy/cli/table.h"
#include "proxy/io/terminal.h"

enum {
    PATIENCE_MS = 5000, /* the answer never waits for the store, so silence means a frozen Postern */
    MOST_LOOKS = 20,
    LOOK_GAP_MS = 50,
};

/* A span, or "-" if it is null. */
static const char *spell_span_at(struct arena *arena, const cJSON *object, const char *name)
{
    return member_at(object, name) ? spell_span(arena, number_at(object, name)) : "-";
}

static const char *spell_next_try(struct arena *arena, const cJSON *object)
{
    if (!member_at(object, "nextTryInMs"))
        return "-";
    span_ms wait = number_at(object, "nextTryInMs");
    return wait ? arena_format(arena, "in %s", spell_span(arena, wait)).data : "due";
}

/* ---- Problems ---- */

static void say_with_severity(const cJSON *object, const char *text)
{
    const char *severity = text_at(object, "severity");
    SCOPED(buffer_release) struct buffer line = {0};
    terminal_append_styled(&line, terminal_has_colour(STDOUT_FILENO) ? style_of_state(severity) : NULL,
                           slice_of(severity));
    buffer_append(&line, SLICE(": "));
    terminal_append(&line, slice_of(text));
    puts(line.data);
}

static void say_part(const char *label, const char *text)
{
    if (text && text[0])
        say("  %-9s %s", label, text);
}

static void print_problem(struct arena *arena, const cJSON *problem, const char *config)
{
    putchar('\n');
    say_with_severity(problem, text_at(problem, "title"));
    if (member_at(problem, "since"))
        say("  %-9s %s, %s ago", "since", spell_time(arena, problem, "since"),
            spell_span_at(arena, problem, "forMs"));
    say_part("why", text_at(problem, "cause"));
    const cJSON *line = NULL;
    cJSON_ArrayForEach (line, member_at(problem, "details"))
        say_part("", cJSON_GetStringValue(line));
    if (member_at(problem, "nextTryInMs"))
        say_part("next try", spell_next_try(arena, problem));
    say_part("to do", text_at(problem, "advice"));
    say_part("run", command_with_config(slice_of(text_at(problem, "command")), config, arena).data);
}

static void print_problems(struct arena *arena, const cJSON *status, const char *config)
{
    const cJSON *headline = member_at(status, "headline");
    say_with_severity(headline, text_at(headline, "text"));
    int64_t left = number_at(status, "problemCount");
    const cJSON *problem = NULL;
    cJSON_ArrayForEach (problem, member_at(status, "problems")) {
        print_problem(arena, problem, config);
        left--;
    }
    if (left > 0)
        printf("\nLesser problems that are not shown: %" PRId64 "\n", left);
}

/* ---- Tables ---- */

static void print_if_any(const struct table *table)
{
    if (!table_has_rows(table))
        return;
    putchar('\n');
    table_print(table);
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
    TABLE_ADD(table, {text_at(connection, "name")}, {health, style_of_state(health)},
              {spell_span_at(arena, connection, "forMs")}, {spell_member(arena, recent, "calls")},
              {spell_member(arena, recent, "failures")}, {spell_member(arena, recent, "refused")},
              {spell_span_at(arena, recent, "p50Ms")}, {spell_span_at(arena, recent, "p99Ms")},
              {spell_failure(arena, member_at(connection, "lastFailure"))});
}

static void print_connections(const cJSON *connections)
{
    SCOPED(table_release) struct table table = {0};
    TABLE_ADD(&table, {"CONNECTION"}, {"HEALTH"}, {"FOR"}, {"CALLS/2MIN"}, {"FAILED"}, {"REFUSED"}, {"P50"},
              {"P99"}, {"LAST FAILURE"});
    const cJSON *connection = NULL;
    cJSON_ArrayForEach (connection, connections)
        add_connection(&table, connection);
    print_if_any(&table);
}

static void add_tenant(struct table *table, const cJSON *connection, const cJSON *tenant)
{
    struct arena *arena = &table->arena;
    const char *health = text_at(tenant, "health");
    TABLE_ADD(table, {arena_format(arena, "%s@%s", text_at(connection, "name"), text_at(tenant, "id")).data},
              {health, style_of_state(health)}, {spell_span_at(arena, tenant, "forMs")},
              {text_at(tenant, "cause")});
}

static void print_tenants(const cJSON *connections)
{
    SCOPED(table_release) struct table table = {0};
    TABLE_ADD(&table, {"TENANT"}, {"HEALTH"}, {"FOR"}, {"CAUSE"});
    const cJSON *connection = NULL;
    const cJSON *tenant = NULL;
    cJSON_ArrayForEach (connection, connections)
        cJSON_ArrayForEach (tenant, member_at(member_at(connection, "tenants"), "worst"))
            add_tenant(&table, connection, tenant);
    print_if_any(&table);
}

static const char *spell_trend(struct arena *arena, const cJSON *backlog)
{
    if (!member_at(backlog, "emptyInMs"))
        return spell_member(arena, backlog, "trend");
    return arena_format(arena, "%s, empty in %s", text_at(backlog, "trend"),
                        spell_span_at(arena, backlog, "emptyInMs"))
        .data;
}

static void print_backlogs(const cJSON *backlogs)
{
    SCOPED(table_release) struct table table = {0};
    struct arena *arena = &table.arena;
    TABLE_ADD(&table, {"BACKLOG"}, {"WAITING"}, {"FOR"}, {"NEXT TRY"}, {"OLDEST"}, {"RUNNING"}, {"DELAYED"},
              {"TREND"});
    const cJSON *backlog = NULL;
    cJSON_ArrayForEach (backlog, backlogs)
        TABLE_ADD(&table, {text_at(backlog, "connection")}, {spell_member(arena, backlog, "waiting")},
                  {spell_member(arena, backlog, "waitingFor")}, {spell_next_try(arena, backlog)},
                  {spell_span_at(arena, backlog, "oldestAgeMs")}, {spell_member(arena, backlog, "running")},
                  {spell_member(arena, backlog, "delayed")}, {spell_trend(arena, backlog)});
    print_if_any(&table);
}

/* ---- The whole ---- */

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
    if (cJSON_IsTrue(member_at(runs, "stale")))
        say("The store cannot be read, so all figures of runs are stale.");
}

static void print_status(struct client *client, const cJSON *status, const char *config)
{
    say("Postern %s at %s is %s, up %s", text_at(status, "version"), client->target.address.data,
        cJSON_IsTrue(member_at(status, "ready")) ? "ready" : "not ready",
        spell_span(&client->arena, number_at(status, "uptimeMs")));
    print_problems(&client->arena, status, config);
    print_connections(member_at(status, "connections"));
    print_tenants(member_at(status, "connections"));
    print_backlogs(member_at(member_at(status, "runs"), "backlogs"));
    putchar('\n');
    const cJSON *environment = NULL;
    cJSON_ArrayForEach (environment, member_at(status, "environments"))
        print_window(&client->arena, environment);
    print_runs(&client->arena, member_at(status, "runs"));
}

static bool has_old_count(const cJSON *status, span_ms waited_ms)
{
    const cJSON *runs = member_at(status, "runs");
    return cJSON_IsFalse(member_at(runs, "stale")) &&
           (!member_at(runs, "countedAgoMs") || number_at(runs, "countedAgoMs") > waited_ms);
}

/* The first look has the runs counted afresh, which in a store of the usual size takes a moment. */
static cJSON *fetch_fresh(struct client *client)
{
    for (int looks = 1;; looks++) {
        struct client_request request = {.target = SLICE("/status"), .patience_ms = PATIENCE_MS};
        cJSON *status = client_fetch(client, &request, "connections");
        if (!status || looks == MOST_LOOKS || !has_old_count(status, (span_ms)looks * LOOK_GAP_MS))
            return status;
        cJSON_Delete(status);
        poll(NULL, 0, LOOK_GAP_MS);
    }
}

int status_command(int argc, char **argv)
{
    const struct usage usage = {
        "status",
        .summary = "Show what is wrong, since when, why, what is waiting, and what to do.",
        .examples = "  postern status\n"
                    "  postern status --json | jq '.connections[] | select(.health == \"down\")'\n",
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!invocation_begin(&command, TARGET_ADMIN, usage, argc, argv))
        return command.exit_status;

    SCOPED(json_release) cJSON *status = fetch_fresh(&command.client);
    if (!status)
        return EXIT_FAILURE;
    if (command.json)
        print_json(status);
    else
        print_status(&command.client, status, command.where.config);
    return EXIT_SUCCESS;
}
