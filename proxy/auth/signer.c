#include "proxy/auth/signer.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "certs/webhook.h"
#include "policy/value/memory.h"
#include "proxy/io/loop.h"

/* Hashing this much takes about as long as handing it to another thread. */
#define LARGEST_ON_LOOP (64 * KIB)

/* One for each secret. */
struct macs {
    struct webhook_mac **items;
    size_t count;
};

struct signer {
    const struct webhook_secrets *secrets;
    struct macs macs; /* made at first use */
};

struct signing_job {
    uv_work_t work;
    struct macs macs;
    struct body *body;
    bool read_whole;
    atomic_bool cancelled;

    /* The owner's, so not to be touched once it has cancelled. */
    struct signing *signing;
    struct headers *headers;
    struct arena *arena;
};

static struct macs macs_new(const struct webhook_secrets *secrets)
{
    struct macs macs = {memory_new_array(secrets->count, sizeof(struct webhook_mac *)), secrets->count};
    for (size_t i = 0; i < macs.count; i++) {
        macs.items[i] = webhook_key(secrets->items[i].value);
        assert(macs.items[i]); /* the settings were checked */
    }
    return macs;
}

static void macs_release(struct macs *macs)
{
    for (size_t i = 0; i < macs->count; i++)
        webhook_free(macs->items[i]);
    free(macs->items);
}

static void macs_begin(const struct macs *macs, struct slice id, struct slice timestamp)
{
    for (size_t i = 0; i < macs->count; i++)
        webhook_begin(macs->items[i], id, timestamp);
}

static void macs_add(const struct macs *macs, struct slice bytes)
{
    for (size_t i = 0; i < macs->count; i++)
        webhook_add(macs->items[i], bytes);
}

struct signer *signer_new(const struct connection_settings *settings)
{
    if (settings->sign_secrets.count == 0)
        return NULL;
    struct signer *signer = NEW(struct signer);
    signer->secrets = &settings->sign_secrets;
    return signer;
}

void signer_free(struct signer *signer)
{
    if (signer)
        macs_release(&signer->macs);
    free(signer);
}

static void set_header(struct headers *headers, struct arena *arena, struct slice name, struct slice value)
{
    headers_remove(headers, name);
    headers_add(headers, arena, name, value);
}

static void set_signatures(const struct macs *macs, struct headers *headers, struct arena *arena)
{
    struct slice list = {0};
    for (size_t i = 0; i < macs->count; i++) {
        struct webhook_signature signature = webhook_finish(macs->items[i]);
        list = ARENA_JOIN(arena, list, i ? SLICE(" ") : SLICE(""), slice_of(signature.text));
    }
    set_header(headers, arena, SLICE("webhook-signature"), list);
}

static void hash_body(uv_work_t *work)
{
    struct signing_job *job = OWNER_OF(work, struct signing_job, work);
    char piece[64 * KIB];
    for (int64_t offset = 0; offset < body_length(job->body);) {
        ssize_t count = body_read_blocking(job->body, offset, piece, sizeof piece);
        if (count <= 0 || job->cancelled)
            return;
        macs_add(&job->macs, (struct slice){piece, (size_t)count});
        offset += count;
    }
    job->read_whole = true;
}

static void body_hashed(uv_work_t *work, int status)
{
    (void)status;
    struct signing_job *job = OWNER_OF(work, struct signing_job, work);
    if (!job->cancelled) {
        if (job->read_whole)
            set_signatures(&job->macs, job->headers, job->arena);
        job->signing->job = NULL;
        job->signing->done(job->signing, job->read_whole);
    }
    macs_release(&job->macs);
    body_free(job->body);
    free(job);
}

bool signer_sign(struct signer *signer, struct slice id, struct body *body, struct headers *headers,
                 struct arena *arena, struct signing *signing)
{
    struct slice timestamp = arena_format(arena, "%" PRId64, wall_now() / SECOND_MS);
    set_header(headers, arena, SLICE("webhook-id"), arena_copy(arena, id));
    set_header(headers, arena, SLICE("webhook-timestamp"), timestamp);

    struct slice bytes = {0};
    if (body_in_memory(body, &bytes) && bytes.length <= LARGEST_ON_LOOP) {
        if (!signer->macs.count)
            signer->macs = macs_new(signer->secrets);
        macs_begin(&signer->macs, id, timestamp);
        macs_add(&signer->macs, bytes);
        set_signatures(&signer->macs, headers, arena);
        return true;
    }
    signing->job = NEW(struct signing_job);
    *signing->job = (struct signing_job){
        .macs = macs_new(signer->secrets),
        .body = body_retain(body),
        .signing = signing,
        .headers = headers,
        .arena = arena,
    };
    macs_begin(&signing->job->macs, id, timestamp);
    loop_work(&signing->job->work, hash_body, body_hashed);
    return false;
}

void signing_cancel(struct signing *signing)
{
    if (signing->job)
        signing->job->cancelled = true;
    signing->job = NULL;
}
