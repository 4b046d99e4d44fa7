#include "proxy/store/repair/repair.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "proxy/store/engine/engine.h"
#include "proxy/store/engine/sqlite/file.h"
#include "proxy/store/format/migrate.h"
#include "proxy/store/format/schema.h"
#include "proxy/store/repair/format_1.h"
#include "proxy/store/repair/mend.h"
#include "proxy/store/repair/salvage.h"
#include "proxy/store/repair/swap.h"

enum {
    FORMAT_AT = 60 /* in the file's header */
};

struct repair {
    struct folder folder;
    struct image image;
    enum file_verdict verdict;
    struct buffer symptom; /* why it is not FILE_OPEN */
    struct buffer cause;   /* of a failure to repair */
};

static bool fail(struct repair *repair, const char *what)
{
    buffer_format(&repair->cause, "%s: %s", what, strerror(errno));
    return false;
}

/* ---- The report ---- */

static void list_tables(const struct salvage *salvage, struct buffer *report)
{
    buffer_format(report, "\nRows saved:\n");
    for (const struct shelf *shelf = salvage->shelves; shelf < salvage->shelves + salvage->count; shelf++)
        if (shelf->is_table && strcmp(shelf->name, "ledger") != 0 && (shelf->saved || shelf->has_losses))
            buffer_format(report, "  %-16s %8" PRId64 "%s\n", shelf->name, shelf->saved,
                          shelf->has_losses || !shelf->has_root ? "  (some may be gone)" : "");
}

/* It comes first, since the lists that follow can name only runs that have left a trace. */
static void warn_of_runs(const struct salvage *salvage, struct buffer *report)
{
    const struct shelf *runs = salvage_shelf(salvage, SLICE("runs"));
    if (runs && (runs->has_losses || !runs->has_root))
        buffer_format(report, "\n%s Put back a backup, or hand over again those that the API has not had.\n",
                      runs->saved ? "Some runs may be gone, and more than are listed here."
                                  : "No run could be saved. All that the store held are gone.");
}

static bool is_in_doubt(const struct salvage *salvage, const char *table)
{
    const struct shelf *shelf = salvage_shelf(salvage, slice_of(table));
    return shelf && (shelf->has_losses || !shelf->has_root || shelf->unsure);
}

static void warn(const struct salvage *salvage, const struct image *image, struct buffer *report)
{
    if (image->has_gap)
        buffer_format(report,
                      "\nThe log has lost some changes. Runs that were accepted in them may be gone with no "
                      "trace, and what was deleted or cancelled since may be back.\n");
    if (is_in_doubt(salvage, "chains") || is_in_doubt(salvage, "tokens"))
        buffer_format(report, "\nA rotated refresh token may be gone or out of date. If its issuer answers "
                              "invalid_grant, give that connection or tenant a new refreshToken.\n");
    if (is_in_doubt(salvage, "sealers"))
        buffer_format(
            report, "\nThe list of the keys in use may be short. If there is a storeKey, run `postern store "
                    "rekey` before you take a key out of it.\n");
    if (is_in_doubt(salvage, "tenants"))
        buffer_format(report,
                      "\nTenants may be gone or out of date. Put each of them again, and delete again those "
                      "that are back.\n");
}

/* ---- The work ---- */

static int64_t read_format(const struct image *image)
{
    SCOPED(view_release) struct view view = view_of(image, image->log.count);
    uint8_t page[UNGUARDED_PAGE_BYTES];
    int64_t written = view_read(&view, 1, page) ? big_endian_at(page + FORMAT_AT) : 0;
    return GREATER(written, image->guarded ? STORE_FORMAT : 1);
}

/* SQLite's check leaves out free pages, which a running Postern reads too. */
static bool is_sound(struct repair *repair)
{
    struct sqlite_file file;
    repair->verdict = sqlite_file_open(&file, &repair->folder, CHECK_FOR_REPAIR, &repair->symptom);
    sqlite_file_close(&file, false);
    if (repair->verdict != FILE_OPEN || !repair->image.guarded)
        return repair->verdict == FILE_OPEN;
    SCOPED(view_release) struct view view = view_of(&repair->image, repair->image.log.count);
    buffer_format(&repair->symptom, "a page that is not in use fails its checksum");
    return view_is_whole(&view);
}

/* So it is with a store that has been put back from a backup since damage was met. */
static bool withdraw_damage(struct repair *repair, struct buffer *report)
{
    buffer_format(report, "The store is sound, and was left as it is.\n");
    struct testimony testimony = witness_read(&repair->folder);
    if (!testimony.damaged)
        return true;
    testimony.damaged = false;
    int witness = witness_open(&repair->folder);
    bool written = (witness_write(witness, &testimony) && fsync(witness) == 0) ||
                   fail(repair, WITNESS_FILE " cannot be written");
    close(witness);
    buffer_format(report, "Damage that a Postern once met is no longer there, so the next will use it.\n");
    return written;
}

static void fill(struct repair *repair, struct database *draft, struct salvage *salvage,
                 struct buffer *report)
{
    int64_t format = read_format(&repair->image);
    draft->engine->begin(draft, false);
    if (format == 1)
        format_1_lay_out(draft);
    else
        store_migrate(draft);
    salvage_rows(salvage, &repair->image, draft, format);
    if (repair->verdict == FILE_REFUSED && !sql_failed(draft) &&
        !salvage_shelf(salvage, SLICE("ledger"))->has_root)
        sql_fail(draft, "%s", repair->symptom.data);
    if (sql_failed(draft))
        return;
    store_migrate(draft);

    buffer_format(report, "The store was damaged: %s.\n", repair->symptom.data);
    warn_of_runs(salvage, report);
    mend_store(draft, &salvage->arena, report);
    list_tables(salvage, report);
    warn(salvage, &repair->image, report);
    if (!sql_failed(draft))
        draft->engine->commit(draft);
    /* Dropping a table may leave a free page that was never written, and so has no checksum. */
    if (format == 1 && !sql_failed(draft))
        draft->engine->scrub(draft);
}

static bool make_draft(struct repair *repair, struct buffer *report)
{
    SCOPED(buffer_release) struct buffer path = {0};
    buffer_format(&path, "%s/" DRAFT_FOLDER, repair->folder.path.data);
    swap_clear_draft(&repair->folder);
    struct database *draft = sqlite_open(path.data, &repair->cause);
    if (!draft)
        return false;
    struct salvage salvage = {0};
    if (!sql_failed(draft))
        fill(repair, draft, &salvage, report);
    bool filled = !sql_failed(draft);
    buffer_append(&repair->cause, buffer_slice(&draft->error));
    database_close(draft, filled);
    arena_release(&salvage.arena);
    return filled;
}

static bool end_swap(struct repair *repair, struct buffer *report)
{
    SCOPED(buffer_release) struct buffer kept = {0};
    if (!swap_end(&repair->folder, &kept, report))
        return fail(repair, "the repaired database cannot be put in its place");
    buffer_format(report, "\nThe store is repaired. The original and this report are in %s/%s.\n",
                  repair->folder.path.data, kept.data);
    return true;
}

static bool replace(struct repair *repair, struct buffer *report)
{
    SCOPED(buffer_release) struct buffer findings = {0};
    bool begun = make_draft(repair, &findings) && (swap_begin(&repair->folder, buffer_slice(&findings)) ||
                                                   fail(repair, "the repaired database cannot be saved"));
    swap_clear_draft(&repair->folder);
    return begun && end_swap(repair, report);
}

static bool examine_and_repair(struct repair *repair, struct buffer *report)
{
    if (swap_has_begun(&repair->folder))
        return end_swap(repair, report);
    bool repaired = false;
    if (!image_open(&repair->image, &repair->folder))
        fail(repair, "its files cannot be read");
    else if (read_format(&repair->image) > STORE_FORMAT)
        buffer_format(&repair->cause, "it was written by a newer Postern");
    else
        repaired = is_sound(repair) ? withdraw_damage(repair, report) : replace(repair, report);
    image_close(&repair->image);
    return repaired;
}

/* Opening a folder would make a store in it. */
static bool has_store(const char *path)
{
    static const char *const names[] = {SQLITE_FILE, SQLITE_LOG_FILE, WITNESS_FILE, REPAIRED_FILE};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        SCOPED(buffer_release) struct buffer file = {0};
        buffer_format(&file, "%s/%s", path, names[i]);
        if (access(file.data, F_OK) == 0 || errno != ENOENT)
            return true;
    }
    return false;
}

bool store_repair(const char *path, struct buffer *report, struct buffer *error)
{
    if (!has_store(path)) {
        buffer_format(error, "There is no store in %s.", path);
        return false;
    }
    struct repair repair = {0};
    bool repaired = folder_open(&repair.folder, path, &repair.cause);
    if (repaired) {
        repaired = examine_and_repair(&repair, report);
        folder_close(&repair.folder);
    }
    if (!repaired)
        buffer_format(error, "The store %s cannot be repaired: %s.", path, repair.cause.data);
    buffer_release(&repair.symptom);
    buffer_release(&repair.cause);
    return repaired;
}
