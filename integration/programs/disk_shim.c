/* A disk that promises no more than POSIX does, and fails when told to. integration/soak/disk.py drives it.
 *
 * Files under $DISK_SHIM/volume work as usual. Beside them, $DISK_SHIM/platter/INODE holds what a power cut
 * would leave of each: a file's synced bytes, or a folder's synced entries. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "policy/value/basics.h"

/* Shared with the test, through the file $DISK_SHIM/controls. */
static volatile struct controls {
    int64_t operations;       /* so far: writes, syncs and changes of size */
    int64_t fail_from;        /* the first operation to fail */
    int64_t fail_until;       /* the first to work again */
    int64_t error;            /* an errno, or 0 to cut the power */
    int64_t capacity;         /* in bytes */
    int64_t last_folder_sync; /* the number of that operation */
} * controls;

static struct unsynced {
    ino_t inode;
    off_t offset;
    size_t length;
} unsynced[1 << 16];
static size_t unsynced_count;

static char volume[PATH_MAX];
static int platter;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static long must(long result)
{
    assert(result >= 0);
    return result;
}

__attribute__((constructor)) static void attach(void)
{
    const char *path = getenv("DISK_SHIM");
    assert(path);
    snprintf(volume, sizeof volume, "%s/volume", path);
    int folder = (int)must(open(path, O_PATH | O_CLOEXEC));
    int file = (int)must(openat(folder, "controls", O_RDWR | O_CLOEXEC));
    platter = (int)must(openat(folder, "platter", O_PATH | O_CLOEXEC));
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    close(folder);
}

static bool is_on_volume(int descriptor, struct stat *status)
{
    if (!controls) /* another library's constructor runs before ours */
        return false;
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, volume, strlen(volume)) == 0 &&
           fstat(descriptor, status) == 0;
}

static int64_t used;

static int add_size(const char *path, const struct stat *status, int kind)
{
    (void)path;
    used += kind == FTW_F ? status->st_size : 0;
    return 0;
}

/* With the lock held. */
static int64_t room_left(void)
{
    used = 0;
    ftw(volume, add_size, 4);
    return GREATER(controls->capacity - used, 0);
}

/* Counts an operation. False, with errno set, if it is to fail. */
static bool may_go_ahead(off_t growth)
{
    pthread_mutex_lock(&lock);
    int64_t number = controls->operations++;
    int error = growth <= 0 || growth <= room_left() ? 0 : ENOSPC;
    if (number >= controls->fail_from && number < controls->fail_until) {
        error = (int)controls->error;
        if (!error)
            raise(SIGKILL);
    }
    pthread_mutex_unlock(&lock);
    errno = error;
    return !error;
}

static int open_on_platter(const char *name, int flags)
{
    return (int)must(openat(platter, name, O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0600));
}

/* Linux forgets what a failed sync was to write, so the next sync succeeds without it. */
static void sync_file(int descriptor, const struct stat *status, const char *name, bool succeeds)
{
    int copy = open_on_platter(name, 0);
    size_t kept = 0;
    for (size_t i = 0; i < unsynced_count; i++) {
        off_t from = unsynced[i].offset;
        off_t to = from;
        if (unsynced[i].inode != status->st_ino)
            unsynced[kept++] = unsynced[i];
        else if (succeeds)
            must(copy_file_range(descriptor, &from, copy, &to, unsynced[i].length, 0));
    }
    unsynced_count = kept;
    if (succeeds)
        must(syscall(SYS_ftruncate, copy, status->st_size));
    close(copy);
}

/* A link to each file keeps its number from being used again while the entry may still come back. */
static void sync_folder(int descriptor, const char *name)
{
    DIR *folder = fdopendir((int)must(openat(descriptor, ".", O_RDONLY | O_CLOEXEC)));
    int draft = open_on_platter("draft", O_TRUNC);
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        char link[32];
        snprintf(link, sizeof link, "%lu.cached", entry->d_ino);
        bool is_file = linkat(descriptor, entry->d_name, platter, link, 0) == 0 || errno == EEXIST;
        dprintf(draft, "%lu %s %s\n", entry->d_ino, is_file ? "file" : "folder", entry->d_name);
    }
    close(draft);
    closedir(folder);
    must(renameat(platter, "draft", platter, name));
}

int fsync(int fd)
{
    struct stat status;
    if (!is_on_volume(fd, &status))
        return (int)syscall(SYS_fsync, fd);
    int error = may_go_ahead(0) ? 0 : errno;
    if (S_ISDIR(status.st_mode))
        controls->last_folder_sync = controls->operations - 1;
    char name[32];
    snprintf(name, sizeof name, "%lu", status.st_ino);
    pthread_mutex_lock(&lock);
    if (!S_ISDIR(status.st_mode))
        sync_file(fd, &status, name, !error);
    else if (!error)
        sync_folder(fd, name);
    pthread_mutex_unlock(&lock);
    errno = error;
    return error ? -1 : 0;
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    struct stat status;
    if (is_on_volume(fd, &status)) {
        if (!may_go_ahead(offset + (off_t)n - status.st_size))
            return -1;
        pthread_mutex_lock(&lock);
        assert(unsynced_count < COUNT_OF(unsynced));
        unsynced[unsynced_count++] = (struct unsynced){status.st_ino, offset, n};
        pthread_mutex_unlock(&lock);
    }
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}

int ftruncate(int fd, off_t length)
{
    struct stat status;
    if (is_on_volume(fd, &status) && !may_go_ahead(0))
        return -1;
    return (int)syscall(SYS_ftruncate, fd, length);
}

int posix_fallocate(int fd, off_t offset, off_t len)
{
    struct stat status;
    if (is_on_volume(fd, &status) && !may_go_ahead(offset + len - status.st_size))
        return errno;
    return syscall(SYS_fallocate, fd, 0, offset, len) == 0 ? 0 : errno;
}

int fstatvfs(int fildes, struct statvfs *buf)
{
    assert(is_on_volume(fildes, &(struct stat){0}));
    pthread_mutex_lock(&lock);
    *buf = (struct statvfs){
        .f_frsize = 1, .f_blocks = (fsblkcnt_t)controls->capacity, .f_bavail = (fsblkcnt_t)room_left()};
    pthread_mutex_unlock(&lock);
    return 0;
}

#define ALSO_CALLED(name, other) __typeof__(name) other __attribute__((alias(#name)))
ALSO_CALLED(fsync, fdatasync);
ALSO_CALLED(pwrite, pwrite64);
ALSO_CALLED(ftruncate, ftruncate64);
ALSO_CALLED(posix_fallocate, posix_fallocate64);
