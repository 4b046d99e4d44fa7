#include "proxy/store/engine/sqlite/chores.h"

#include <inttypes.h>

#include "proxy/io/log.h"
#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"

enum {
    ROOM_RETRY_MS = 200,
    SHRINK_STEP_MS = 20,
    LEAST_STEP_PAGES = 16,
    BUSY_SHRINK_GAP_MS = 100,
    QUIET_MS = 2000,
    PATROL_GAP_MS = 20,
    PATROL_STEP_BYTES = 1024 * 1024,
    /* Of the reserve, and of what the database may have past the limit. */
    LEAST_BYTES = 512 * 1024,
    MOST_PAGES = INT32_MAX,
    AMPLE_BYTES = 256 * 1024 * 1024, /* far more than a batch writes */
};

/* The folder may have 1.25 times the limit: 1.125 for the database, 1/16 for the reserve, and no more than
 * that for the log. */
static _Atomic int64_t most_bytes = INT64_MAX / 2;

void sqlite_limit_size(int64_t bytes)
{
    most_bytes = LESSER(bytes, INT64_MAX / 2);
}

static int64_t count_bytes(const struct chores *chores, const char *pragma)
{
    return connection_number(chores->file->connection, pragma) * chores->page_bytes;
}

static void set_limit(const struct chores *chores, const char *name, int64_t value)
{
    SCOPED(buffer_release) struct buffer pragma = {0};
    buffer_format(&pragma, "PRAGMA %s = %" PRId64, name, value);
    sqlite3_exec(chores->file->connection, pragma.data, NULL, NULL, NULL);
}

/* ---- The log ---- */

bool chores_empty_log(struct chores *chores)
{
    return sqlite3_wal_checkpoint_v2(chores->file->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                     NULL) == SQLITE_OK;
}

/* The log is emptied at half the reserve's size, so the reserve always has room for what it holds. */
static int on_committed(void *argument, sqlite3 *connection, const char *name, int frames)
{
    struct chores *chores = argument;
    bool is_trusted = !chores->file->guard || guard_committed(chores->file->guard, frames);
    if (!is_trusted || frames * chores->page_bytes > chores->folder->reserve_bytes / 2)
        sqlite3_wal_checkpoint(connection, name);
    return SQLITE_OK;
}

/* ---- Size ---- */

static void follow_limit(struct chores *chores)
{
    if (chores->most_bytes == most_bytes)
        return;
    chores->most_bytes = most_bytes;
    folder_size_reserve(chores->folder, GREATER(chores->most_bytes / 16, LEAST_BYTES));
    set_limit(chores, "journal_size_limit", chores->folder->reserve_bytes);
}

bool chores_admit(struct chores *chores, int64_t bytes)
{
    if (chores->used_bytes < 0)
        chores->used_bytes =
            count_bytes(chores, "PRAGMA page_count") - count_bytes(chores, "PRAGMA freelist_count");
    int64_t limit = chores->most_bytes + GREATER(chores->most_bytes / 8, LEAST_BYTES);
    bool fits = chores->used_bytes + bytes <= limit;
    chores->used_bytes += fits ? bytes : 0;
    return fits;
}

/* SQLite asks this at each commit. */
static unsigned pages_to_give_back(void *argument, const char *name, unsigned pages, unsigned free_pages,
                                   unsigned page_bytes)
{
    (void)name;
    (void)pages;
    (void)free_pages;
    (void)page_bytes;
    const struct chores *chores = argument;
    return chores->in_step ? (unsigned)chores->step_pages : 0;
}

/* Moves pages from the end of the file into free ones; the next checkpoint cuts the file. Returns whether
 * there is more to do.
 *
 * `PRAGMA incremental_vacuum` would search the whole list of free pages for each that it moves. This way
 * searches less, but how much depends on the list, so a step's size goes by the time of the last. */
static bool shrink(struct chores *chores)
{
    sqlite3 *connection = chores->file->connection;
    mono_ms began_at = since_boot();
    chores->in_step = true; /* the PRAGMA commits a write, even if it changes nothing */
    bool stepped = sqlite3_exec(connection, "PRAGMA auto_vacuum = FULL", NULL, NULL, NULL) == SQLITE_OK;
    chores->in_step = false;
    int64_t fitting = chores->step_pages * SHRINK_STEP_MS / (since_boot() - began_at + 1);
    int64_t most = LESSER(2 * chores->step_pages, chores->folder->reserve_bytes / 4 / chores->page_bytes);
    chores->step_pages = GREATER(LESSER(fitting, most), LEAST_STEP_PAGES);
    return stepped && count_bytes(chores, "PRAGMA freelist_count") > 0;
}

/* Deleting runs ends a full disk. */
static void seek_room(struct chores *chores)
{
    if (chores_empty_log(chores))
        shrink(chores);
    if (chores_empty_log(chores))
        folder_reserve(chores->folder);
    if (!chores->folder->reserved)
        chores->seek_room_at = since_boot() + ROOM_RETRY_MS;
}

/* A log that the database has no room to take in can never be emptied, and then not even a DELETE works. So
 * a transaction may add only such pages as fit twice, beside the free ones that it fills first and those that
 * the file has yet to take from the log. A quarter of the reserve stays for the log of deletions. */
static int64_t count_allowed_pages(const struct chores *chores, int64_t free_bytes)
{
    const struct folder *folder = chores->folder;
    int64_t bytes = count_bytes(chores, "PRAGMA page_count");
    int64_t owed = GREATER(bytes - folder_file_size(folder, SQLITE_FILE), 0);
    int64_t spare = free_bytes + (folder->reserved ? folder->reserve_bytes : 0) - folder->reserve_bytes / 4 -
                    owed - count_bytes(chores, "PRAGMA freelist_count");
    return LESSER((bytes + GREATER(spare / 2, 0)) / chores->page_bytes, MOST_PAGES);
}

static void ration_growth(struct chores *chores)
{
    if (!chores->folder->reserved)
        chores_empty_log(chores);
    int64_t free_bytes = folder_free_bytes(chores->folder);
    bool is_short = free_bytes < AMPLE_BYTES;
    if (is_short || chores->is_rationed)
        set_limit(chores, "max_page_count", is_short ? count_allowed_pages(chores, free_bytes) : MOST_PAGES);
    chores->is_rationed = is_short;
}

/* Where runs come as fast as they go, free pages are soon used again. But a long list of them is slow to
 * search, so shrinking begins early, and a step follows each transaction that deletes. */
static bool is_roomy(const struct chores *chores)
{
    return count_bytes(chores, "PRAGMA freelist_count") > chores->folder->reserve_bytes / 2;
}

static void on_changed(void *argument, int operation, const char *name, const char *table, sqlite3_int64 row)
{
    (void)name;
    (void)row;
    struct chores *chores = argument;
    if (operation != SQLITE_DELETE || strcmp(table, "ledger") == 0)
        return;
    chores->has_deleted = true;
    chores->shrink_at = 0;
}

static void tidy(struct chores *chores, span_ms gap)
{
    bool is_quiet = since_boot() >= chores->worked_at + QUIET_MS;
    if (chores->shrinking || is_quiet || is_roomy(chores)) {
        chores->shrinking = shrink(chores);
        chores->has_deleted = chores->shrinking;
        if (!chores->shrinking)
            chores_empty_log(chores);
    }
    chores->shrink_at = since_boot() + (chores->shrinking ? gap : BUSY_SHRINK_GAP_MS);
}

/* ---- Damage ---- */

static void patrol(struct chores *chores)
{
    struct guard *guard = chores->file->guard;
    if (!guard_patrol(guard, &chores->patrol_offset, PATROL_STEP_BYTES)) {
        chores_empty_log(chores);
        chores->patrol_at = since_boot() + ROOM_RETRY_MS;
        return;
    }
    chores->patrol_at = since_boot() + (chores->patrol_offset ? PATROL_GAP_MS : DAY_MS);
    if (!chores->patrol_offset && !guard_damage(guard))
        log_message(LOG_LEVEL_INFO, "store_checked", "Every page of the store has been read, and is sound.");
}

/* ---- When ---- */

static mono_ms do_due(struct chores *chores, span_ms shrink_gap)
{
    mono_ms now = since_boot();
    if (chores->has_deleted && now >= chores->shrink_at)
        tidy(chores, shrink_gap);
    if (now >= chores->patrol_at)
        patrol(chores);
    return chores->has_deleted ? LESSER(chores->shrink_at, chores->patrol_at) : chores->patrol_at;
}

void chores_before_transaction(struct chores *chores)
{
    chores->worked_at = since_boot();
    chores->used_bytes = -1;
    follow_limit(chores);
    if (!chores->folder->reserved && chores->worked_at >= chores->seek_room_at)
        seek_room(chores);
    do_due(chores, BUSY_SHRINK_GAP_MS);
    ration_growth(chores);
}

mono_ms chores_while_idle(struct chores *chores)
{
    return do_due(chores, since_boot() < chores->worked_at + BUSY_SHRINK_GAP_MS ? BUSY_SHRINK_GAP_MS : 0);
}

void chores_start(struct chores *chores, struct sqlite_file *file, struct folder *folder)
{
    *chores = (struct chores){
        .file = file,
        .folder = folder,
        .page_bytes = connection_number(file->connection, "PRAGMA page_size"),
        .patrol_at = !file->guard ? NEVER : since_boot() + (file->was_read_through ? DAY_MS : 0),
        .worked_at = since_boot(),
        .step_pages = LEAST_STEP_PAGES,
        .used_bytes = -1,
    };
    chores->has_deleted = is_roomy(chores);
    follow_limit(chores);
    sqlite3_wal_hook(file->connection, on_committed, chores);
    sqlite3_autovacuum_pages(file->connection, pages_to_give_back, chores, NULL);
    sqlite3_update_hook(file->connection, on_changed, chores);
}
