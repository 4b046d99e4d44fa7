#include "proxy/call/echo.h"

#include "policy/aws/answer.h"
#include "policy/aws/request.h"
#include "policy/value/gzip.h"

static void mask_gzipped(struct ask *ask)
{
    SCOPED(buffer_release) struct buffer decoded = {0};
    struct slice bytes = buffer_slice(&ask->body);
    struct gzip *gzip = gzip_new();
    enum gzip_state state = gzip_decode(gzip, &bytes, &decoded, AWS_ERROR_BYTES);
    gzip_free(gzip);
    if (state == GZIP_TOO_LARGE || !aws_mask_echoes(&decoded, &ask->request.headers))
        return;
    buffer_release_secret(&ask->body);
    ask->body = decoded;
    decoded = (struct buffer){0};
    ask->answer.length = (int64_t)ask->body.length;
    headers_remove(&ask->answer.headers, SLICE("Content-Encoding"));
    headers_set(&ask->answer.headers, &ask->arena, SLICE("Content-Length"),
                arena_number(&ask->arena, ask->body.length));
}

bool echo_is_possible(const struct ask *ask)
{
    return ask->answer.status >= 400 && headers_find(&ask->request.headers, AWS_SESSION_TOKEN);
}

void echo_mask(struct ask *ask)
{
    if (gzip_begins(buffer_slice(&ask->body)) && ask->ended && !ask_file(ask))
        mask_gzipped(ask);
    else
        aws_mask_echoes(&ask->body, &ask->request.headers);
}
