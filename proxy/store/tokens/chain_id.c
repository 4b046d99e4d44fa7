#include "proxy/store/tokens/chain_id.h"

#include <inttypes.h>

struct chain_id chain_id_of(int64_t scope, struct secret configured)
{
    SCOPED(buffer_release) struct buffer purpose = {0};
    buffer_format(&purpose, "postern refresh token %" PRId64, scope);
    return (struct chain_id){{scope, uuid_derive(configured.revealed, 0)},
                             derive(configured, buffer_slice(&purpose))};
}

void chain_id_wipe(struct chain_id *id)
{
    explicit_bzero(&id->key, sizeof id->key);
}
