#include "policy/delivery/treat.h"

#include <math.h>
#include <stdlib.h>

#include "policy/aws/answer.h"
#include "policy/delivery/asked_wait.h"
#include "policy/delivery/wait_text.h"
#include "policy/json/pointer.h"

/* A body is scanned only once a rule's clue has been found in it, which for most answers is never. */
struct answer_body {
    struct slice text; /* decoded */
    struct buffer own; /* the text if it had to be decoded, and then the scanned form of it */
    enum {
        BODY_UNSCANNED,
        BODY_JSON,
        BODY_OTHER
    } state;
    struct document document;
    enum fault_code undecoded; /* why there is no text, though there are bytes */
};

static void release_body(struct answer_body *body)
{
    buffer_release(&body->own);
}

/* Servers also name character sets in Content-Encoding, which hide nothing. */
static bool is_other_compression(struct slice coding)
{
    return slice_equals_caseless(coding, SLICE("br")) || slice_equals_caseless(coding, SLICE("zstd")) ||
           slice_equals_caseless(coding, SLICE("deflate"));
}

static enum fault_code fault_of(enum gzip_state state)
{
    return state == GZIP_WHOLE ? FAULT_NONE : state == GZIP_TOO_LARGE ? FAULT_TOO_LARGE : FAULT_BAD_RESPONSE;
}

static enum fault_code decompress(struct slice bytes, struct buffer *text, size_t most_bytes)
{
    struct gzip *gzip = gzip_new();
    enum gzip_state state = gzip_decode(gzip, &bytes, text, most_bytes);
    gzip_free(gzip);
    return fault_of(state);
}

static struct answer_body decode_body(struct slice bytes, const struct headers *headers, size_t most_bytes)
{
    struct answer_body body = {.text = bytes};
    /* Compressed JSON never begins with a brace, so most answers need no look at their headers. */
    struct slice coding = slice_starts_with(bytes, SLICE("{"))
                              ? (struct slice){0}
                              : headers_get(headers, SLICE("Content-Encoding"));
    if (gzip_begins(bytes) && gzip_is_named(coding)) {
        body.undecoded = decompress(bytes, &body.own, most_bytes);
        body.text = body.undecoded ? (struct slice){0} : buffer_slice(&body.own);
    } else if (bytes.length && is_other_compression(coding)) {
        body.undecoded = FAULT_BAD_RESPONSE;
    }
    if (body.text.length == 0 || body.text.length > most_bytes)
        body.state = BODY_OTHER;
    return body;
}

/* Empty if there is nothing there. */
static struct slice find_value(struct answer_body *body, struct slice pointer)
{
    if (body->state == BODY_UNSCANNED) {
        if (!body->own.length)
            buffer_append(&body->own, body->text);
        body->state =
            scan_minify(&body->own, &body->document, &(struct scan_error){0}) ? BODY_JSON : BODY_OTHER;
    }
    return body->state == BODY_JSON ? document_find(&body->document, body->document.text, pointer)
                                    : (struct slice){0};
}

static bool begins_number(char byte)
{
    return byte == '-' || lex_is_digit(byte);
}

/* What follows `json` cannot be taken for more of a number. */
static bool value_equals(const struct treat_value *value, struct slice json)
{
    switch (value->type) {
    case TREAT_WORD:
        return slice_equals(value->text, json);
    case TREAT_NUMBER:
        return begins_number(json.data[0]) && strtold(json.data, NULL) == strtold(value->text.data, NULL);
    case TREAT_STRING:
        break;
    }
    SCOPED(buffer_release) struct buffer decoded = {0};
    if (json.data[0] == '"')
        quoted_decode(&decoded, json);
    return json.data[0] == '"' && slice_equals(buffer_slice(&decoded), value->text);
}

/* From how a value begins in text that may not be JSON. It may be wrong only in saying yes. */
static bool may_equal(const struct treat_value *value, const char *at)
{
    switch (value->type) {
    case TREAT_WORD:
        return *at == value->text.data[0];
    case TREAT_NUMBER:
        return begins_number(*at);
    case TREAT_STRING:
        break;
    }
    if (*at++ != '"')
        return false;
    size_t same = 0;
    while (same < value->text.length && at[same] && at[same] != '\\' && at[same] == value->text.data[same])
        same++;
    return same == value->text.length || at[same] == '\\';
}

static bool may_match_at(const struct treat_rule *rule, const char *at)
{
    bool has_inside = (*at == '[' && at[1] != ']') || (*at == '{' && at[1] != '}');
    if (!rule->clue.is_last)
        return has_inside;
    for (size_t i = 0; i < rule->is.count; i++)
        if (may_equal(&rule->is.items[i], at))
            return true;
    return !rule->is.count &&
           (has_inside || *at == 't' || begins_number(*at) || (*at == '"' && at[1] != '"'));
}

static bool may_match(const struct treat_rule *rule, const struct answer_body *body)
{
    if (body->state != BODY_UNSCANNED || !clue_applies(&rule->clue, body->text))
        return true;
    for (const char *at = body->text.data; (at = clue_next(&rule->clue, at));)
        if (may_match_at(rule, at))
            return true;
    return false;
}

static bool body_matches(const struct treat_rule *rule, struct answer_body *body)
{
    struct slice found = may_match(rule, body) ? find_value(body, rule->at) : (struct slice){0};
    for (size_t i = 0; found.length && i < rule->is.count; i++)
        if (value_equals(&rule->is.items[i], found))
            return true;
    return !rule->is.count && !value_is_empty(found);
}

static bool field_matches(const struct treat_rule *rule, struct slice value)
{
    for (size_t i = 0; i < rule->is.count; i++)
        if (slice_equals(rule->is.items[i].text, value))
            return true;
    return !rule->is.count && value.length;
}

static bool head_matches(const struct treat_rule *rule, int status, const struct headers *headers)
{
    if (!statuses_has(&rule->status, status))
        return false;
    if (!rule->header.length)
        return true;
    HEADERS_FOREACH (header, headers)
        if (slice_equals_caseless(header->name, rule->header) &&
            field_matches(rule, slice_trim(header->value)))
            return true;
    return false;
}

bool treat_needs_body(const struct treat_rules *rules, int status, const struct headers *headers)
{
    for (const struct treat_rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (head_matches(rule, status, headers))
            return rule->at.data || rule->wait_at.data || rule->on_aws_error;
    return false;
}

/* A number, or a string in any form that a header may have. */
static void read_wait(struct treatment *treatment, struct answer_body *body, const struct headers *headers,
                      wall_ms now)
{
    if (!treatment->rule->wait_at.data)
        return;
    struct slice text = find_value(body, treatment->rule->wait_at);
    SCOPED(buffer_release) struct buffer decoded = {0};
    if (slice_starts_with(text, SLICE("\""))) {
        quoted_decode(&decoded, text);
    } else if (text.length &&
               begins_number(text.data[0])) { /* it may have an exponent, as no header's does */
        buffer_format(&decoded, "%.3f", fmin(strtod(text.data, NULL), (double)INT64_MAX));
    }
    struct written_wait wait = {0};
    treatment->names_wait =
        wait_text_read(buffer_slice(&decoded), SECOND_MS, answer_time(headers, now), &wait);
    treatment->wait_ms = wait.ms;
}

static bool answer_matches(const struct treat_rule *rule, const struct headers *headers,
                           struct answer_body *body)
{
    if (!rule->on_aws_error)
        return !rule->at.data || body_matches(rule, body);
    SCOPED(arena_release) struct arena scratch = {0};
    /* Scanning changes text that had to be decoded. */
    struct slice text = body->state == BODY_JSON ? body->document.text : body->text;
    return aws_error_meaning(aws_error_code(headers, text, &scratch)) == rule->as;
}

static struct treatment first_match(const struct treat_rules *rules, int status,
                                    const struct headers *headers, struct answer_body *body, wall_ms now)
{
    struct treatment treatment = {0};
    for (const struct treat_rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (!head_matches(rule, status, headers))
            continue;
        if (answer_matches(rule, headers, body)) {
            treatment.rule = rule;
            read_wait(&treatment, body, headers, now);
            break;
        }
        treatment.unread = body->undecoded;
    }
    return treatment;
}

struct treatment treat_match(const struct treat_rules *rules, int status, const struct headers *headers,
                             struct slice body, size_t most_bytes, wall_ms now)
{
    if (gzip_begins(body) && !treat_needs_body(rules, status, headers))
        body = (struct slice){0};
    SCOPED(release_body) struct answer_body decoded = decode_body(body, headers, most_bytes);
    return first_match(rules, status, headers, &decoded, now);
}

struct treatment treat_match_undecoded(const struct treat_rules *rules, int status,
                                       const struct headers *headers, enum gzip_state state, wall_ms now)
{
    return first_match(rules, status, headers,
                       &(struct answer_body){.state = BODY_OTHER, .undecoded = fault_of(state)}, now);
}

void treat_apply(const struct treatment *treatment, struct outcome *outcome, const struct headers *headers,
                 wall_ms now)
{
    outcome->own_status = outcome->status;
    outcome->status = (int)treatment->rule->as;
    outcome->did_not_act = !treatment->rule->acted;
    asked_wait_read(outcome, headers, now);
    outcome->names_wait |= treatment->names_wait;
    outcome->asked_wait_ms = GREATER(outcome->asked_wait_ms, treatment->wait_ms);
}

/* RFC 9110, 12.5.3: a weight of 0 refuses a coding. */
static bool lists_gzip(struct slice codings)
{
    while (codings.length) {
        struct slice weight = slice_cut(&codings, ',');
        if (!gzip_is_named(slice_trim(slice_cut(&weight, ';'))))
            continue;
        if (!weight.length)
            return true;
        slice_cut(&weight, '=');
        double number = 0;
        return decimal_read(slice_trim(weight), &number) && number > 0;
    }
    return false;
}

void treat_narrow_encodings(struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        struct header *header = &headers->items[i];
        if (slice_equals_caseless(header->name, SLICE("Accept-Encoding")))
            header->value = lists_gzip(header->value) ? SLICE("gzip") : SLICE("identity");
    }
}
