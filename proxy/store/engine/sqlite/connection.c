#include "proxy/store/engine/sqlite/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/value/memory.h"

bool connection_met_damage(sqlite3 *connection)
{
    int code = sqlite3_errcode(connection) & 0xff;
    return code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
}

void connection_explain(sqlite3 *connection, struct buffer *out)
{
    int code = sqlite3_errcode(connection) & 0xff;
    if (code == SQLITE_NOMEM)
        memory_exhausted();
    /* It may quote a damaged schema. */
    for (const char *byte = sqlite3_errmsg(connection); *byte; byte++)
        buffer_format(out, "%c", *byte >= ' ' && *byte <= '~' ? *byte : '?');
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && sqlite3_system_errno(connection))
        buffer_format(out, " (%s)", strerror(sqlite3_system_errno(connection)));
}

static int keep_first_value(void *out, int count, char **values, char **names)
{
    (void)names;
    struct buffer *value = out;
    if (count > 0 && value->length == 0)
        buffer_append(value, slice_of(values[0]));
    return 0;
}

bool connection_gives(sqlite3 *connection, const char *statements, const char *expected)
{
    SCOPED(buffer_release) struct buffer value = {0};
    return sqlite3_exec(connection, statements, keep_first_value, &value, NULL) == SQLITE_OK &&
           slice_equals(buffer_slice(&value), slice_of(expected));
}

int64_t connection_number(sqlite3 *connection, const char *pragma)
{
    SCOPED(buffer_release) struct buffer value = {0};
    sqlite3_exec(connection, pragma, keep_first_value, &value, NULL);
    int64_t number = 0;
    return slice_to_number(buffer_slice(&value), &number) ? number : 0;
}

/* Opening the file first gives it a private mode, which SQLite then gives to its log too, and keeps SQLite
 * from settling for reading only. */
sqlite3 *connection_open(const struct folder *folder, const char *name, int flags, const char *vfs,
                         struct buffer *error)
{
    int descriptor = openat(folder->descriptor, name, O_RDWR | O_CLOEXEC | flags, S_IRUSR | S_IWUSR);
    if (descriptor < 0) {
        buffer_format(error, "%s cannot be written: %s", name, strerror(errno));
        return NULL;
    }
    close(descriptor);

    SCOPED(buffer_release) struct buffer path = {0};
    buffer_format(&path, "%s/%s", folder->path.data, name);
    sqlite3 *connection = NULL;
    if (sqlite3_open_v2(path.data, &connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, vfs) ==
            SQLITE_OK &&
        sqlite3_exec(connection, "PRAGMA locking_mode = EXCLUSIVE", NULL, NULL, NULL) == SQLITE_OK)
        return connection;
    connection_explain(memory_checked(connection), error);
    sqlite3_close(connection);
    return NULL;
}
