#include "proxy/store/format/moved.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proxy/store/engine/sqlite/folder.h"

#define MOVING_FILE "MOVING"
#define MOVED_FILE "MOVED"

static bool has_file(const char *folder, const char *name)
{
    SCOPED(buffer_release) struct buffer path = {0};
    buffer_format(&path, "%s/%s", folder, name);
    return access(path.data, F_OK) == 0;
}

enum moved_mark moved_read(const char *folder)
{
    if (has_file(folder, MOVED_FILE))
        return MOVED;
    return has_file(folder, MOVING_FILE) ? MOVING : NOT_MOVED;
}

/* The name says it all, so the file is empty, and a full disk seldom stands in its way. */
static bool change_names(int folder, enum moved_mark mark)
{
    switch (mark) {
    case NOT_MOVED:
        return unlinkat(folder, MOVING_FILE, 0) == 0;
    case MOVED:
        return renameat(folder, MOVING_FILE, folder, MOVED_FILE) == 0;
    case MOVING:
        break;
    }
    int file = openat(folder, MOVING_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return file >= 0 && close(file) == 0;
}

void moved_write(struct database *database, const char *folder, enum moved_mark mark)
{
    int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0 || !change_names(descriptor, mark) ||
        !folder_sync(&(struct folder){.descriptor = descriptor}))
        sql_fail(database, "it cannot be marked as moved: %s", strerror(errno));
    if (descriptor >= 0)
        close(descriptor);
}

void moved_refuse(struct database *database, const char *folder)
{
    switch (moved_read(folder)) {
    case NOT_MOVED:
        break;
    case MOVING:
        sql_refuse(database,
                   "`postern store copy` was cut off at its very end, so PostgreSQL may have its runs too."
                   " Run that again, with the same URL");
        break;
    case MOVED:
        sql_refuse(database,
                   "it was moved to PostgreSQL by `postern store copy`, so set \"store\" to that URL. Only if"
                   " no Postern has used the copy, or will, delete the file " MOVED_FILE
                   " to use the folder again");
        break;
    }
}
