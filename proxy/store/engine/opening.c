#include "proxy/store/engine/opening.h"

#include "policy/settings/location.h"
#include "proxy/store/format/migrate.h"

/* A URL is never shown, as it may hold a password. */
static void explain(struct secret location, const struct buffer *cause, struct buffer *error)
{
    if (location_is_url(location))
        buffer_format(error, "The PostgreSQL store cannot be used: %s.", cause->data);
    else
        buffer_format(error, "The store %s cannot be used: %s.", location.revealed.data, cause->data);
}

struct database *database_unless_failed(struct database *database, struct secret location,
                                        struct buffer *error)
{
    if (!sql_failed(database))
        return database;
    explain(location, &database->error, error);
    database_close(database, false);
    return NULL;
}

struct database *database_open(struct secret location, struct buffer *error)
{
    SCOPED(buffer_release) struct buffer cause = {0};
    struct database *database = location_is_url(location) ? postgres_open(location, &cause)
                                                          : sqlite_open(location.revealed.data, &cause);
    if (!database) {
        explain(location, &cause, error);
        return NULL;
    }
    if (!sql_failed(database))
        database->engine->begin(database, true);
    if (!sql_failed(database))
        store_migrate(database);
    return database_unless_failed(database, location, error);
}
