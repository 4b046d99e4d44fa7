/* Many requests are under way at once, so that Postern syncs them together. */
#include "proxy/cli/tenants/import.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "policy/settings/read/document.h"
#include "policy/settings/read/text.h"
#include "policy/settings/tenant.h"
#include "policy/value/memory.h"
#include "policy/value/statuses.h"
#include "proxy/cli/output.h"
#include "proxy/store/clock.h"

enum {
    AT_ONCE = 128,
    MOST_REFUSED = 100, /* by then it is the file that is wrong, and not some of its lines */
};

struct slot {
    int64_t line; /* 0 while it is free */
    struct slice id;
    struct arena arena;
    struct client_request request;
    struct client_response response;
    struct client_transfer transfer;
};

struct import {
    struct invocation *command;
    const char *method;
    CURLM *multi;
    struct slot slots[AT_ONCE];
    int under_way;
    bool stopped;
    bool is_unreadable; /* the input, so that trying again would not help */

    int64_t added;
    int64_t changed;
    int64_t refused;
    mono_ms reported_at;
};

static void refuse(struct import *import, int64_t line, struct slice why)
{
    complain("line %" PRId64 ": %.*s", line, SLICE_ARGS(why));
    import->stopped |= ++import->refused >= MOST_REFUSED;
}

/* ---- Responses ---- */

/* Any other refusal would be that of every line. */
static bool is_about_one_tenant(const char *code)
{
    enum fault_code fault = fault_named(slice_of(code));
    return fault == FAULT_BAD_REQUEST || fault == FAULT_TOO_LARGE || fault == FAULT_UNKNOWN_TENANT;
}

static void take_response(struct import *import, struct slot *slot)
{
    const struct client_response *response = &slot->response;
    SCOPED(json_release) cJSON *json = cJSON_ParseWithLength(response->body.data, response->body.length);
    if (status_is_success((int)response->status) && member_at(json, "state")) {
        *(response->status == 201 ? &import->added : &import->changed) += 1;
    } else if (is_about_one_tenant(text_at(json, "code"))) {
        refuse(import, slot->line,
               arena_format(&slot->arena, "%s: %s", slot->id.data, text_at(json, "detail")));
    } else if (!import->stopped) {
        client_explain_refusal(&import->command->client, slot->transfer.curl, response);
        import->stopped = true;
    }
}

static void end_transfer(struct import *import, CURL *curl, CURLcode code)
{
    struct slot *slot = import->slots;
    while (slot->transfer.curl != curl)
        slot++;
    curl_multi_remove_handle(import->multi, curl);
    /* Why Postern cannot be reached is said once. */
    if (client_end(&import->command->client, &slot->transfer,
                   code && import->stopped ? CURLE_WRITE_ERROR : code))
        take_response(import, slot);
    else
        import->stopped = true;
    buffer_release(&slot->response.body);
    arena_release_secret(&slot->arena);
    slot->line = 0;
    import->under_way--;
}

static void report_progress(struct import *import)
{
    if (since_boot() < import->reported_at + SECOND_MS)
        return;
    import->reported_at = since_boot();
    (void)fprintf(stderr, "%" PRId64 " tenants so far\n", import->added + import->changed);
}

static void wait_until_at_most(struct import *import, int under_way)
{
    while (import->under_way > under_way) {
        int count = 0;
        curl_multi_perform(import->multi, &count);
        for (const CURLMsg *message; (message = curl_multi_info_read(import->multi, &count));)
            end_transfer(import, message->easy_handle, message->data.result);
        report_progress(import);
        if (import->under_way > under_way)
            curl_multi_poll(import->multi, NULL, 0, SECOND_MS, NULL);
    }
}

/* ---- Requests ---- */

/* Of two lines for one tenant, the later must win. */
static struct slot *await_slot(struct import *import, struct slice id)
{
    for (size_t i = 0; i < AT_ONCE; i++)
        if (import->slots[i].line && slice_equals(import->slots[i].id, id))
            wait_until_at_most(import, 0);
    wait_until_at_most(import, AT_ONCE - 1);
    struct slot *slot = import->slots;
    while (slot->line)
        slot++;
    return slot;
}

static void send_values(struct import *import, int64_t line, struct slice id, const cJSON *values)
{
    struct slot *slot = await_slot(import, id);
    if (import->stopped)
        return;
    SCOPED(buffer_release_secret) struct buffer body = {0};
    json_append_line(&body, values);
    slot->line = line;
    slot->id = arena_copy(&slot->arena, id);
    slot->request = (struct client_request){
        .method = import->method,
        .target = ARENA_JOIN(&slot->arena, buffer_slice(&import->command->target), SLICE("/"), id),
        .body = arena_copy(&slot->arena, buffer_slice(&body)),
        .is_repeatable = true,
    };
    CURL *curl = slot->transfer.curl ? slot->transfer.curl : memory_checked(curl_easy_init());
    slot->transfer = (struct client_transfer){curl, &slot->request, &slot->response};
    client_begin(&import->command->client, &slot->transfer);
    curl_multi_add_handle(import->multi, curl);
    import->under_way++;
}

/* The parser's first error, which begins with where it is in a document of one line. */
static struct slice first_error(const struct buffer *errors)
{
    struct slice lines = buffer_slice(errors);
    struct slice first = slice_cut(&lines, '\n');
    slice_cut(&first, ' ');
    return slice_starts_with(first, SLICE("line 1, ")) ? slice_skip(first, strlen("line 1, ")) : first;
}

static void take_line(struct import *import, int64_t line, struct slice text)
{
    const char *problem = text_of_file(&text);
    if (!problem && line == 1 && slice_starts_with(text, SLICE("[")))
        problem = "is a JSON list, and not one object on each line; `jq -c '.[]'` converts it";
    if (problem) {
        complain("the input %s", problem);
        import->stopped = import->is_unreadable = true;
    }
    if (problem || text_without_space(text).length == 0)
        return;
    SCOPED(buffer_release) struct buffer errors = {0};
    SCOPED(document_release) cJSON *values = document_parse("", text_without_line_ends(text), &errors);
    SCOPED(document_release)
    cJSON *id = cJSON_IsObject(values) ? cJSON_DetachItemFromObjectCaseSensitive(values, "id") : NULL;
    if (!values)
        refuse(import, line, first_error(&errors));
    else if (!id)
        refuse(import, line,
               SLICE("each line must be one JSON object, with an \"id\" and the tenant's values"));
    else if (!tenant_id_is_valid(slice_of(id->valuestring))) /* a number has its text there too */
        refuse(import, line, SLICE("\"id\" must be " TENANT_ID_RULE));
    else
        send_values(import, line, slice_of(id->valuestring), values);
}

static void take_lines(struct import *import, FILE *input)
{
    char *text = NULL;
    size_t room = 0;
    ssize_t length = 0;
    for (int64_t line = 1; !import->stopped && (length = getline(&text, &room, input)) >= 0; line++)
        take_line(import, line, (struct slice){text, (size_t)length});
    if (ferror(input)) {
        complain("cannot read the tenants: %s", strerror(errno));
        import->stopped = true;
    }
    buffer_release_secret(&(struct buffer){.data = text, .capacity = room});
}

int tenants_import(struct invocation *command, const char *method, FILE *input)
{
    struct import *import = NEW(struct import);
    import->command = command;
    import->method = method;
    import->multi = memory_checked(curl_multi_init());
    import->reported_at = since_boot();
    curl_multi_setopt(import->multi, CURLMOPT_MAXCONNECTS, (long)AT_ONCE);
    take_lines(import, input);
    wait_until_at_most(import, 0);
    int64_t put = import->added + import->changed;
    if (import->stopped && !import->is_unreadable)
        complain("stopped early; it is safe to put the same file again");
    else if (!import->stopped && !put && !import->refused)
        complain("the input holds no tenant");
    say(command->json ? "{\"added\":%" PRId64 ",\"changed\":%" PRId64 ",\"refused\":%" PRId64 "}"
                      : "Added %" PRId64 ", changed %" PRId64 ", refused %" PRId64 ".",
        import->added, import->changed, import->refused);
    int status = import->stopped || import->refused || !put ? EXIT_FAILURE : EXIT_SUCCESS;
    for (size_t i = 0; i < AT_ONCE; i++)
        curl_easy_cleanup(import->slots[i].transfer.curl);
    curl_multi_cleanup(import->multi);
    free(import);
    return status;
}
