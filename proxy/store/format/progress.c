#include "proxy/store/format/progress.h"

#include <poll.h>

#include "proxy/store/clock.h"
#include "proxy/store/engine/engine.h"

enum {
    PAUSE_MS = 25
};

struct progress progress_begin(struct database *database)
{
    return (struct progress){database, since_boot() + SECOND_MS};
}

void progress_tell(struct progress *progress, const char *format, ...)
{
    struct database *database = progress->database;
    if (!database->progress || sql_failed(database))
        return;
    SCOPED(buffer_release) struct buffer phrase = {0};
    if (since_boot() >= progress->tell_at) {
        progress->tell_at = since_boot() + SECOND_MS;
        va_list arguments;
        va_start(arguments, format);
        buffer_format_list(&phrase, format, arguments);
        va_end(arguments);
    }
    database->progress(database, phrase.data);
}

void progress_pause(void)
{
    poll(NULL, 0, PAUSE_MS);
}
