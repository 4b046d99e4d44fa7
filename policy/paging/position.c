#include "policy/paging/position.h"

#include <endian.h>
#include <inttypes.h>
#include <openssl/sha.h>

/* The packed form is "#NOTES COUNT DIGEST FIRST URL KEPT", a line feed, and the cursor. Postern 0.1.0 stored
 * the cursor alone, which never starts with the mark. */
#define MARK "#"

int64_t walk_digest(struct slice text)
{
    if (text.length == 0)
        return 0;
    unsigned char hash[SHA256_DIGEST_LENGTH];
    SHA256((const unsigned char *)text.data, text.length, hash);
    uint64_t start;
    memcpy(&start, hash, sizeof start);
    return (int64_t)(be64toh(start) >> 1 | 1);
}

int64_t walk_tenant_url(const struct connection_settings *connection)
{
    if (!connection->tenants || !connection->tenants->supply_base_url)
        return 0;
    SCOPED(arena_release_secret) struct arena scratch = {0};
    const struct url *url = &connection->base_url;
    return walk_digest(
        ARENA_JOIN(&scratch, url->secure ? SLICE("https://") : SLICE("http://"), url->authority, url->path));
}

struct slice position_pack(const struct walk_position *position, struct arena *arena)
{
    const struct rows_print *latest = &position->latest;
    return arena_format(arena, MARK "%u %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %.*s\n%.*s",
                        position->notes, latest->count, latest->digest, position->first_rows,
                        position->tenant_url, SLICE_ARGS(position->kept), SLICE_ARGS(position->cursor));
}

static int64_t take_number(struct slice *rest)
{
    int64_t number = 0;
    return slice_to_number(slice_cut(rest, ' '), &number) ? number : 0;
}

struct walk_position position_unpack(int64_t pages, int64_t items, struct slice packed)
{
    struct walk_position position = {.pages = pages, .items = items, .cursor = packed};
    if (!slice_starts_with(packed, SLICE(MARK))) {
        position.notes = pages ? FOUND_ITEMS | FOUND_NEXT : 0; /* or it could not have come this far */
        return position;
    }
    struct slice head = slice_skip(slice_cut(&position.cursor, '\n'), strlen(MARK));
    position.notes = (unsigned)take_number(&head);
    position.latest.count = take_number(&head);
    position.latest.digest = take_number(&head);
    position.first_rows = take_number(&head);
    position.tenant_url = take_number(&head);
    position.kept = head;
    return position;
}
