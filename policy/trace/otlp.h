/* OTLP/HTTP in JSON: what surrounds the spans of an export, its attributes, and what a collector's answer
 * means. Ids are in hex, enums are numbers, and 64-bit integers are strings. */
#pragma once

#include "policy/delivery/outcome.h"
#include "policy/value/buffer.h"
#include "policy/value/url.h"

/* Where exports go: a URL with no path gets OTLP's own. */
struct slice otlp_target(const struct url *url, struct arena *arena);

/* Every element of a list is written with a comma after it, and this takes the last one back. */
void otlp_end_list(struct buffer *out);

/* An export is this, one or more spans, and its end. */
void otlp_begin_export(struct buffer *out, struct slice service, struct slice instance);
void otlp_end_export(struct buffer *out);

/* Attributes, whose `key` is a literal. A text is joined from any number of slices. */
#define OTLP_TEXT(out, key, ...)                                                  \
    otlp_text((out), SLICE("{\"key\":\"" key "\",\"value\":{\"stringValue\":\""), \
              (const struct slice[]){__VA_ARGS__}, COUNT_OF(((const struct slice[]){__VA_ARGS__})))
#define OTLP_NUMBER(out, key, number) \
    otlp_number((out), SLICE("{\"key\":\"" key "\",\"value\":{\"intValue\":\""), (uint64_t)(number))
#define OTLP_TRUE(out, key) \
    buffer_append((out), SLICE("{\"key\":\"" key "\",\"value\":{\"boolValue\":true}},"))

void otlp_text(struct buffer *out, struct slice start, const struct slice *pieces, size_t count);
void otlp_number(struct buffer *out, struct slice start, uint64_t number);
/* The inside of a string. Each piece is cut at a length that keeps spans small. */
void otlp_join(struct buffer *out, const struct slice *pieces, size_t count);

/* The wait before an export that met `outcome` on its `tries`th try is sent again, or -1 if it must not be.
 */
span_ms otlp_repeat_wait(const struct outcome *outcome, int tries, double jitter);
/* How many of the `sent` spans the body of a 2xx says were rejected. Those must not be sent again. */
int64_t otlp_rejected_spans(struct slice body, int64_t sent);
