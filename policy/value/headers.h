/* Header fields in their order, repeated and empty ones included. A zeroed list is empty. */
#pragma once

#include "policy/value/arena.h"

/* The names that are looked for in every message. A field's name is classed once, when it is added. */
#define HEADER_KINDS(ROW)                           \
    ROW(AUTHORIZATION, "authorization")             \
    ROW(CONTENT_ENCODING, "content-encoding")       \
    ROW(ORIGIN, "origin")                           \
    ROW(PREFER, "prefer")                           \
    ROW(SEC_FETCH_SITE, "sec-fetch-site")           \
    ROW(TRACEPARENT, "traceparent")                 \
    ROW(TRACESTATE, "tracestate")                   \
    /* From here on, Postern sets them in an ask */ \
    ROW(HOST, "host")                               \
    ROW(CONTENT_LENGTH, "content-length")           \
    ROW(EXPECT, "expect")                           \
    /* From here on they are hop-by-hop */          \
    ROW(CONNECTION, "connection")                   \
    ROW(HTTP2_SETTINGS, "http2-settings")           \
    ROW(KEEP_ALIVE, "keep-alive")                   \
    ROW(PROXY_AUTHENTICATE, "proxy-authenticate")   \
    ROW(PROXY_AUTHORIZATION, "proxy-authorization") \
    ROW(PROXY_CONNECTION, "proxy-connection")       \
    ROW(TE, "te")                                   \
    ROW(TRAILER, "trailer")                         \
    ROW(TRANSFER_ENCODING, "transfer-encoding")     \
    ROW(UPGRADE, "upgrade")

enum header_kind {
    HEADER_OTHER,
#define AS_CONSTANT(name, text) HEADER_##name,
    HEADER_KINDS(AS_CONSTANT)
#undef AS_CONSTANT
    HEADER_POSTERN /* any Postern-* */
};

enum header_kind header_kind_of(struct slice name);

struct header {
    struct slice name;
    struct slice value;
    enum header_kind kind;
};

struct headers {
    struct header *items;
    size_t count;
    size_t capacity;
};

#define HEADERS_FOREACH(header_, headers)                 \
    for (const struct header *header_ = (headers)->items; \
         (header_) && (header_) < (headers)->items + (headers)->count; (header_)++)

/* Makes room for `count` more fields at once. */
void headers_reserve(struct headers *headers, struct arena *arena, size_t count);
/* Borrows `name` and `value`, which must outlive the list. */
void headers_add(struct headers *headers, struct arena *arena, struct slice name, struct slice value);
void headers_add_copy(struct headers *headers, struct arena *arena, struct slice name, struct slice value);
/* As headers_add(), for a field that is classed already. */
void headers_append(struct headers *headers, struct arena *arena, struct header header);

/* Names are compared without case. The first field of that name, or NULL. */
const struct header *headers_find(const struct headers *headers, struct slice name);
const struct header *headers_find_kind(const struct headers *headers, enum header_kind kind);
/* The first value of that name; empty if there is none. */
struct slice headers_get(const struct headers *headers, struct slice name);
void headers_remove(struct headers *headers, struct slice name);
/* As headers_add(), in place of any fields of that name. */
void headers_set(struct headers *headers, struct arena *arena, struct slice name, struct slice value);

/* RFC 9110, 5.6.2: fit to be a method or a field's name. */
bool header_is_token(struct slice text);
/* RFC 9110, 5.5: holds no control character but the tab, so it cannot end its line. */
bool header_is_value(struct slice text);
/* How much of the start of `text` could be part of a token, and of a value. */
size_t header_token_length(struct slice text);
size_t header_value_length(struct slice text);
/* Whether a comma-separated `list` has `token`, in any case. */
bool header_lists(struct slice list, struct slice token);

/* RFC 9110, 7.6.1, and Postern-*: it passes in neither direction. */
static inline bool header_is_hop_by_hop(enum header_kind kind)
{
    return kind >= HEADER_CONNECTION;
}

/* Those, Host and the framing: in an ask, only Postern decides it. */
static inline bool header_is_posterns(enum header_kind kind)
{
    return kind >= HEADER_HOST;
}
