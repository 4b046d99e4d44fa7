#include "proxy/call/excerpt.h"

#include "policy/message/mask.h"
#include "policy/value/gzip.h"

/* Masks are shorter than what they hide, so more is read than is kept. */
#define READ_BYTES (32 * KIB)

static bool is_compressed(const struct ask *ask)
{
    struct slice coding = headers_get(&ask->answer.headers, SLICE("Content-Encoding"));
    static const char *const codings[] = {"br", "zstd", "deflate", "compress"};
    for (size_t i = 0; i < COUNT_OF(codings); i++)
        if (slice_starts_with_caseless(coding, slice_of(codings[i])))
            return true;
    return false;
}

struct slice excerpt_of(const struct ask *ask, const struct route *route, size_t most, struct arena *arena)
{
    struct slice text = slice_take(buffer_slice(&ask->body), READ_BYTES);
    SCOPED(buffer_release_secret) struct buffer decoded = {0};
    if (is_compressed(ask))
        return (struct slice){0};
    if (gzip_begins(text)) {
        struct gzip *gzip = gzip_new();
        bool is_sound = gzip_decode(gzip, &text, &decoded, READ_BYTES) != GZIP_CORRUPT;
        gzip_free(gzip);
        text = is_sound ? buffer_slice(&decoded) : (struct slice){0};
    }
    return mask_answer(text, most, route, &ask->request.headers, arena);
}
