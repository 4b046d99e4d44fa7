#include "proxy/cli/schema.h"

#include <stdio.h>
#include <stdlib.h>

#include "policy/settings/describe/describe.h"
#include "proxy/cli/openapi/openapi.h"
#include "proxy/cli/options.h"

int schema_command(int argc, char **argv)
{
    bool markdown = false;
    bool openapi = false;
    const struct flag flags[] = {
        {"markdown", NULL, "Print the manual's reference page instead", .set = &markdown},
        {"openapi", NULL, "Print an OpenAPI description of Postern's own routes instead", .set = &openapi},
    };
    const struct usage usage = {"schema", .summary = "Print the JSON Schema of the configuration.",
                                .examples = "  postern schema > postern.schema.json\n"
                                            "  postern schema --openapi > postern.openapi.json\n",
                                .flags = flags, .flag_count = COUNT_OF(flags)};
    struct parsed_options parsed = options_parse(&usage, argc, argv);
    if (!parsed.proceed)
        return parsed.exit_status;
    if (markdown && openapi)
        return usage_error(usage.command, "give either --markdown or --openapi");

    SCOPED(buffer_release) struct buffer text = {0};
    if (markdown)
        describe_as_markdown(&text);
    else if (openapi)
        describe_as_openapi(&text);
    else
        describe_as_schema(&text);
    (void)fputs(text.data, stdout); /* main() reports a failed write */
    return EXIT_SUCCESS;
}
