#include "proxy/cli/client.h"

#include "policy/value/memory.h"
#include "policy/value/statuses.h"
#include "proxy/cli/output.h"

enum {
    USUAL_PATIENCE_MS = 30000,
    CONNECT_PATIENCE_MS = 5000,
};

bool client_open(struct client *client, enum target_role role, struct target_flags flags)
{
    if (!target_find(&client->target, role, flags, &client->arena))
        return false;
    client->curl = memory_checked(curl_easy_init());
    return true;
}

void client_close(struct client *client)
{
    if (client->curl) {
        curl_easy_cleanup(client->curl);
        curl_global_cleanup();
    }
    arena_release_secret(&client->arena);
}

/* Hands over the whole lines in the body, and keeps the rest. */
static bool hand_over_lines(const struct client_request *request, struct buffer *body)
{
    struct slice rest = buffer_slice(body);
    while (slice_find(rest, '\n') < rest.length)
        if (!request->line(request->owner, slice_cut(&rest, '\n')))
            return false;
    buffer_drop(body, body->length - rest.length);
    return true;
}

static size_t on_bytes(char *bytes, size_t size, size_t count, void *owner)
{
    struct client_transfer *transfer = owner;
    struct client_response *response = transfer->response;
    size_t length = size * count;
    buffer_append(&response->body, (struct slice){bytes, length});
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &response->status);
    bool ends_line =
        transfer->request->line && status_is_success((int)response->status) && memchr(bytes, '\n', length);
    return !ends_line || hand_over_lines(transfer->request, &response->body) ? length : 0;
}

static struct curl_slist *request_headers(struct client *client, const struct client_request *request)
{
    struct curl_slist *headers = NULL;
    struct slice token = client->target.token.revealed;
    SCOPED(arena_release_secret) struct arena scratch = {0};
    if (token.length)
        headers = curl_slist_append(headers, ARENA_JOIN(&scratch, SLICE("Postern-Token: "), token).data);
    if (request->body.data)
        headers = curl_slist_append(headers, "Content-Type: application/json");
    return request->header ? curl_slist_append(headers, request->header) : headers;
}

static void prepare(const struct client *client, CURL *curl, const struct client_request *request)
{
    SCOPED(arena_release) struct arena scratch = {0};
    span_ms patience_ms = request->patience_ms ? request->patience_ms : USUAL_PATIENCE_MS;
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, ARENA_JOIN(&scratch, client->target.origin, request->target).data);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, client->target.unix_path.data);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* proxy variables may well name Postern itself */
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, (long)LESSER(patience_ms, CONNECT_PATIENCE_MS));
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, (long)(patience_ms / SECOND_MS));
    /* libcurl would send a request again if a reused connection died under it. */
    curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, (long)(request->method && !request->is_repeatable));
    if (request->body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, (long)request->body.length);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body.data);
    }
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_bytes);
}

static void explain_silence(const struct client *client, CURL *curl, CURLcode code, long status)
{
    long number = 0;
    curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &number);
    const char *cause =
        code == CURLE_COULDNT_CONNECT && number ? strerror((int)number) : curl_easy_strerror(code);
    if (status)
        complain("the response from %s was cut: %s", client->target.address.data, cause);
    else
        complain("cannot reach Postern at %s: %s. If it runs elsewhere, give --%s ADDRESS or --config FILE.",
                 client->target.address.data, cause,
                 client->target.role == TARGET_ADMIN ? "admin" : "listen");
}

void client_begin(struct client *client, struct client_transfer *transfer)
{
    transfer->headers = request_headers(client, transfer->request);
    prepare(client, transfer->curl, transfer->request);
    curl_easy_setopt(transfer->curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEDATA, transfer);
}

bool client_end(struct client *client, struct client_transfer *transfer, CURLcode code)
{
    curl_slist_free_all(transfer->headers);
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &transfer->response->status);
    if (code != CURLE_OK && code != CURLE_WRITE_ERROR) /* whoever stopped it says why */
        explain_silence(client, transfer->curl, code, transfer->response->status);
    return code == CURLE_OK;
}

bool client_exchange(struct client *client, const struct client_request *request,
                     struct client_response *response)
{
    struct client_transfer transfer = {client->curl, request, response};
    client_begin(client, &transfer);
    return client_end(client, &transfer, curl_easy_perform(client->curl));
}

static struct slice header_of(CURL *curl, const char *name)
{
    struct curl_header *header = NULL;
    bool found = curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK;
    return slice_of(found ? header->value : NULL);
}

void client_explain_stranger(const struct client *client, long status)
{
    complain("%s answered %ld, and not as Postern's %s would", client->target.address.data, status,
             client->target.role == TARGET_ADMIN ? "admin listener" : "listener for calls");
}

void client_explain_refusal(const struct client *client, CURL *curl, const struct client_response *response)
{
    struct slice code = header_of(curl, "Postern-Fault");
    if (!code.length || client->target.role == TARGET_ADMIN) {
        client_explain_stranger(client, response->status);
        return;
    }
    SCOPED(json_release) cJSON *fault = cJSON_ParseWithLength(response->body.data, response->body.length);
    complain("%s: %s", code.data, text_at(fault, "detail"));
    if (slice_equals(code, SLICE("forbidden")))
        complain("give its clientToken in POSTERN_TOKEN, or its configuration with --config FILE");
}

static bool succeed(struct client *client, const struct client_request *request,
                    struct client_response *response)
{
    if (!client_exchange(client, request, response))
        return false;
    if (!status_is_success((int)response->status))
        client_explain_refusal(client, client->curl, response);
    return status_is_success((int)response->status);
}

bool client_send(struct client *client, const struct client_request *request)
{
    struct client_response response = {0};
    bool good = succeed(client, request, &response);
    if (good && request->line && response.body.length)
        good = request->line(request->owner, buffer_slice(&response.body));
    buffer_release(&response.body);
    return good;
}

bool client_receive(struct client *client, const struct client_request *request, struct buffer *body)
{
    struct client_response response = {0};
    bool good = succeed(client, request, &response);
    *body = response.body;
    return good;
}

cJSON *client_fetch(struct client *client, const struct client_request *request, const char *member)
{
    struct client_response response = {0};
    bool answered = succeed(client, request, &response);
    cJSON *json = answered ? cJSON_ParseWithLength(response.body.data, response.body.length) : NULL;
    buffer_release(&response.body);
    if (answered && !member_at(json, member)) {
        client_explain_stranger(client, response.status);
        json_release(&json);
    }
    return json;
}

struct slice client_header(const struct client *client, const char *name)
{
    return header_of(client->curl, name);
}

void query_add(struct buffer *target, const char *name, const char *value)
{
    if (!value)
        return;
    buffer_format(target, "%c%s=", strchr(target->data, '?') ? '&' : '?', name);
    buffer_append_escaped(target, slice_of(value));
}
