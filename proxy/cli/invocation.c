#include "proxy/cli/invocation.h"

#include "proxy/cli/output.h"

static void add_shared_flags(struct invocation *invocation, enum target_role role, struct usage *usage)
{
    const struct flag admin = ADMIN_FLAG(invocation->where);
    const struct flag listen = LISTEN_FLAG(invocation->where);
    const struct flag shared[] = {
        {"json", NULL, "Print JSON", .set = &invocation->json},
        role == TARGET_ADMIN ? admin : listen,
        CONFIG_FLAG(invocation->where),
    };
    struct flag *flags =
        ARENA_NEW(&invocation->client.arena, struct flag, usage->flag_count + COUNT_OF(shared));
    for (size_t i = 0; i < usage->flag_count; i++)
        flags[i] = usage->flags[i];
    memcpy(flags + usage->flag_count, shared, sizeof shared);
    usage->flags = flags;
    usage->flag_count += COUNT_OF(shared);
}

bool invocation_begin(struct invocation *invocation, enum target_role role, struct usage usage, int argc,
                      char **argv)
{
    add_shared_flags(invocation, role, &usage);
    struct parsed_options parsed = options_parse(&usage, argc, argv);
    invocation->exit_status = parsed.proceed ? EXIT_USAGE : parsed.exit_status;
    invocation->operand = parsed.operand_count ? parsed.operands[0] : NULL;
    invocation->second_operand = parsed.operand_count > 1 ? parsed.operands[1] : NULL;
    return parsed.proceed && client_open(&invocation->client, role, invocation->where);
}

void invocation_end(struct invocation *invocation)
{
    buffer_release(&invocation->target);
    client_close(&invocation->client);
}

void invocation_print(struct invocation *invocation, const cJSON *object)
{
    if (invocation->json) {
        print_json(object);
        return;
    }
    const cJSON *field = NULL;
    cJSON_ArrayForEach (field, object)
        if (!cJSON_IsNull(field) && !cJSON_IsFalse(field))
            say("%-15s %s", field->string,
                cJSON_IsTrue(field) ? "true"
                                    : spell_member(&invocation->client.arena, object, field->string));
}
