#include "proxy/share/pause.h"

#include <stdlib.h>

#include "policy/value/map.h"
#include "policy/value/memory.h"
#include "proxy/io/loop.h"

/* A write on its way, which may outlast its pause. */
struct telling {
    struct store_pause stored;
    struct shared_pause *pause;
    mono_ms until;
};

/* A pause that the store holds. It is kept for a tenant that comes into use here before it is over. */
struct heard_pause {
    struct map_entry entry;
    store_ms ends_at;
    mono_ms until;
    char name[];
};

static struct multimap pauses;
static struct map heard;

static void tell(struct shared_pause *pause);

static void on_told(struct store_job *job)
{
    struct telling *telling = OWNER_OF(job, struct telling, stored.job);
    struct shared_pause *pause = telling->pause;
    if (pause)
        pause->telling = NULL;
    if (pause && job->result == STORE_OK && pause->untold_until == telling->until)
        pause->untold_until = 0;
    else if (pause && job->result == STORE_OK)
        tell(pause);
    buffer_release(&telling->stored.connection);
    free(telling);
}

/* One write at a time, as every ask that was under way may come back with a pause of its own. */
static void tell(struct shared_pause *pause)
{
    span_ms ms = pause->untold_until - loop_now();
    if (pause->telling || ms <= 0)
        return;
    struct telling *telling = pause->telling = NEW(struct telling);
    *telling = (struct telling){{.job.done = on_told, .ms = ms}, pause, pause->untold_until};
    buffer_append(&telling->stored.connection, buffer_slice(&pause->connection));
    store_pause(&telling->stored);
}

void shared_pause_begin(struct shared_pause *pause, span_ms ms)
{
    pause->untold_until = GREATER(pause->untold_until, loop_now() + ms);
    tell(pause);
}

void shared_pause_open(struct shared_pause *pause, struct slice connection,
                       void (*begun)(struct shared_pause *pause, span_ms ms))
{
    *pause = (struct shared_pause){.begun = begun};
    buffer_append(&pause->connection, connection);
    multimap_add(&pauses, &pause->by_connection, connection);
    const struct heard_pause *known = MAP_FIND(&heard, connection, struct heard_pause, entry);
    if (known && known->until > loop_now())
        begun(pause, known->until - loop_now());
}

void shared_pause_close(struct shared_pause *pause)
{
    if (!pause->begun)
        return;
    if (pause->telling)
        pause->telling->pause = NULL;
    multimap_remove(&pauses, &pause->by_connection);
    buffer_release(&pause->connection);
    pause->begun = NULL;
}

static void hear(const struct overview_row *row)
{
    struct heard_pause *known = MAP_FIND(&heard, row->name, struct heard_pause, entry);
    if ((known && known->ends_at == row->at) || row->from_now <= 0)
        return;
    if (!known) {
        known = memory_new(sizeof *known + row->name.length + 1);
        memcpy(known->name, row->name.data, row->name.length);
        map_add(&heard, &known->entry, slice_of(known->name));
    }
    known->ends_at = row->at;
    known->until = loop_now() + row->from_now;
    MULTIMAP_FOREACH_OF (pause, &pauses, row->name, struct shared_pause, by_connection)
        pause->begun(pause, row->from_now);
}

void shared_pauses_show(const struct overview_row *rows)
{
    for (const struct overview_row *row = rows; row; row = row->next)
        hear(row);
    MULTIMAP_FOREACH (pause, &pauses, struct shared_pause, by_connection)
        tell(pause);
}

void shared_pauses_forget(mono_ms over_by)
{
    MAP_FOREACH (known, &heard, struct heard_pause, entry) {
        if (known->until > over_by)
            continue;
        map_remove(&heard, &known->entry);
        free(known);
    }
}
