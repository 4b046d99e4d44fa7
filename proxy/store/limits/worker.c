#include "proxy/store/limits/worker.h"

#include "proxy/store/engine/opening.h"
#include "proxy/store/engine/worker.h"
#include "proxy/store/format/migrate.h"

static struct worker worker;
static void (*listener)(struct slice notice);

static void work_one(struct database *database, struct store_job *job)
{
    bool writes = job->access != STORE_READ;
    if (writes)
        database->engine->begin(database, job->access == STORE_SYNCED);
    job->work(database, job);
    if (writes && !sql_failed(database))
        database->engine->commit(database);
    job->result = sql_failed(database) ? STORE_FAILED : STORE_OK;
    if (sql_failed(database))
        database_recover(database);
}

static void work_each(struct database *database, struct store_jobs *jobs, struct store_status *status)
{
    (void)status;
    struct store_job *job = NULL;
    STAILQ_FOREACH (job, jobs, link)
        work_one(database, job);
}

static void hear_each(struct slice lines)
{
    while (lines.length)
        listener(slice_cut(&lines, '\n'));
}

bool limits_worker_open(struct secret url, void (*heard)(struct slice notice), struct buffer *error)
{
    struct database *database = postgres_open_for_limits(url);
    database->admit = format_require_known;
    listener = heard;
    worker = (struct worker){.work = work_each, .heard = hear_each};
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
