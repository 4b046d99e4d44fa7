#include "proxy/store/repair/swap.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proxy/store/engine/sqlite/witness.h"

#define REPORT_FILE "report.txt"
#define IN_DRAFT(name) DRAFT_FOLDER "/" name

static bool move(const struct folder *folder, const char *from, const char *to)
{
    return renameat(folder->descriptor, from, folder->descriptor, to) == 0;
}

static bool move_if_there(const struct folder *folder, const char *from, const char *to)
{
    return move(folder, from, to) || errno == ENOENT;
}

/* The draft's names first, so that a file which moves is never in neither place. */
static bool sync_names(const struct folder *folder)
{
    struct folder draft = {.descriptor =
                               openat(folder->descriptor, DRAFT_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
    bool synced = draft.descriptor >= 0 && folder_sync(&draft);
    folder_close(&draft);
    return synced && folder_sync(folder);
}

static void remove_trappings(const struct folder *folder)
{
    unlinkat(folder->descriptor, IN_DRAFT(RESERVE_FILE), 0);
    unlinkat(folder->descriptor, IN_DRAFT(WITNESS_FILE), 0);
}

void swap_clear_draft(const struct folder *folder)
{
    if (swap_has_begun(folder))
        return;
    remove_trappings(folder);
    unlinkat(folder->descriptor, IN_DRAFT(SQLITE_LOG_FILE), 0);
    unlinkat(folder->descriptor, IN_DRAFT(SQLITE_FILE), 0);
    unlinkat(folder->descriptor, IN_DRAFT(REPORT_FILE), 0);
    unlinkat(folder->descriptor, DRAFT_FOLDER, AT_REMOVEDIR);
}

static bool write_report(const struct folder *folder, struct slice report)
{
    int file = openat(folder->descriptor, IN_DRAFT(REPORT_FILE), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC,
                      S_IRUSR | S_IWUSR);
    if (file < 0)
        return false;
    errno = ENOSPC; /* is why a write falls short */
    bool written = pwrite(file, report.data, report.length, 0) == (ssize_t)report.length && fsync(file) == 0;
    close(file);
    return written;
}

/* Root may repair the store of another user, who must be able to use it afterwards. */
static bool keep_owner(const struct folder *folder)
{
    struct stat status;
    if (geteuid() != 0 || (fstatat(folder->descriptor, SQLITE_FILE, &status, 0) != 0 &&
                           fstat(folder->descriptor, &status) != 0))
        return true;
    return fchownat(folder->descriptor, IN_DRAFT(SQLITE_FILE), status.st_uid, status.st_gid, 0) == 0;
}

bool swap_begin(const struct folder *folder, struct slice report)
{
    errno = EIO;
    if (folder_file_size(folder, IN_DRAFT(SQLITE_LOG_FILE)) >= 0) /* so its last checkpoint failed */
        return false;
    remove_trappings(folder);
    return keep_owner(folder) && write_report(folder, report) && sync_names(folder) &&
           move(folder, IN_DRAFT(SQLITE_FILE), REPAIRED_FILE) && sync_names(folder);
}

bool swap_has_begun(const struct folder *folder)
{
    return folder_file_size(folder, REPAIRED_FILE) >= 0;
}

/* `damaged-1` and so on: the last of them that is there, or the one after it. */
static void name_kept(const struct folder *folder, bool is_new, struct buffer *name)
{
    int number = 0;
    do {
        buffer_truncate(name, 0);
        buffer_format(name, "damaged-%d", ++number);
    } while (folder_file_size(folder, name->data) >= 0);
    buffer_truncate(name, 0);
    buffer_format(name, "damaged-%d", number - !is_new);
}

static void read_report(const struct folder *folder, const char *kept, struct buffer *report)
{
    SCOPED(buffer_release) struct buffer name = {0};
    buffer_format(&name, "%s/" REPORT_FILE, kept);
    int file = openat(folder->descriptor, name.data, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    for (ssize_t count; (count = read(file, buffer_reserve(report, 64 * KIB), 64 * KIB)) > 0;)
        buffer_commit(report, (size_t)count);
    close(file);
}

static bool set_original_aside(const struct folder *folder, const char *kept)
{
    return move_if_there(folder, SQLITE_LOG_FILE, IN_DRAFT(SQLITE_LOG_FILE)) &&
           move_if_there(folder, WITNESS_FILE, IN_DRAFT(WITNESS_FILE)) &&
           move_if_there(folder, SQLITE_FILE, IN_DRAFT(SQLITE_FILE)) && sync_names(folder) &&
           move(folder, DRAFT_FOLDER, kept) && folder_sync(folder);
}

bool swap_end(const struct folder *folder, struct buffer *kept, struct buffer *report)
{
    bool has_draft = folder_file_size(folder, DRAFT_FOLDER) >= 0;
    name_kept(folder, has_draft, kept);
    if (has_draft && !set_original_aside(folder, kept->data))
        return false;
    errno = EEXIST;
    if (folder_file_size(folder, SQLITE_FILE) >= 0 || !move(folder, REPAIRED_FILE, SQLITE_FILE) ||
        !folder_sync(folder))
        return false;
    read_report(folder, kept->data, report);
    return true;
}
