#include "proxy/store/engine/postgres/dial.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "policy/value/memory.h"
#include "proxy/store/engine/postgres/system_roots.h"
#include "proxy/store/engine/thread.h"

struct postgres_dial {
    struct buffer url;
    PGconn *connection;
    struct backend backend;
    pthread_t thread;
    _Atomic int owners;
};

static _Atomic bool any_abandoned;

/* libpq ends the password at the first `@` or `/`, and would show the rest of it as a host or a port. */
static bool has_stray_at_sign(struct slice url)
{
    struct slice rest = slice_skip(url, slice_find(url, '/') + 2);
    if (slice_find(rest, '@') < slice_find(rest, '/'))
        slice_cut(&rest, '@');
    return slice_find(rest, '@') < rest.length;
}

bool postgres_check_url(struct secret url, struct buffer *error)
{
    if (has_stray_at_sign(url.revealed)) {
        buffer_format(error, "its URL is not valid: in a name or a password, write @ as %%40 and / as %%2F");
        return false;
    }
    char *message = NULL;
    PQconninfoOption *options = libpq.conninfoParse(url.revealed.data, &message);
    libpq.conninfoFree(options);
    if (options)
        return system_roots_check_mode(url.revealed.data, error);
    /* The message goes on to quote the part of the URL that is wrong. */
    struct slice cause = slice_of(memory_checked(message));
    cause = slice_take(cause, LESSER(slice_find(cause, ':'), slice_find(cause, '\n')));
    buffer_format(error, "its URL is not valid: %.*s", SLICE_ARGS(cause));
    libpq.freemem(message);
    return false;
}

static void let_go(struct postgres_dial *dial)
{
    if (--dial->owners)
        return;
    libpq.finish(dial->connection);
    buffer_release_secret(&dial->url);
    free(dial);
}

/* The URL overrides what comes before it. */
static const char *const option_names[] = {"connect_timeout",
                                           "tcp_user_timeout",
                                           "target_session_attrs",
                                           "fallback_application_name",
                                           "dbname",
                                           "client_encoding",
                                           "sslrootcert",
                                           "sslmode",
                                           NULL};

struct option_values {
    const char *of[COUNT_OF(option_names)];
};

/* libpq passes over a value that is NULL. */
static struct option_values option_values(const char *url)
{
    const char *bundle = system_roots_bundle(url);
    return (struct option_values){
        {"5", "15000", "read-write", "postern", url, "UTF8", bundle, bundle ? "verify-full" : NULL}};
}

/* libpq keeps the SQLSTATE of a failed connect to itself, but prints it in a verbose message, whatever the
 * server's language. Only a connection that exists can be made verbose, and so it has to try again. */
static bool is_refused_again(PGconn *failed)
{
    /* A role, password or pg_hba.conf; a database; the right to connect; and PgBouncer, which has one code
     * for everything, but only one language. */
    static const char *const refusals[] = {":  28000: ",
                                           ":  28P01: ",
                                           ":  3D000: ",
                                           ":  42501: ",
                                           ":  08P01: SASL authentication failed",
                                           ":  08P01: password authentication failed",
                                           ":  08P01: no such "};
    libpq.setErrorVerbosity(failed, PQERRORS_VERBOSE);
    libpq.reset(failed);
    for (size_t i = 0; libpq.status(failed) != CONNECTION_OK && i < COUNT_OF(refusals); i++)
        if (strstr(libpq.errorMessage(failed), refusals[i]))
            return true;
    return false;
}

bool postgres_dial_was_refused(PGconn *failed, struct secret url)
{
    if (libpq.connectionNeedsPassword(failed))
        return true;
    struct option_values values = option_values(url.revealed.data);
    PGPing ping = libpq.pingParams(option_names, values.of, true);
    return ping == PQPING_NO_ATTEMPT || (ping == PQPING_OK && is_refused_again(failed));
}

/* libpq would print it among the lines of the log. */
static void ignore_notice(void *owner, const char *message)
{
    (void)owner, (void)message;
}

static PGconn *connect_to(const char *url)
{
    struct option_values values = option_values(url);
    PGconn *connection = memory_checked(libpq.connectdbParams(option_names, values.of, true));
    libpq.setNoticeProcessor(connection, ignore_notice, NULL);
    return connection;
}

static void *connect_blocking(void *argument)
{
    struct postgres_dial *dial = argument;
    dial->connection = connect_to(dial->url.data);
    if (libpq.status(dial->connection) == CONNECTION_OK)
        dial->backend = pooler_detect(dial->connection, connect_to, dial->url.data);
    let_go(dial);
    return NULL;
}

struct postgres_dial *postgres_dial_start(struct secret url)
{
    struct postgres_dial *dial = NEW(struct postgres_dial);
    buffer_append(&dial->url, url.revealed);
    dial->owners = 2;
    if (thread_start(&dial->thread, connect_blocking, dial) != 0)
        memory_exhausted();
    return dial;
}

PGconn *postgres_dial_finish(struct postgres_dial *dial, span_ms patience, struct backend *backend)
{
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    int64_t nanoseconds = until.tv_nsec + patience * 1000000;
    until.tv_sec += nanoseconds / 1000000000;
    until.tv_nsec = nanoseconds % 1000000000;
    if ((patience > 0 ? pthread_timedjoin_np(dial->thread, NULL, &until)
                      : pthread_tryjoin_np(dial->thread, NULL)) != 0)
        return NULL;
    PGconn *connection = dial->connection;
    dial->connection = NULL;
    *backend = dial->backend;
    let_go(dial);
    return connection;
}

void postgres_dial_abandon(struct postgres_dial *dial)
{
    PGconn *connection = postgres_dial_finish(dial, 0, &(struct backend){0});
    if (connection) {
        libpq.finish(connection);
        return;
    }
    any_abandoned = true;
    pthread_detach(dial->thread);
    let_go(dial);
}

bool postgres_dial_was_abandoned(void)
{
    return any_abandoned;
}
