#include "proxy/cli/serve.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "policy/value/memory.h"
#include "proxy/admin/admin.h"
#include "proxy/cli/options.h"
#include "proxy/cli/signals.h"
#include "proxy/cli/source.h"
#include "proxy/io/log.h"
#include "proxy/observe/audit.h"
#include "proxy/observe/exporter.h"
#include "proxy/registry/registry.h"
#include "proxy/routes/front.h"
#include "proxy/runs/runs.h"
#include "proxy/share/share.h"
#include "proxy/store/seal/keys.h"

/* With fewer, libuv may abort, and a missing descriptor would pass for a fault in the configuration. */
enum {
    FEWEST_DESCRIPTORS = 16
};

/* Core dumps are collected and shipped, and would hold every credential. Unlike a limit on their size, the
 * filter holds for those that are piped to a program too. It leaves the registers. */
static void keep_memory_out_of_core_dumps(void)
{
    FILE *filter = fopen("/proc/self/coredump_filter", "we");
    if (!filter)
        return;
    (void)fputs("0", filter);
    (void)fclose(filter);
}

/* The usual soft limit of 1,024 is there for programs that call select(), which this one never does. */
static bool raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return true;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_max >= FEWEST_DESCRIPTORS;
}

static void log_configuration(const char *event, const struct settings *settings)
{
    cJSON *fields = cJSON_CreateObject();
    cJSON_AddStringToObject(fields, "version", POSTERN_VERSION);
    json_add_integer(fields, "connections", (int64_t)settings->connection_count);
    json_add_integer(fields, "functions", (int64_t)settings->function_count);
    log_event(LOG_LEVEL_INFO, event, fields);
}

static void on_reloaded(struct reload reload)
{
    exporter_configure(reload.settings);
    registry_reload(reload);
    log_configuration("reloaded", reload.settings);
}

/* The listeners come first: taking up runs has effects that a start which then fails should not have. */
static bool start(struct config *config, struct settings *settings)
{
    SCOPED(buffer_release) struct buffer error = {0};
    keys_set(settings->store_keys);
    registry_open(settings);
    exporter_configure(settings);
    signals_open(config);
    if (!front_open(&error) || !admin_open(&settings->admin, &error) || !runs_open(&error) ||
        !share_open(settings->store, registry_start_sharing, &error)) {
        log_message(LOG_LEVEL_ERROR, "start_failed", "%s", error.data);
        return false;
    }
    config_watch(config, on_reloaded);
    admin_set_ready(true);
    log_configuration("ready", settings);
    return true;
}

/* Each part closes before those that it uses. */
static void stop(struct config *config)
{
    mono_ms began = loop_now();
    config_free(config);
    front_close();
    admin_close();
    audit_close();
    credentials_close();
    runs_close();
    registry_close();
    share_close();
    signals_close();
    exporter_close(began);
    upstream_close();
    loop_close();
}

static int serve(const struct config_source *source)
{
    SCOPED(buffer_release) struct buffer errors = {0};
    signals_hold();
    keep_memory_out_of_core_dumps();
    int error = raise_descriptor_limit() ? loop_open() : UV_EMFILE;
    if (error) {
        (void)fprintf(stderr, "postern: cannot start the event loop: %s\n", uv_strerror(error));
        return EXIT_FAILURE;
    }
    upstream_open(); /* first, since libcurl reads the configuration's URLs */
    struct config *config = config_new(source);
    struct settings *settings = config_load(config, &errors);
    if (!settings) {
        (void)fputs(errors.data, stderr);
        config_free(config);
        upstream_close();
        loop_close();
        return EXIT_USAGE;
    }
    log_open();
    bool started = start(config, settings);
    if (started)
        loop_run();
    stop(config);
    if (started)
        log_members(LOG_LEVEL_INFO, "stopped", SLICE(""));
    log_close();
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}

int serve_command(int argc, char **argv)
{
    return with_config_source("serve",
                              "Take calls and deliver them, until SIGTERM. SIGHUP reloads the configuration.",
                              "  postern serve --config /etc/postern/postern.json\n"
                              "  postern serve --connect github=https://api.github.com\n",
                              argc, argv, serve);
}
