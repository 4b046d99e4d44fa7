#include "proxy/store/engine/sqlite/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define LARGEST_RESERVE_BYTES (8 * MIB)

/* What goes wrong on the way shows when the folder is opened, but only the last error names the cause. */
static int make_folders(const char *path)
{
    struct slice whole = slice_of(path);
    SCOPED(buffer_release) struct buffer prefix = {0};
    int error = 0;
    for (size_t end = 1; end <= whole.length; end++) {
        if (end < whole.length && whole.data[end] != '/')
            continue;
        buffer_append(&prefix, slice_skip(slice_take(whole, end), prefix.length));
        if (mkdir(prefix.data, S_IRWXU) != 0 && errno != EEXIST && !error)
            error = errno;
    }
    return error;
}

/* A small volume, or a low limit on the size of files, gets a reserve in proportion. */
static int64_t fitting_reserve(int descriptor)
{
    uint64_t bytes = LARGEST_RESERVE_BYTES;
    struct statvfs volume;
    if (fstatvfs(descriptor, &volume) == 0 && volume.f_blocks)
        bytes = LESSER(bytes, volume.f_blocks * volume.f_frsize / 4);
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0)
        bytes = LESSER(bytes, limit.rlim_cur / 4);
    return (int64_t)bytes;
}

bool folder_open(struct folder *folder, const char *path, struct buffer *error)
{
    int not_made = make_folders(path);
    *folder = (struct folder){.descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    if (folder->descriptor < 0) {
        buffer_format(error, "the folder cannot be %s: %s", not_made ? "made" : "opened",
                      strerror(not_made ? not_made : errno));
        return false;
    }
    if (faccessat(folder->descriptor, ".", W_OK, 0) != 0) {
        buffer_format(error, "the folder cannot be written: %s", strerror(errno));
    } else if (flock(folder->descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        buffer_format(error, "it is locked, because it is in use by another process");
    } else {
        buffer_format(&folder->path, "%s%s", path[0] == '/' ? "" : "./", path);
        folder->largest_reserve_bytes = fitting_reserve(folder->descriptor);
        return true;
    }
    folder_close(folder);
    return false;
}

static bool sync_one(int descriptor)
{
    return fsync(descriptor) == 0 || errno == EINVAL; /* from a file system that has nothing to sync */
}

bool folder_sync(const struct folder *folder)
{
    return sync_one(folder->descriptor);
}

bool folder_sync_parents(const struct folder *folder)
{
    struct stat inner;
    if (fstat(folder->descriptor, &inner) != 0)
        return false;
    SCOPED(buffer_release) struct buffer path = {0};
    for (struct stat outer;; inner = outer) {
        buffer_append(&path, SLICE("../"));
        /* We cannot have made a folder in one that we may not write, or that is on another volume. */
        if (faccessat(folder->descriptor, path.data, R_OK | W_OK, 0) != 0 ||
            fstatat(folder->descriptor, path.data, &outer, 0) != 0 || outer.st_dev != inner.st_dev ||
            outer.st_ino == inner.st_ino)
            return true;
        int parent = openat(folder->descriptor, path.data, O_RDONLY | O_CLOEXEC);
        if (parent < 0)
            return false;
        bool synced = sync_one(parent);
        close(parent);
        if (!synced)
            return false;
    }
}

void folder_close(struct folder *folder)
{
    close(folder->descriptor);
    buffer_release(&folder->path);
}

int64_t folder_file_size(const struct folder *folder, const char *name)
{
    struct stat status;
    return fstatat(folder->descriptor, name, &status, 0) == 0 ? status.st_size : -1;
}

int64_t folder_free_bytes(const struct folder *folder)
{
    struct statvfs volume;
    if (fstatvfs(folder->descriptor, &volume) != 0 || !volume.f_blocks)
        return INT64_MAX;
    return (int64_t)LESSER(volume.f_bavail * volume.f_frsize, (uint64_t)INT64_MAX);
}

void folder_size_reserve(struct folder *folder, int64_t bytes)
{
    folder->reserve_bytes = LESSER(bytes, folder->largest_reserve_bytes);
    folder->reserved = folder_file_size(folder, RESERVE_FILE) == folder->reserve_bytes;
}

void folder_reserve(struct folder *folder)
{
    int file = openat(folder->descriptor, RESERVE_FILE, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0)
        return;
    folder->reserved = posix_fallocate(file, 0, 2 * folder->reserve_bytes) == 0 &&
                       ftruncate(file, folder->reserve_bytes) == 0;
    close(file);
    if (!folder->reserved)
        folder_release(folder);
}

void folder_release(struct folder *folder)
{
    unlinkat(folder->descriptor, RESERVE_FILE, 0);
    folder->reserved = false;
}
