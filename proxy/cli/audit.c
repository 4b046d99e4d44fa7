#include "proxy/cli/audit.h"

#include <stdlib.h>

#include "policy/settings/tenant.h"
#include "proxy/cli/invocation.h"
#include "proxy/cli/output.h"
#include "proxy/cli/table.h"
#include "proxy/io/loop.h"

/* "503 503 read_timeout" */
static const char *spell_asks(struct arena *arena, const cJSON *record)
{
    SCOPED(buffer_release) struct buffer text = {0};
    const cJSON *ask = NULL;
    cJSON_ArrayForEach (ask, member_at(record, "asks"))
        buffer_format(&text, "%s%s", text.length ? " " : "",
                      spell_member(arena, ask, member_at(ask, "fault") ? "fault" : "status"));
    return text.length ? arena_copy(arena, buffer_slice(&text)).data : "-";
}

static const char *spell_outcome(struct arena *arena, const cJSON *record)
{
    const char *outcome = spell_member(arena, record, "outcome");
    if (number_at(record, "count") <= 1)
        return outcome;
    return arena_format(arena, "%s (%s calls)", outcome, spell_member(arena, record, "count")).data;
}

static bool add_record(void *owner, struct slice line)
{
    struct table *table = owner;
    struct arena *arena = &table->arena;
    SCOPED(json_release) cJSON *record = cJSON_ParseWithLength(line.data, line.length);
    if (!member_at(record, "outcome")) {
        complain("the response holds a line that is not an audit record");
        return false;
    }
    TABLE_ADD(
        table, {spell_time(arena, record, "at")},
        {tenant_name(slice_of(text_at(record, "connection")), slice_of(text_at(record, "tenant")), arena)
             .data},
        {arena_format(arena, "%s %s", text_at(record, "method"), text_at(record, "path")).data},
        {spell_outcome(arena, record)}, {text_at(record, "id")}, {spell_asks(arena, record)});
    return true;
}

static bool print_table(struct client *client, struct slice target)
{
    SCOPED(table_release) struct table table = {0};
    TABLE_ADD(&table, {"AT"}, {"CONNECTION"}, {"CALL"}, {"OUTCOME"}, {"ID"}, {"ASKS"});
    if (!client_send(client, &(struct client_request){.target = target, .line = add_record, .owner = &table}))
        return false;
    if (table_has_rows(&table))
        table_print(&table);
    else
        say("No records.");
    return true;
}

/* A span counts back from now. Anything else is for Postern to judge as a time. */
static void add_since(struct buffer *target, const char *since)
{
    SCOPED(json_release) cJSON *holder = cJSON_CreateObject();
    span_ms span = 0;
    if (since && read_span(since, &span)) {
        json_add_time(holder, "since", wall_now() - span);
        since = text_at(holder, "since");
    }
    query_add(target, "since", since);
}

int audit_command(int argc, char **argv)
{
    const char *connection = NULL;
    const char *tenant = NULL;
    const char *since = NULL;
    const char *limit = "50";
    const struct flag flags[] = {
        {"connection", "NAME", "Only this connection's", .value = &connection},
        {"tenant", "ID", "Only this tenant's", .value = &tenant},
        {"since", "WHEN", "Only those of the last 90s, 15m, 2h or 7d, or since a time in RFC 3339",
         .value = &since},
        {"limit", "COUNT", "At most this many (default: 50)", .value = &limit},
    };
    const struct usage usage = {
        "audit",
        .summary = "List the calls that were not delivered, newest first. Needs a store.",
        .examples = "  postern audit --connection crm --since 1h\n"
                    "  postern audit --json | jq -r .idempotencyKey\n",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    SCOPED(invocation_end) struct invocation command = {0};
    if (!invocation_begin(&command, TARGET_LISTEN, usage, argc, argv))
        return command.exit_status;
    if (!is_count(limit, 1))
        return usage_error("audit", "--limit must be a whole number, at least 1");

    buffer_append(&command.target, SLICE("/_audit"));
    query_add(&command.target, "connection", connection);
    query_add(&command.target, "tenant", tenant);
    add_since(&command.target, since);
    query_add(&command.target, "limit", limit);
    struct client_request as_json = {.target = buffer_slice(&command.target), .line = print_json_line};
    bool good =
        command.json ? client_send(&command.client, &as_json) : print_table(&command.client, as_json.target);
    return good ? EXIT_SUCCESS : EXIT_FAILURE;
}
