#include "proxy/auth/token_request.h"

#include <inttypes.h>
#include <stdlib.h>

#include "policy/value/instant.h"
#include "policy/value/memory.h"
#include "proxy/ask/ask.h"
#include "proxy/auth/reread.h"
#include "proxy/auth/token_source.h"
#include "proxy/observe/tracing.h"

#define ISSUER_HEAD_BYTES (64 * KIB)

struct token_request {
    struct issuer issuer;
    struct token_timeouts timeouts;
    struct arena arena;
    struct token_inputs inputs;
    struct secrets known;
    struct body *body;
    bool is_reading;   /* the identity token's file, which cannot be cancelled */
    struct ask *ask;   /* NULL once it has settled */
    struct span *span; /* of that ask, if it is traced */
    struct token_result result;

    const struct token_request_events *events; /* NULL if it was freed while reading */
    void *owner;
};

static void end_span(const struct token_request *request)
{
    const struct ask *ask = request->ask;
    trace_ask_end(request->span, &(struct traced_ask){
                                     .connection = request->issuer.connection,
                                     .method = ask->request.method,
                                     .url = &request->issuer.auth->token_url,
                                     .is_for_token = true,
                                     .status = ask->answer.status,
                                     .outcome = &ask->outcome,
                                     .detail = request->result.reply.problem,
                                 });
}

static void drop_ask(struct token_request *request)
{
    if (!request->ask)
        return;
    if (request->span)
        end_span(request);
    buffer_release_secret(&request->ask->body);
    ask_free(request->ask);
    request->ask = NULL;
}

static void on_sending(void *owner)
{
    struct token_request *request = owner;
    request->result.arrival.requested = loop_now();
    request->events->sending(request->owner);
}

static void note_arrival(struct token_arrival *arrival, const struct headers *headers)
{
    arrival->now = loop_now();
    arrival->wall_now = wall_now();
    if (!instant_from_http_date(headers_get(headers, SLICE("Date")), &arrival->date))
        arrival->date = 0;
}

static struct slice describe_fault(struct token_request *request)
{
    const struct ask *ask = request->ask;
    /* The ask's own words would blame timeoutMs. */
    struct slice cause = ask->outcome.fault == FAULT_READ_TIMEOUT
                             ? arena_format(&request->arena, "The issuer was silent for %" PRId64 " ms.",
                                            request->timeouts.silence_ms)
                             : ask->detail;
    return arena_format(&request->arena, "The token request met %s: %.*s",
                        fault_kind(ask->outcome.fault)->code, SLICE_ARGS(cause));
}

static void on_settled(void *owner)
{
    struct token_request *request = owner;
    struct token_result *result = &request->result;
    result->met = request->ask->outcome;
    note_arrival(&result->arrival, &request->ask->answer.headers);
    if (result->met.fault)
        result->reply.problem = describe_fault(request);
    else
        result->reply = token_source_of(request->issuer.auth)
                            ->read(request->issuer.auth, result->met.status,
                                   buffer_slice(&request->ask->body), request->known, &request->arena);
    if (result->reply.is_throttled)
        result->met.status = 429;
    drop_ask(request);
    request->events->done(request->owner, result);
}

static void add_unless_given(struct headers *headers, struct arena *arena, struct slice name,
                             struct slice value)
{
    if (!headers_find(headers, name))
        headers_add(headers, arena, name, value);
}

static void send_request(struct token_request *request, struct secret identity_token)
{
    static const struct ask_events ask_events = {.sending = on_sending, .settled = on_settled};
    const struct auth_settings *auth = request->issuer.auth;
    struct arena *arena = &request->arena;
    request->inputs.identity_token.revealed = arena_copy(arena, identity_token.revealed);
    struct token_message message = token_source_of(auth)->compose(auth, &request->inputs, arena);
    HEADERS_FOREACH (header, &auth->token_headers) {
        headers_remove(&message.headers, header->name);
        headers_append(&message.headers, arena, *header);
    }
    add_unless_given(&message.headers, arena, SLICE("Accept-Encoding"), SLICE("identity"));
    add_unless_given(&message.headers, arena, SLICE("User-Agent"), SLICE("postern/" POSTERN_VERSION));
    request->span = trace_ask(&request->issuer.cause, &message.headers, arena);
    request->known = message.known;
    struct buffer bytes = {0};
    buffer_append(&bytes, message.body.revealed);
    request->body = body_from_buffer(&own_account, &bytes);

    request->ask = ask_new(&own_account, &ask_events, request);
    request->ask->request = (struct upstream_request){
        .origin = request->issuer.origin,
        .method = message.method,
        .target = url_target(&auth->token_url, arena),
        .headers = message.headers,
        .body = request->body,
        .declares_length = message.body.revealed.length || !slice_equals(message.method, SLICE("GET")),
        .connect_timeout_ms = request->timeouts.connect_ms,
        .head_bytes = ISSUER_HEAD_BYTES,
    };
    ask_send(request->ask, request->timeouts.silence_ms, TOKEN_REPLY_BYTES);
}

static void on_reread(void *owner, const struct auth_settings *auth)
{
    struct token_request *request = owner;
    request->is_reading = false;
    if (request->events)
        send_request(request, auth->identity_token.value);
    else
        token_request_free(request);
}

struct token_request *token_request_start(const struct issuer *issuer, struct token_timeouts timeouts,
                                          struct secret refresh_token,
                                          const struct token_request_events *events, void *owner)
{
    struct token_request *request = NEW(struct token_request);
    *request =
        (struct token_request){.issuer = *issuer, .timeouts = timeouts, .events = events, .owner = owner};
    request->inputs.key = signing_key_parsed(issuer->key);
    request->inputs.refresh_token.revealed = arena_copy(&request->arena, refresh_token.revealed);
    request->is_reading = issuer->auth->identity_token.file.length > 0;
    if (request->is_reading)
        reread_start(issuer->auth, on_reread, request);
    else
        send_request(request, issuer->auth->identity_token.value);
    return request;
}

void token_request_free(struct token_request *request)
{
    if (!request)
        return;
    request->events = NULL;
    if (request->is_reading)
        return;
    drop_ask(request);
    struct slice sent = {0};
    if (request->body && body_in_memory(request->body, &sent) && sent.length)
        explicit_bzero((char *)sent.data, sent.length);
    body_free(request->body);
    arena_release_secret(&request->arena);
    free(request);
}
