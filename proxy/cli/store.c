#include "proxy/cli/store.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "policy/settings/location.h"
#include "proxy/cli/options.h"
#include "proxy/cli/rekey.h"
#include "proxy/store/copy.h"
#include "proxy/store/repair/repair.h"

static void print_progress(struct copy_progress progress)
{
    (void)fprintf(stderr, "%" PRId64 " of %" PRId64 " %s\n", progress.copied, progress.total, progress.what);
}

static int copy_store(const char *folder, struct secret url)
{
    if (!location_is_folder((struct secret){slice_of(folder)}) || !location_is_url(url))
        return usage_error("store copy", "FROM must be a store's folder, and TO a postgresql:// URL");
    SCOPED(buffer_release) struct buffer error = {0};
    if (!store_copy(folder, url, print_progress, &error)) {
        (void)fprintf(stderr, "postern: %s\n", error.data);
        return EXIT_FAILURE;
    }
    printf("Copied. Set \"store\" to the URL. %s is marked as moved, and no Postern will start on it.\n",
           folder);
    return EXIT_SUCCESS;
}

static int copy(int argc, char **argv)
{
    const struct usage usage = {
        "store copy",
        "FROM TO",
        .summary = "Copy the store of a stopped Postern from its folder to an empty PostgreSQL store, all or "
                   "nothing.",
        .examples =
            "  PGPASSWORD=... postern store copy /var/lib/postern postgresql://postern@db.internal/app\n",
        .least_operands = 2,
        .most_operands = 2,
    };
    struct parsed_options parsed = options_parse(&usage, argc, argv);
    return parsed.proceed ? copy_store(parsed.operands[0], (struct secret){slice_of(parsed.operands[1])})
                          : parsed.exit_status;
}

static int repair_store(const char *folder)
{
    if (!location_is_folder((struct secret){slice_of(folder)}))
        return usage_error("store repair", "FOLDER must be a store's folder");
    SCOPED(buffer_release) struct buffer report = {0};
    SCOPED(buffer_release) struct buffer error = {0};
    if (!store_repair(folder, &report, &error)) {
        (void)fprintf(stderr, "postern: %s\n", error.data);
        return EXIT_FAILURE;
    }
    printf("%s", report.data);
    return EXIT_SUCCESS;
}

static int repair(int argc, char **argv)
{
    const struct usage usage = {
        "store repair",
        "FOLDER",
        .summary =
            "Save all that can be read of a stopped Postern's damaged store, and say what is gone. The "
            "original is kept in the folder.",
        .examples = "  postern store repair /var/lib/postern\n",
        .least_operands = 1,
        .most_operands = 1,
    };
    struct parsed_options parsed = options_parse(&usage, argc, argv);
    return parsed.proceed ? repair_store(parsed.operands[0]) : parsed.exit_status;
}

static const struct {
    const char *name;
    const char *operands;
    const char *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"copy", "FROM TO", "Copy a store from its folder to PostgreSQL", copy},
    {"rekey", "", "Seal everything with the first key of storeKey", rekey_command},
    {"repair", "FOLDER", "Save what can be read of a damaged store", repair},
};

static int print_help(void)
{
    printf("Usage: postern store COMMAND\n\nLook after the store.\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-6s %-10s %s\n", commands[i].name, commands[i].operands, commands[i].summary);
    printf("\n'postern store COMMAND --help' describes a command.\n");
    return EXIT_SUCCESS;
}

int store_command(int argc, char **argv)
{
    if (argc < 2)
        return usage_error("store", "'store' must be followed by a command, such as 'copy'");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return print_help();
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(argv[1], commands[i].name) == 0)
            return commands[i].run(argc - 1, argv + 1);
    return usage_error("store", "unknown command 'store %s'", argv[1]);
}
