#include "proxy/cli/group.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proxy/cli/options.h"

static int print_help(const struct group *group)
{
    printf("Usage: postern %s COMMAND [OPTIONS]\n\n%s\n\n", group->name, group->summary);
    for (size_t i = 0; i < group->member_count; i++)
        printf("  %-10s %s\n", group->members[i].name, group->members[i].summary);
    printf("\n'postern %s COMMAND --help' describes a command.\n\nExamples:\n%s", group->name,
           group->examples);
    return EXIT_SUCCESS;
}

int group_run(const struct group *group, int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0)
        return print_help(group);
    if (!name[0] || name[0] == '-')
        return group->members[0].run(argc, argv);
    for (size_t i = 0; i < group->member_count; i++)
        if (strcmp(name, group->members[i].name) == 0)
            return group->members[i].run(argc - 1, argv + 1);
    return usage_error(group->name, "unknown command '%s %s'", group->name, name);
}
