#include "proxy/auth/reread.h"

#include <stdlib.h>

#include "policy/settings/read/text.h"
#include "policy/token/client.h"
#include "policy/value/memory.h"
#include "proxy/config/config.h"
#include "proxy/io/loop.h"

struct reread {
    uv_work_t work;
    struct arena arena;
    struct auth_settings auth;
    void (*done)(void *owner, const struct auth_settings *auth);
    void *owner;
};

bool reread_applies(const struct auth_settings *auth)
{
    return auth->token.file.length || auth->username.file.length || auth->password.file.length;
}

static void read_one(struct credential *credential, struct slice (*trim)(struct slice), struct arena *arena)
{
    SCOPED(buffer_release_secret) struct buffer value = {0};
    if (credential->file.length && config_read_secret(credential->file.data, &value))
        credential->value.revealed = arena_copy(arena, trim(buffer_slice(&value)));
}

static void read_all(uv_work_t *work)
{
    struct reread *reread = OWNER_OF(work, struct reread, work);
    read_one(&reread->auth.token, text_without_space, &reread->arena);
    read_one(&reread->auth.identity_token, text_without_space, &reread->arena);
    read_one(&reread->auth.username, text_without_space, &reread->arena);
    read_one(&reread->auth.password,
             reread->auth.type == AUTH_AWS ? text_without_space : text_without_line_ends, &reread->arena);
}

static void report(uv_work_t *work, int status)
{
    (void)status;
    struct reread *reread = OWNER_OF(work, struct reread, work);
    reread->done(reread->owner, &reread->auth);
    arena_release_secret(&reread->arena);
    free(reread);
}

void reread_start(const struct auth_settings *auth,
                  void (*done)(void *owner, const struct auth_settings *auth), void *owner)
{
    struct reread *reread = NEW(struct reread);
    reread->auth = client_copy(auth, &reread->arena);
    reread->done = done;
    reread->owner = owner;
    loop_work(&reread->work, read_all, report);
}
