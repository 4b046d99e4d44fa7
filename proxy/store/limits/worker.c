#include "proxy/store/limits/worker.h"

#include "proxy/store/engine/opening.h"
#include "proxy/store/engine/worker.h"
#include "proxy/store/format/migrate.h"

static struct worker worker;
static void (*listener)(struct slice notice);

static void hear_each(struct slice lines)
{
    while (lines.length)
        listener(slice_cut(&lines, '\n'));
}

bool limits_worker_open(struct secret url, void (*heard)(struct slice notice), struct buffer *error)
{
    struct database *database = postgres_open_for(POSTGRES_FOR_LIMITS, url);
    database->admit = format_require_known;
    listener = heard;
    worker = (struct worker){.work = batch_work_each, .heard = hear_each};
    worker_start(&worker, database);
    return database_unless_failed(database, url, error) != NULL;
}

void limits_worker_submit(struct store_job *job, enum store_access access,
                          void (*work)(struct database *database, struct store_job *job))
{
    job->access = access;
    job->work = work;
    worker_submit(&worker, job);
}

void limits_worker_finish(void)
{
    worker_finish(&worker);
}

void limits_worker_close(void)
{
    worker.database->hurried = true;
    worker_stop(&worker);
}

void limits_worker_notify(struct database *database, const char *format, ...)
{
    SCOPED(buffer_release) struct buffer notice = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_format_list(&notice, format, arguments);
    va_end(arguments);
    SQL(database, "SELECT pg_notify('postern_shares', $1)", sql_text(buffer_slice(&notice)));
}
