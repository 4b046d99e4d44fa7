#include "proxy/store/engine/opening.h"

#include <errno.h>
#include <sys/stat.h>

#include "policy/settings/location.h"
#include "proxy/store/engine/sqlite/file.h"
#include "proxy/store/format/migrate.h"
#include "proxy/store/format/moved.h"
#include "proxy/store/format/schema.h"

/* A URL is never shown, as it may hold a password. */
void database_explain(struct secret location, const char *cause, struct buffer *error)
{
    if (location_is_url(location))
        buffer_format(error, "The PostgreSQL store cannot be used: %s.", cause);
    else
        buffer_format(error, "The store %s cannot be used: %s.", location.revealed.data, cause);
}

struct database *database_unless_failed(struct database *database, struct secret location,
                                        struct buffer *error)
{
    if (!sql_failed(database))
        return database;
    database_explain(location, database->error.data, error);
    database_close(database, false);
    return NULL;
}

struct database *database_connect(struct secret location, struct buffer *cause)
{
    if (location_is_url(location))
        return postgres_open(location, cause);
    struct database *database = sqlite_open(location.revealed.data, cause);
    if (database)
        moved_refuse(database, location.revealed.data);
    return database;
}

void database_prepare(struct database *database)
{
    if (!sql_failed(database))
        database->engine->begin(database, true);
    if (!sql_failed(database))
        store_migrate(database);
    database->admit = format_require_current;
}

struct database *database_open(struct secret location, struct buffer *error)
{
    SCOPED(buffer_release) struct buffer cause = {0};
    struct database *database = database_connect(location, &cause);
    if (!database) {
        database_explain(location, cause.data, error);
        return NULL;
    }
    database_prepare(database);
    return database_unless_failed(database, location, error);
}

bool folder_holds_store(const char *folder, struct buffer *error)
{
    SCOPED(buffer_release) struct buffer file = {0};
    buffer_format(&file, "%s/" SQLITE_FILE, folder);
    if (stat(file.data, &(struct stat){0}) == 0 || errno != ENOENT)
        return true;
    buffer_format(error, "There is no store in %s.", folder);
    return false;
}

struct database *database_open_as_it_is(struct secret location, struct buffer *error)
{
    if (!location_is_url(location) && !folder_holds_store(location.revealed.data, error))
        return NULL;
    SCOPED(buffer_release) struct buffer cause = {0};
    struct database *database = database_connect(location, &cause);
    if (!database) {
        database_explain(location, cause.data, error);
        return NULL;
    }
    if (!sql_failed(database))
        database->engine->begin(database, true);
    if (!sql_failed(database) && database->engine->read_version(database) != STORE_FORMAT)
        sql_refuse(database,
                   "it is empty, or another version of Postern wrote it; first start this one on it");
    database->admit = format_require_current;
    return database_unless_failed(database, location, error);
}
