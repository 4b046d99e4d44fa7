/* Watching is a stat() of each file every second. Unlike inotify, that sees through any chain of symbolic
 * links, bind mounts and network file systems. A few local files are looked at on the loop, where the kernel
 * answers from memory, so no thread starts until something changes. */
#include "proxy/config/config.h"

#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/config/loader.h"
#include "proxy/io/log.h"
#include "proxy/io/timer.h"

enum {
    LOOK_EVERY_MS = 1000,
    /* A change is taken up once the files look the same twice, so that none is caught half-written or
     * missing for a moment; or after this many looks, so that it is never later than 5 seconds. */
    MOST_UNSETTLED_LOOKS = 3,
    MOST_FILES_ON_LOOP = 64,
    MOST_LOAD_ATTEMPTS = 3,
    MOST_TOLD_BYTES = 8192, /* of a bad reload's errors */
};

/* What a worker thread hands back. */
struct attempt {
    struct reload reload;
    struct files files;
    struct buffer errors;
    struct buffer restart_keys;
};

struct config {
    const struct config_source *source;
    struct started *started;
    struct settings *settings; /* of the last good load */
    void (*reloaded)(struct reload reload);
    struct files files; /* of the last load, good or bad: only a change to these can change its result */
    struct timer timer;
    uint64_t seen; /* the files' fingerprint at the last look */
    int unsettled_looks;
    bool asked;   /* config_reload() awaits its turn */
    bool quietly; /* this load only repeats one that was unlucky */
    bool freed;

    bool working; /* while it is, the worker may read `files` and owns what follows */
    uv_work_t work;
    uint64_t fingerprint;
    struct attempt attempt;
};

static struct reload_troubles troubles;

const struct reload_troubles *config_troubles(void)
{
    return &troubles;
}

static void note_trouble(struct reload_trouble *trouble, struct slice text)
{
    buffer_release(&trouble->text);
    if (text.length)
        buffer_append(&trouble->text, slice_take(text, MOST_TOLD_BYTES));
    if (!text.length || !trouble->since)
        trouble->since = text.length ? loop_now() : 0;
}

struct config *config_new(const struct config_source *source)
{
    struct config *config = NEW(struct config);
    config->source = source;
    return config;
}

void reload_release(struct reload *reload)
{
    router_free(reload->router);
    settings_free(reload->settings);
    buffer_release(&reload->changes);
    *reload = (struct reload){0};
}

static void release_attempt(struct attempt *attempt)
{
    reload_release(&attempt->reload);
    files_release(&attempt->files);
    buffer_release(&attempt->errors);
    buffer_release(&attempt->restart_keys);
}

void config_free(struct config *config)
{
    if (!config)
        return;
    timer_stop(&config->timer);
    config->freed = true;
    if (config->working)
        return;
    release_attempt(&config->attempt);
    files_release(&config->files);
    started_free(config->started);
    settings_free(config->settings);
    free(config);
}

static void remember(struct config *config, struct settings *settings)
{
    settings_free(config->settings);
    config->settings = settings_retain(settings);
}

struct settings *config_load(struct config *config, struct buffer *errors)
{
    assert(!config->reloaded);
    files_release(&config->files);
    config->files.takes_pipes = true;
    struct settings *settings = loader_load(config->source, NULL, NULL, &config->files, errors);
    started_free(config->started);
    config->started = settings ? started_new(settings) : NULL;
    if (settings)
        remember(config, settings);
    return settings;
}

static struct config *owner_of(uv_work_t *work)
{
    return OWNER_OF(work, struct config, work);
}

static void start_work(struct config *config, uv_work_cb run, uv_after_work_cb done)
{
    timer_stop(&config->timer);
    config->working = true;
    loop_work(&config->work, run, done);
}

/* False if config_free() came meanwhile, and has now been carried out. */
static bool end_work(struct config *config)
{
    config->working = false;
    if (!config->freed)
        return true;
    config_free(config);
    return false;
}

static void look(struct timer *timer);
static void start_load(struct config *config);

static void go_on(struct config *config)
{
    if (config->asked)
        start_load(config);
    else if (config->files.count)
        timer_start(&config->timer, LOOK_EVERY_MS, look);
}

/* Loads again if a file changed under it: a certificate and its key must come from the same moment. */
static void load_off_loop(uv_work_t *work)
{
    struct config *config = owner_of(work);
    struct attempt *attempt = &config->attempt;
    struct reload *reload = &attempt->reload;
    for (int i = 0; i < MOST_LOAD_ATTEMPTS; i++) {
        release_attempt(attempt);
        reload->settings =
            loader_load(config->source, config->started, config->settings, &attempt->files, &attempt->errors);
        if (files_fingerprint(&attempt->files) == attempt->files.fingerprint)
            break;
    }
    if (!reload->settings)
        return;
    started_impose(config->started, reload->settings, &attempt->restart_keys);
    reload->router = router_new(reload->settings);
    settings_list_changes(reload->settings, config->settings, PART_ENVIRONMENT, &reload->changes);
    settings_list_changes(reload->settings, config->settings, PART_CONNECTION, &reload->changes);
}

static void log_failure(struct slice errors)
{
    errors.length--; /* the last line feed */
    log_message(LOG_LEVEL_ERROR, "reload_failed", "nothing has changed, because of:\n%.*s%s",
                SLICE_ARGS(slice_take(errors, MOST_TOLD_BYTES)),
                errors.length > MOST_TOLD_BYTES ? "...\n`postern check` lists the rest" : "");
}

static void loaded(uv_work_t *work, int status)
{
    (void)status;
    struct config *config = owner_of(work);
    if (!end_work(config))
        return;
    struct attempt *attempt = &config->attempt;
    struct reload reload = attempt->reload;
    troubles.file = config->source->file;
    note_trouble(&troubles.errors, reload.settings ? SLICE("") : buffer_slice(&attempt->errors));
    if (reload.settings)
        note_trouble(&troubles.restart_keys, buffer_slice(&attempt->restart_keys));
    else if (!(config->quietly && attempt->files.unlucky))
        log_failure(buffer_slice(&attempt->errors));
    if (attempt->restart_keys.length)
        log_message(LOG_LEVEL_WARNING, "restart_needed", "these change only on restart: %s",
                    attempt->restart_keys.data);

    files_release(&config->files);
    config->files = attempt->files;
    config->seen = config->files.fingerprint;
    attempt->files = (struct files){0};
    attempt->reload = (struct reload){0};
    release_attempt(attempt);
    if (reload.settings) {
        remember(config, reload.settings); /* first, so that the old ones are not freed here, on the loop */
        config->reloaded(reload);
    }
    go_on(config);
}

static void start_load(struct config *config)
{
    config->quietly = !config->asked && config->seen == config->files.fingerprint;
    config->asked = false;
    config->unsettled_looks = 0;
    start_work(config, load_off_loop, loaded);
}

static void judge(struct config *config, uint64_t fingerprint)
{
    bool changed = fingerprint != config->files.fingerprint;
    bool settled = fingerprint == config->seen;
    config->seen = fingerprint;
    config->unsettled_looks = changed ? config->unsettled_looks + 1 : 0;
    if (changed ? settled || config->unsettled_looks >= MOST_UNSETTLED_LOOKS : config->files.unlucky)
        start_load(config);
    else
        go_on(config);
}

static void look_off_loop(uv_work_t *work)
{
    struct config *config = owner_of(work);
    config->fingerprint = files_fingerprint(&config->files);
}

static void looked(uv_work_t *work, int status)
{
    (void)status;
    struct config *config = owner_of(work);
    if (end_work(config))
        judge(config, config->fingerprint);
}

static void look(struct timer *timer)
{
    struct config *config = OWNER_OF(timer, struct config, timer);
    if (config->files.remote || config->files.count > MOST_FILES_ON_LOOP)
        start_work(config, look_off_loop, looked);
    else
        judge(config, files_fingerprint(&config->files));
}

void config_watch(struct config *config, void (*reloaded)(struct reload reload))
{
    assert(config->started && !config->reloaded);
    config->reloaded = reloaded;
    config->seen = config->files.fingerprint;
    go_on(config);
}

void config_reload(struct config *config)
{
    config->asked = true;
    if (config->reloaded && !config->working)
        start_load(config);
}
