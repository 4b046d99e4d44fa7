#include "policy/trace/otlp.h"

#include "policy/value/json.h"

#define LONGEST_PIECE_BYTES KIB

enum {
    FIRST_WAIT_MS = 500,
    MOST_DOUBLINGS = 5,
};

struct slice otlp_target(const struct url *url, struct arena *arena)
{
    struct url whole = *url;
    if (slice_equals(url->path, SLICE("/")))
        whole.path = SLICE("/v1/traces");
    return arena_copy(arena, url_target(&whole, arena));
}

void otlp_end_list(struct buffer *out)
{
    assert(out->length && out->data[out->length - 1] == ',');
    out->data[out->length - 1] = ']';
}

void otlp_begin_export(struct buffer *out, struct slice service, struct slice instance)
{
    buffer_append(out, SLICE("{\"resourceSpans\":[{\"resource\":{\"attributes\":["));
    OTLP_TEXT(out, "service.name", service);
    OTLP_TEXT(out, "service.version", SLICE(POSTERN_VERSION));
    OTLP_TEXT(out, "service.instance.id", instance);
    otlp_end_list(out);
    buffer_append(out,
                  SLICE("},\"scopeSpans\":[{\"scope\":{\"name\":\"postern\",\"version\":\"" POSTERN_VERSION
                        "\"},\"spans\":["));
}

void otlp_end_export(struct buffer *out)
{
    otlp_end_list(out);
    buffer_append(out, SLICE("}]}]}"));
}

void otlp_join(struct buffer *out, const struct slice *pieces, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_append_escaped(out, slice_take(pieces[i], LONGEST_PIECE_BYTES));
}

void otlp_text(struct buffer *out, struct slice start, const struct slice *pieces, size_t count)
{
    buffer_append(out, start);
    otlp_join(out, pieces, count);
    buffer_append(out, SLICE("\"}},"));
}

void otlp_number(struct buffer *out, struct slice start, uint64_t number)
{
    buffer_append(out, start);
    buffer_append_number(out, number, 10);
    buffer_append(out, SLICE("\"}},"));
}

/* The specification names these four, and forbids a repeat after any other 4xx or 5xx. */
span_ms otlp_repeat_wait(const struct outcome *outcome, int tries, double jitter)
{
    int status = outcome->status;
    if (!outcome->fault && status != 429 && status != 502 && status != 503 && status != 504)
        return -1;
    if (outcome->stale && tries == 1)
        return 0;
    span_ms longest = FIRST_WAIT_MS << LESSER(tries - 1, MOST_DOUBLINGS);
    span_ms backoff = longest / 2 + (span_ms)(jitter * (double)longest / 2);
    return GREATER(backoff, outcome->asked_wait_ms);
}

int64_t otlp_rejected_spans(struct slice body, int64_t sent)
{
    SCOPED(json_release) cJSON *answer = body.length ? cJSON_ParseWithLength(body.data, body.length) : NULL;
    const cJSON *count = cJSON_GetObjectItem(cJSON_GetObjectItem(answer, "partialSuccess"), "rejectedSpans");
    if (cJSON_IsNumber(count))
        return (int64_t)LESSER(GREATER(count->valuedouble, 0), (double)sent);
    int64_t rejected = 0;
    return slice_to_number(slice_of(cJSON_GetStringValue(count)), &rejected) ? LESSER(rejected, sent) : 0;
}
