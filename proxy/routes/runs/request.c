/* GET /_runs/ID/request and GET /_runs/ID/request/body. */
#include <stdlib.h>
#include <strings.h>

#include "policy/message/mask.h"
#include "proxy/routes/runs/common.h"
#include "proxy/routes/runs/download.h"
#include "proxy/routes/runs/fetch.h"
#include "proxy/runs/packing.h"

/* Fields of one name keep their order. They are in one array, so their addresses tell it. */
static int compare_names(const void *left, const void *right)
{
    const struct header *a = *(const struct header *const *)left;
    const struct header *b = *(const struct header *const *)right;
    int by_name = strcasecmp(a->name.data, b->name.data);
    return by_name ? by_name : (a > b) - (a < b);
}

/* RFC 9110, 5.3: fields of one name mean what their values do with commas between them. */
static void add_headers(cJSON *object, const struct stored_run *run, struct arena *arena)
{
    struct headers headers = unpack_headers(run->headers, arena);
    const struct header **sorted = ARENA_NEW(arena, const struct header *, headers.count + 1);
    for (size_t i = 0; i < headers.count; i++)
        sorted[i] = &headers.items[i];
    qsort((void *)sorted, headers.count, sizeof(const struct header *), compare_names);
    for (size_t i = 0; i < headers.count;) {
        struct slice name = sorted[i]->name;
        SCOPED(buffer_release) struct buffer value = {0};
        for (size_t first = i; i < headers.count && slice_equals_caseless(sorted[i]->name, name); i++)
            buffer_format(&value, "%s%.*s", i > first ? ", " : "", SLICE_ARGS(sorted[i]->value));
        bool hidden = mask_applies_to(name, arena) && !slice_equals(buffer_slice(&value), run->key);
        json_add_text(object, name.data, hidden ? SLICE(MASK) : buffer_slice(&value));
    }
}

static void send_head(const struct fetch *fetch, const struct store_lookup *lookup)
{
    struct caller *caller = fetch->caller;
    const struct stored_run *run = &lookup->run;
    cJSON *json = cJSON_CreateObject();
    json_add_text(json, "method", run->method);
    json_add_text(json, "target", mask_target(run->target, &caller->arena));
    add_headers(cJSON_AddObjectToObject(json, "headers"), run, &caller->arena);
    json_add_integer(json, "bodyBytes", GREATER(run->body_length, 0));
    caller_reply_json(caller, 200, NULL, json);
}

/* A browser must not run a caller's page as one of Postern's. */
static void send_body(const struct fetch *fetch, const struct store_lookup *lookup)
{
    struct caller *caller = fetch->caller;
    const struct stored_run *run = &lookup->run;
    struct arena *arena = &caller->arena;
    struct headers stored = unpack_headers(run->headers, arena);
    struct slice type = headers_get(&stored, SLICE("Content-Type"));
    struct headers headers = {0};
    headers_add(&headers, arena, SLICE("Content-Type"),
                type.length ? type : SLICE("application/octet-stream"));
    headers_add(&headers, arena, SLICE("Content-Security-Policy"), SLICE("sandbox"));
    headers_add(&headers, arena, SLICE("X-Content-Type-Options"), SLICE("nosniff"));
    download_body(caller, 200, headers, run->body,
                  reading_of(run, SERIES_REQUEST, GREATER(run->body_length, 0)));
}

void runs_route_request(struct caller *caller, struct slice id)
{
    fetch_run((struct fetch){caller, .with_request = true, .respond = send_head}, id);
}

void runs_route_request_body(struct caller *caller, struct slice id)
{
    fetch_run((struct fetch){caller, .with_request = true, .respond = send_body}, id);
}
