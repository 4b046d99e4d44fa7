#include "policy/aws/request.h"

#include "policy/routing/query.h"

bool aws_is_s3(struct slice service)
{
    return slice_equals(service, SLICE("s3")) || slice_equals(service, SLICE("s3express")) ||
           slice_equals(service, SLICE("s3-object-lambda")) || slice_equals(service, SLICE("s3-outposts"));
}

bool aws_header_signs(struct slice name)
{
    return slice_equals_caseless(name, AWS_DATE) || slice_equals_caseless(name, AWS_SESSION_TOKEN) ||
           slice_equals_caseless(name, SLICE("X-Amz-Region-Set"));
}

struct slice aws_target_unsigned(struct slice target, struct arena *arena)
{
    static struct header version_4[] = {
        {SLICE_INIT("X-Amz-Algorithm")},     {SLICE_INIT("X-Amz-Credential")},
        {SLICE_INIT("X-Amz-Date")},          {SLICE_INIT("X-Amz-Expires")},
        {SLICE_INIT("X-Amz-SignedHeaders")}, {SLICE_INIT("X-Amz-Security-Token")},
        {SLICE_INIT("X-Amz-Signature")},     {SLICE_INIT("X-Amz-Content-Sha256")},
        {SLICE_INIT("X-Amz-Region-Set")},
    };
    static struct header version_2[] = {{SLICE_INIT("AWSAccessKeyId")},
                                        {SLICE_INIT("Expires")},
                                        {SLICE_INIT("Signature")},
                                        {SLICE_INIT("x-amz-security-token")}};
    struct slice query = target_query(target);
    if (query.length == 0)
        return target;
    /* Without the first, the names of version 2 may be an API's own. */
    if (query_get(query, version_2[0].name, &(struct slice){0}, arena))
        target = target_without(target, &(struct headers){version_2, COUNT_OF(version_2)}, arena);
    return target_without(target, &(struct headers){version_4, COUNT_OF(version_4)}, arena);
}

/* To S3 a path is a key, in which "/" is a byte like any other. */
static void append_key(struct buffer *out, struct slice path, struct arena *arena)
{
    for (struct slice key = percent_decode(path, arena); key.length;) {
        size_t length = slice_find(key, '/');
        buffer_append_escaped(out, slice_take(key, length));
        buffer_append(out, slice_take(slice_skip(key, length), 1));
        key = slice_skip(key, length + 1);
    }
}

static void append_query(struct buffer *out, struct slice query, struct arena *arena)
{
    size_t count = 0;
    for (struct parameter parameter; query_next(&query, &parameter);) {
        if (parameter.text.length == 0)
            continue;
        buffer_append(out, count++ ? SLICE("&") : SLICE("?"));
        buffer_append_escaped(out, query_decode(parameter.name, arena));
        if (parameter.name.length < parameter.text.length)
            buffer_append(out, SLICE("="));
        buffer_append_escaped(out, query_decode(parameter.value, arena));
    }
}

struct slice aws_target_to_send(struct slice target, bool is_s3, struct arena *arena)
{
    SCOPED(buffer_release) struct buffer out = {0};
    if (is_s3)
        append_key(&out, target_path(target), arena);
    else
        buffer_append(&out, target_path(target));
    append_query(&out, target_query(aws_target_unsigned(target, arena)), arena);
    return arena_copy(arena, buffer_slice(&out));
}

struct slice aws_payload_word(const struct headers *headers)
{
    struct slice value = headers_get(headers, AWS_PAYLOAD_HASH);
    bool is_word =
        slice_equals(value, SLICE("UNSIGNED-PAYLOAD")) || slice_starts_with(value, SLICE("STREAMING-"));
    return is_word ? value : (struct slice){0};
}

struct fault aws_check_payload(const struct headers *headers)
{
    if (!slice_starts_with(aws_payload_word(headers), SLICE("STREAMING-AWS4-")))
        return (struct fault){0};
    return (struct fault){
        .code = FAULT_BAD_REQUEST,
        .detail = SLICE("The caller has signed each chunk of the body, and Postern cannot replace those "
                        "signatures. Turn chunked encoding off in the SDK (chunkedEncodingEnabled(false) in "
                        "Java, UseChunkEncoding = false in .NET), or have it set x-amz-content-sha256 to "
                        "UNSIGNED-PAYLOAD or STREAMING-UNSIGNED-PAYLOAD-TRAILER."),
    };
}
