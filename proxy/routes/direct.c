#include "proxy/routes/direct.h"

#include "proxy/routes/request.h"

/* Lives in the caller's arena. */
struct direct {
    struct caller *caller;
    struct call *call;
    bool streaming;
    LIST_ENTRY(direct) link;
};

static LIST_HEAD(, direct) all = LIST_HEAD_INITIALIZER(all);

static void finish(void *owner)
{
    struct direct *direct = owner;
    LIST_REMOVE(direct, link);
    call_free(direct->call);
}

static void prepare_head(struct caller *caller, const struct call_result *result)
{
    const struct header *host = headers_find_kind(&caller->headers, HEADER_HOST);
    caller->attempts = result->progress.attempts;
    caller->relays = true;
    route_rewrite_links(result->route, result->api_target, host ? host->value : (struct slice){0},
                        &result->answer->headers, &caller->arena);
}

static void relay_whole(struct caller *caller, const struct call_result *result)
{
    prepare_head(caller, result);
    caller_reply(caller, result->answer->status, &result->answer->headers, result->body);
}

static void on_ended(void *owner, const struct call_result *result)
{
    struct direct *direct = owner;
    struct caller *caller = direct->caller;
    bool answered = result->ending == CALL_ANSWERED;
    if (direct->streaming)
        (answered ? caller_stream_end : caller_stream_abort)(caller);
    else if (!answered)
        caller_refuse(caller, &result->fault);
    else
        relay_whole(caller, result);
    finish(direct);
}

static void on_streaming(void *owner, const struct call_result *result)
{
    struct direct *direct = owner;
    struct caller *caller = direct->caller;
    prepare_head(caller, result);
    direct->streaming = true;
    caller_stream_begin(caller, result->answer->status, &result->answer->headers, result->answer->length);
    if (!caller_stream_give(caller, result->body))
        call_pause(direct->call);
}

static void on_data(void *owner, struct slice bytes)
{
    struct direct *direct = owner;
    if (!caller_stream_write(direct->caller, bytes))
        call_pause(direct->call);
}

static void on_drained(void *owner)
{
    struct direct *direct = owner;
    call_resume(direct->call);
}

void direct_handle(struct caller *caller)
{
    static const struct caller_events caller_events = {.gone = finish, .drained = on_drained};
    static const struct call_events call_events = {
        .ended = on_ended, .streaming = on_streaming, .data = on_data};
    struct call_request request = request_of_caller(caller, CALL_DIRECT);
    struct direct *direct = ARENA_NEW(&caller->arena, struct direct, 1);
    direct->caller = caller;
    direct->call = call_start(&request, &call_events, direct);
    LIST_INSERT_HEAD(&all, direct, link);
    caller_wait(caller, &caller_events, direct);
}

void direct_stop_all(struct slice detail)
{
    while (!LIST_EMPTY(&all))
        call_interrupt(LIST_FIRST(&all)->call, detail);
}
