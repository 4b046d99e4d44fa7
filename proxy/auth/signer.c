#include "proxy/auth/signer.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "certs/webhook.h"
#include "policy/aws/request.h"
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
    const struct connection_settings *settings;

    /* These are made at first use. */
    struct macs macs;
    struct sigv4_hasher *hasher;
    struct sigv4 *sigv4;
};

/* All that is made of one reading of a body. */
struct reading {
    struct macs macs;
    struct sigv4_hasher *hasher; /* NULL if its hash is not needed, or is known */

    /* The owner's, so not to be touched once it has cancelled. */
    struct signing *signing;
    struct headers *headers;
    struct arena *arena;
};

struct signing_job {
    uv_work_t work;
    struct reading reading;
    struct body *body;
    bool read_whole;
    atomic_bool cancelled;
};

static struct macs macs_new(const struct webhook_secrets *secrets)
{
    if (secrets->count == 0)
        return (struct macs){0};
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

struct signer *signer_new(const struct connection_settings *settings)
{
    if (settings->sign_secrets.count == 0 && settings->auth.type != AUTH_AWS)
        return NULL;
    struct signer *signer = NEW(struct signer);
    signer->settings = settings;
    return signer;
}

void signer_free(struct signer *signer)
{
    if (!signer)
        return;
    macs_release(&signer->macs);
    sigv4_hasher_free(signer->hasher);
    sigv4_free(signer->sigv4);
    free(signer);
}

static void reading_begin(const struct reading *reading, struct slice id)
{
    if (reading->macs.count == 0)
        return;
    struct slice timestamp = arena_format(reading->arena, "%" PRId64, wall_now() / SECOND_MS);
    headers_set(reading->headers, reading->arena, SLICE("webhook-id"), arena_copy(reading->arena, id));
    headers_set(reading->headers, reading->arena, SLICE("webhook-timestamp"), timestamp);
    for (size_t i = 0; i < reading->macs.count; i++)
        webhook_begin(reading->macs.items[i], id, timestamp);
}

static void reading_add(const struct reading *reading, struct slice bytes)
{
    for (size_t i = 0; i < reading->macs.count; i++)
        webhook_add(reading->macs.items[i], bytes);
    if (reading->hasher)
        sigv4_hasher_add(reading->hasher, bytes);
}

static void reading_finish(const struct reading *reading)
{
    if (reading->hasher)
        reading->signing->body_hash = sigv4_hasher_finish(reading->hasher);
    struct slice list = {0};
    for (size_t i = 0; i < reading->macs.count; i++) {
        struct webhook_signature signature = webhook_finish(reading->macs.items[i]);
        list = ARENA_JOIN(reading->arena, list, i ? SLICE(" ") : SLICE(""), slice_of(signature.text));
    }
    if (list.length)
        headers_set(reading->headers, reading->arena, SLICE("webhook-signature"), list);
}

static void hash_body(uv_work_t *work)
{
    struct signing_job *job = OWNER_OF(work, struct signing_job, work);
    char piece[64 * KIB];
    for (int64_t offset = 0; offset < body_length(job->body);) {
        ssize_t count = body_read_blocking(job->body, offset, piece, sizeof piece);
        if (count <= 0 || job->cancelled)
            return;
        reading_add(&job->reading, (struct slice){piece, (size_t)count});
        offset += count;
    }
    job->read_whole = true;
}

static void body_hashed(uv_work_t *work, int status)
{
    (void)status;
    struct signing_job *job = OWNER_OF(work, struct signing_job, work);
    if (!job->cancelled) {
        struct signing *signing = job->reading.signing;
        if (job->read_whole)
            reading_finish(&job->reading);
        signing->job = NULL;
        signing->done(signing, job->read_whole);
    }
    macs_release(&job->reading.macs);
    sigv4_hasher_free(job->reading.hasher);
    body_free(job->body);
    free(job);
}

bool signer_begin(struct signer *signer, struct slice id, struct upstream_request *request,
                  struct arena *arena, struct signing *signing)
{
    const struct webhook_secrets *secrets = &signer->settings->sign_secrets;
    bool hashes = signer->settings->auth.type == AUTH_AWS && !signing->body_hash.text[0] &&
                  !aws_payload_word(&request->headers).length;
    if (!hashes && !secrets->count)
        return true;

    struct reading reading = {.signing = signing, .headers = &request->headers, .arena = arena};
    struct slice bytes = {0};
    if (body_in_memory(request->body, &bytes) && bytes.length <= LARGEST_ON_LOOP) {
        if (!signer->macs.count)
            signer->macs = macs_new(secrets);
        if (hashes && !signer->hasher)
            signer->hasher = sigv4_hasher_new();
        reading.macs = signer->macs;
        reading.hasher = hashes ? signer->hasher : NULL;
        reading_begin(&reading, id);
        reading_add(&reading, bytes);
        reading_finish(&reading);
        return true;
    }
    reading.macs = macs_new(secrets);
    reading.hasher = hashes ? sigv4_hasher_new() : NULL;
    reading_begin(&reading, id);
    signing->job = NEW(struct signing_job);
    *signing->job = (struct signing_job){.reading = reading, .body = body_retain(request->body)};
    loop_work(&signing->job->work, hash_body, body_hashed);
    return false;
}

static void sign_for_aws(struct signer *signer, struct secret keys, struct upstream_request *request,
                         struct arena *arena, const struct signing *signing)
{
    const struct aws_settings *aws = &signer->settings->auth.aws;
    if (!signer->sigv4)
        signer->sigv4 = sigv4_new(aws->region, aws->service);
    bool is_s3 = aws_is_s3(aws->service);
    request->target = aws_target_to_send(request->target, is_s3, arena);
    struct slice word = aws_payload_word(&request->headers);
    struct aws_request signed_request = {
        .method = request->method,
        .authority = signer->settings->base_url.authority,
        .target = request->target,
        .headers = &request->headers,
        .payload_hash = word.length ? word : slice_of(signing->body_hash.text),
        .is_s3 = is_s3,
    };
    sigv4_sign(signer->sigv4, aws_keys_split(keys), &signed_request, wall_now(), &request->headers, arena);
}

void signer_authorize(struct signer *signer, const struct auth_settings *auth, struct secret credential,
                      struct upstream_request *request, struct arena *arena, const struct signing *signing)
{
    if (auth->type == AUTH_AWS)
        sign_for_aws(signer, credential, request, arena, signing);
    else
        headers_add(&request->headers, arena, auth->header, arena_copy(arena, credential.revealed));
}

void signing_cancel(struct signing *signing)
{
    if (signing->job)
        signing->job->cancelled = true;
    signing->job = NULL;
}
