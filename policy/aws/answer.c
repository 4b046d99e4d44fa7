#include "policy/aws/answer.h"

#include "policy/aws/request.h"
#include "policy/message/mask.h"
#include "policy/value/json.h"

struct slice aws_xml_text(struct slice xml, const char *name)
{
    SCOPED(buffer_release) struct buffer tag = {0};
    buffer_format(&tag, "<%s>", name);
    const char *at = xml.length ? memmem(xml.data, xml.length, tag.data, tag.length) : NULL;
    if (!at)
        return (struct slice){0};
    struct slice rest = slice_skip(xml, (size_t)(at - xml.data) + tag.length);
    size_t end = slice_find(rest, '<');
    return end < rest.length ? slice_take(rest, end) : (struct slice){0};
}

static struct slice code_in_body(struct slice body, struct arena *arena)
{
    if (body.length == 0 || body.length > AWS_ERROR_BYTES)
        return (struct slice){0};
    SCOPED(json_release) cJSON *json = cJSON_ParseWithLength(body.data, body.length);
    if (!json)
        return aws_xml_text(body, "Code");
    const cJSON *type = cJSON_GetObjectItemCaseSensitive(json, "__type");
    return arena_copy(arena, slice_of(cJSON_GetStringValue(type ? type : cJSON_GetObjectItem(json, "code"))));
}

struct slice aws_error_code(const struct headers *headers, struct slice body, struct arena *arena)
{
    struct slice code = headers_get(headers, SLICE("X-Amzn-ErrorType"));
    if (code.length == 0)
        code = code_in_body(body, arena);
    /* In full it is "namespace#Code:URL". */
    code = slice_cut(&code, ':');
    size_t mark = slice_find(code, '#');
    return mark < code.length ? slice_skip(code, mark + 1) : code;
}

int aws_error_meaning(struct slice code)
{
    /* AWS's SDKs also count TransactionInProgressException as throttling, but that one says that the API is
     * acting on an earlier ask. */
    static const struct {
        const char *code;
        int status;
    } meanings[] = {
        {"ExpiredToken", 401},
        {"ExpiredTokenException", 401},
        {"RequestExpired", 401},
        {"TokenRefreshRequired", 401},
        {"BandwidthLimitExceeded", 429},
        {"EC2ThrottledException", 429},
        {"LimitExceededException", 429},
        {"PriorRequestNotComplete", 429},
        {"ProvisionedThroughputExceededException", 429},
        {"RequestLimitExceeded", 429},
        {"RequestThrottled", 429},
        {"RequestThrottledException", 429},
        {"SlowDown", 429},
        {"ThrottledException", 429},
        {"Throttling", 429},
        {"ThrottlingException", 429},
        {"TooManyRequestsException", 429},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (slice_equals(code, slice_of(meanings[i].code)))
            return meanings[i].status;
    return 0;
}

void aws_add_treat_rules(struct treat_rules *rules, struct arena *arena)
{
    struct treat_rule expired = {.on_aws_error = true, .as = 401};
    statuses_add(&expired.status, 400);
    statuses_add(&expired.status, 403);
    struct treat_rule throttled = expired;
    throttled.as = 429;
    statuses_add(&throttled.status, 503);
    statuses_add(&throttled.status, 509);

    struct treat_rule *items = ARENA_NEW(arena, struct treat_rule, rules->count + 2);
    for (size_t i = 0; i < rules->count; i++)
        items[i] = rules->items[i];
    items[rules->count++] = expired;
    items[rules->count++] = throttled;
    rules->items = items;
}

bool aws_mask_echoes(struct buffer *body, const struct headers *sent)
{
    struct slice token = headers_get(sent, AWS_SESSION_TOKEN);
    /* S3 gives the request that it checked twice, the second time as bytes in hexadecimal. */
    SCOPED(buffer_release_secret) struct buffer bytes = {0};
    for (size_t i = 0; i < token.length; i++)
        buffer_format(&bytes, "%s%02x", i ? " " : "", (unsigned char)token.data[i]);
    size_t length = LESSER(body->length, AWS_ERROR_BYTES);
    bool found = mask_in_place(body->data, length, (struct secret){token});
    return mask_in_place(body->data, length, (struct secret){buffer_slice(&bytes)}) || found;
}
