#include "proxy/config/loader.h"

#include <stdlib.h>

#include "certs/check.h"
#include "policy/settings/load.h"
#include "policy/settings/read/text.h"
#include "policy/settings/tenant.h"
#include "policy/value/memory.h"

#define MOST_CONFIGURATION_BYTES (64 * MIB)
#define MOST_NAMED_FILE_BYTES (4 * MIB)

struct machine {
    struct surroundings surroundings;
    struct files *files;
};

static const char *variable(const char *name)
{
    return getenv(name);
}

static const char *read_file(struct surroundings *surroundings, const char *path, struct buffer *bytes)
{
    struct machine *machine = OWNER_OF(surroundings, struct machine, surroundings);
    return files_read(machine->files, path, MOST_NAMED_FILE_BYTES, bytes);
}

static const char *check(enum material material, struct slice text, struct slice certificate)
{
    switch (material) {
    case MATERIAL_CERTIFICATES:
        return certs_check_certificates(text);
    case MATERIAL_KEY:
        return certs_check_key((struct secret){text}, certificate);
    case MATERIAL_JWT_KEY:
        return certs_check_jwt_key((struct secret){text});
    case MATERIAL_WEBHOOK_SECRET:
        return certs_check_webhook_secret((struct secret){text});
    }
    abort();
}

struct settings *loader_load(const struct config_source *source, const struct started *started,
                             const struct settings *previous, struct files *files, struct buffer *errors)
{
    assert(source->file || source->connect_count);
    SCOPED(buffer_release_secret) struct buffer text = {0};
    const char *problem =
        source->file ? files_read(files, source->file, MOST_CONFIGURATION_BYTES, &text) : NULL;
    if (problem) {
        buffer_format(errors, "%s: %s\n", source->file, problem);
        return NULL;
    }
    struct machine machine = {.surroundings = {variable, read_file, check}, .files = files};
    struct settings_input input = {
        .file = source->file,
        .text = buffer_slice(&text),
        .overrides = {source->connects, source->connect_count, source->listen, source->admin, source->store},
        .surroundings = &machine.surroundings,
        .started = started,
        .previous = previous,
        .only = source->only,
    };
    struct settings *settings = settings_load(&input, errors);
    memory_give_back(); /* the document was larger than the settings */
    return settings;
}

const struct connection_settings *config_fill_pattern(const struct connection_settings *pattern,
                                                      struct tenant_identity tenant, struct secret values,
                                                      struct buffer *problem)
{
    return tenant_settings_new(pattern, tenant, values, &(struct surroundings){variable, NULL, check},
                               problem);
}

bool config_read_secret(const char *path, struct buffer *value)
{
    SCOPED(files_release) struct files files = {0};
    SCOPED(buffer_release_secret) struct buffer bytes = {0};
    if (files_read(&files, path, MOST_NAMED_FILE_BYTES, &bytes))
        return false;
    struct slice text = buffer_slice(&bytes);
    if (text_of_value_file(&text))
        return false;
    buffer_append(value, text);
    return true;
}
