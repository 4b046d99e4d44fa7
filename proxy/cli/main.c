/* The table of commands. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proxy/cli/allocators.h"
#include "proxy/cli/audit.h"
#include "proxy/cli/check.h"
#include "proxy/cli/health.h"
#include "proxy/cli/options.h"
#include "proxy/cli/runs/runs.h"
#include "proxy/cli/schema.h"
#include "proxy/cli/serve.h"
#include "proxy/cli/status.h"
#include "proxy/cli/store.h"
#include "proxy/cli/tenants/tenants.h"
#include "proxy/store/store.h"

static const struct command {
    const char *name;
    const char *summary;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"serve", "Take calls and deliver them", serve_command},
    {"check", "Check a configuration", check_command},
    {"schema", "Print the JSON Schema of the configuration", schema_command},
    {"health", "Exit with 0 if Postern is ready", health_command},
    {"status", "Show which API is failing, and why", status_command},
    {"runs", "List, wait for, replay and cancel runs", runs_command},
    {"tenants", "List, add, change and delete tenants", tenants_command},
    {"audit", "List the calls that were not delivered", audit_command},
    {"store", "Look after the store", store_command},
};

static int print_help(void)
{
    printf("Postern is an HTTP sidecar. It delivers a service's calls to APIs, with credentials, repeats and "
           "limits.\n\n"
           "Usage: postern COMMAND [OPTIONS]\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        printf("  %-10s %s\n", commands[i].name, commands[i].summary);
    printf("\n'postern COMMAND --help' describes a command, and 'postern --version' prints the version.\n\n"
           "Examples:\n"
           "  postern serve --connect github=https://api.github.com\n"
           "  curl http://localhost:7070/github/zen\n"
           "  postern check --config postern.json\n");
    return EXIT_SUCCESS;
}

static int dispatch(int argc, char **argv)
{
    if (argc == 0)
        return usage_error(NULL, "a command is needed, such as 'serve'");
    const char *name = argv[0];
    if (strcmp(name, "help") == 0 && argc > 1 && strcmp(argv[1], "help") != 0)
        return dispatch(2, (char *[]){argv[1], (char[]){"--help"}, NULL});
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0)
        return print_help();
    if (strcmp(name, "--version") == 0) {
        puts("postern " POSTERN_VERSION);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(argc, argv);
    if (name[0] == '-')
        return usage_error(NULL, "a command, such as 'serve', must come before %.*s", (int)strcspn(name, "="),
                           name);
    return usage_error(NULL, "unknown command '%s'", name);
}

int main(int argc, char **argv)
{
    allocators_install();
    int status = dispatch(GREATER(argc - 1, 0), argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("postern: cannot write to standard output");
        status = EXIT_FAILURE;
    }
    if (store_left_a_thread())
        _exit(status);
    return status;
}
