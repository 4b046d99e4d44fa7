#include "proxy/store/engine/postgres/system_roots.h"

#include <openssl/x509.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/postgres/libpq.h"

enum {
    KNOWS_SYSTEM_ROOTS = 160000
};

/* From the URL, a service file, the environment and the defaults. libpq gathers them only for a connection,
 * so it is asked for one that it must turn down before it uses the network. */
static PQconninfoOption *options_in_force(const char *url)
{
    static const char *const names[] = {"dbname", "target_session_attrs", NULL};
    PGconn *never =
        memory_checked(libpq.connectdbParams(names, (const char *[]){url, "invalid", NULL}, true));
    PQconninfoOption *options = memory_checked(libpq.conninfo(never));
    libpq.finish(never);
    return options;
}

static struct slice value_of(const PQconninfoOption *options, const char *name)
{
    while (options && options->keyword && strcmp(options->keyword, name) != 0)
        options++;
    return slice_of(options ? options->val : NULL);
}

const char *system_roots_bundle(const char *url)
{
    if (libpq.libVersion() >= KNOWS_SYSTEM_ROOTS)
        return NULL;
    PQconninfoOption *options = options_in_force(url);
    bool wanted = slice_equals(value_of(options, "sslrootcert"), SLICE("system"));
    libpq.conninfoFree(options);
    if (!wanted)
        return NULL;
    const char *chosen = getenv(X509_get_default_cert_file_env());
    return chosen && *chosen ? chosen : X509_get_default_cert_file();
}

static bool names_a_mode(const char *url)
{
    PQconninfoOption *options = libpq.conninfoParse(url, NULL);
    bool named = value_of(options, "sslmode").length || getenv("PGSSLMODE");
    libpq.conninfoFree(options);
    return named;
}

bool system_roots_check_mode(const char *url, struct buffer *error)
{
    if (!system_roots_bundle(url))
        return true;
    PQconninfoOption *options = options_in_force(url);
    struct slice mode = value_of(options, "sslmode");
    bool is_default = slice_equals(mode, SLICE("prefer")) && !names_a_mode(url);
    bool fits = is_default || slice_equals(mode, SLICE("verify-full"));
    if (!fits)
        buffer_format(error, "sslrootcert=system needs sslmode=verify-full, not \"%.*s\"", SLICE_ARGS(mode));
    libpq.conninfoFree(options);
    return fits;
}
