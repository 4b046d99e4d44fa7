#include "proxy/cli/rekey.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "policy/settings/location.h"
#include "proxy/cli/client.h"
#include "proxy/cli/options.h"
#include "proxy/cli/output.h"
#include "proxy/config/config.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/batch.h"
#include "proxy/store/engine/opening.h"
#include "proxy/store/seal/rekey.h"
#include "proxy/store/seal/sealers.h"

#define COMMAND "store rekey"

enum {
    HELD_UP_MS = 20
};

static void print_progress(struct rekey_counts counts, const char *what)
{
    (void)fprintf(stderr, "%" PRId64 " rows read and %" PRId64 " values sealed; now at %s\n", counts.rows,
                  counts.sealed, what);
}

static int print_success(struct rekey_counts counts)
{
    say("Read %" PRId64 " rows and sealed %" PRId64
        " values. Everything is sealed with the key " KEY_ID_FORMAT ", and storeKey needs no other.",
        counts.rows, counts.sealed, keys_first());
    return EXIT_SUCCESS;
}

/* ---- Through the Postern that has the folder ---- */

static int ask_postern(struct target_flags where)
{
    SCOPED(client_close) struct client client = {0};
    if (!client_open(&client, TARGET_LISTEN, where))
        return EXIT_USAGE;
    const struct client_request request = {
        .method = "POST",
        .target = arena_format(&client.arena, "/_runs/rekey?key=" KEY_ID_FORMAT, keys_first()),
        .patience_ms = HOUR_MS, /* the last step copies the whole file */
    };
    for (;;) {
        SCOPED(json_release) cJSON *progress = client_fetch(&client, &request, "done");
        if (!progress)
            return EXIT_FAILURE;
        struct rekey_counts counts = {number_at(progress, "rows"), number_at(progress, "sealed")};
        if (cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(progress, "done")))
            return print_success(counts);
        print_progress(counts, text_at(progress, "at"));
    }
}

static bool is_in_use(const char *folder)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool locked = flock(descriptor, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    close(descriptor);
    return locked;
}

/* ---- By itself ---- */

static struct database *open_store(struct secret location, struct buffer *error)
{
    struct database *database = database_open_as_it_is(location, error);
    if (!database)
        return NULL;
    sealers_open(database);
    ledger_open(database);
    if (!sql_failed(database))
        database->engine->commit(database);
    return database_unless_failed(database, location, error);
}

static int take_steps(struct database *database)
{
    SCOPED(rekey_release) struct rekey rekey = {0};
    struct store_status status = {0};
    for (mono_ms print_at = since_boot() + SECOND_MS; rekey.stage != REKEY_OVER;) {
        struct store_jobs jobs = STAILQ_HEAD_INITIALIZER(jobs);
        STAILQ_INSERT_TAIL(&jobs, &rekey.job, link);
        rekey_prepare(&rekey);
        batch_work(database, &jobs, &status);
        if (rekey.job.result != STORE_OK) {
            complain("The store failed: %s. Nothing is lost; run this again.", status.error);
            return EXIT_FAILURE;
        }
        rekey_advance(&rekey);
        if (rekey.held_up)
            poll(NULL, 0, HELD_UP_MS);
        if (since_boot() >= print_at) {
            print_at = since_boot() + SECOND_MS;
            print_progress(rekey.counts, rekey_what(&rekey));
        }
    }
    if (!rekey.obstacle.length)
        return print_success(rekey.counts);
    complain("Not everything is sealed: %s.", rekey.obstacle.data);
    return EXIT_FAILURE;
}

static int work_alone(struct secret location)
{
    SCOPED(buffer_release) struct buffer error = {0};
    struct database *database = open_store(location, &error);
    if (!database) {
        complain("%s", error.data);
        return EXIT_FAILURE;
    }
    int status = take_steps(database);
    database_close(database, true);
    return status;
}

/* ---- The command ---- */

static int rekey_store(const struct settings *settings, struct target_flags where)
{
    if (!settings->store_keys.count)
        return usage_error(COMMAND, "%s sets no \"storeKey\"", where.config);
    keys_set(settings->store_keys);
    if (location_is_folder(settings->store) && is_in_use(settings->store.revealed.data))
        return ask_postern(where);
    return work_alone(settings->store);
}

int rekey_command(int argc, char **argv)
{
    static const char *const keys[] = {"store", "storeKey", NULL};
    struct target_flags where = {0};
    struct config_source source = {.only = keys};
    const struct flag flags[] = {
        {"config", "FILE", "The configuration, with storeKey (default: $POSTERN_CONFIG)",
         .value = &where.config},
        {"store", "STORE", "The store, if Postern is given it with this flag", .value = &source.store},
        {"listen", "ADDRESS", "Where the Postern that has the folder takes calls, if not as configured",
         .value = &where.address},
    };
    const struct usage usage = {
        COMMAND,
        .summary =
            "Seal all that the store holds with the first key of storeKey, while Postern runs or not. It is\n"
            "safe to stop, and to run again.",
        .examples = "  postern store rekey --config /etc/postern/postern.json\n",
        .flags = flags,
        .flag_count = COUNT_OF(flags),
    };
    struct parsed_options parsed = options_parse(&usage, argc, argv);
    if (!parsed.proceed)
        return parsed.exit_status;
    source.file = where.config = where.config ? where.config : getenv("POSTERN_CONFIG");
    if (!source.file || !source.file[0])
        return usage_error(COMMAND, COMMAND " needs --config FILE or POSTERN_CONFIG");

    SCOPED(buffer_release) struct buffer errors = {0};
    struct config *config = config_new(&source);
    struct settings *settings = config_load(config, &errors);
    config_free(config);
    if (!settings) {
        (void)fputs(errors.data, stderr);
        return EXIT_USAGE;
    }
    int status = rekey_store(settings, where);
    settings_free(settings);
    return status;
}
