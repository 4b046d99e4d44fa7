#include "proxy/store/runs/erase.h"

#include <inttypes.h>

#include "proxy/store/ledger.h"
#include "proxy/store/runs/run.h"

/* Foreign keys would do the same, at the price of a check for every row that is added. */
#define DELETE_FROM(table) \
    "DELETE FROM " table " WHERE run {among} SELECT CAST(value AS BIGINT) FROM {listed}($1{as_json}) {end}"
static const char *const belongings[] = {DELETE_FROM("requests"), DELETE_FROM("parts"), DELETE_FROM("seen"),
                                         DELETE_FROM("excerpts")};

void erase_take(struct database *database, struct erasure *erasure)
{
    erasure_release(erasure);
    for (; sql_next(database); erasure->count++) {
        buffer_format(&erasure->numbers, "%c%" PRId64, erasure->count ? ',' : '[',
                      sql_take_integer(database));
        ledger_count(run_take_state(database), -1);
        ledger_add_run_bytes(-sql_take_integer(database));
    }
    if (erasure->count)
        buffer_append(&erasure->numbers, SLICE("]"));
}

void erase_belongings(struct database *database, struct erasure *erasure)
{
    for (size_t i = 0; erasure->count && i < COUNT_OF(belongings); i++)
        SQL(database, belongings[i], sql_text(buffer_slice(&erasure->numbers)));
}

void erasure_release(struct erasure *erasure)
{
    buffer_release(&erasure->numbers);
    erasure->count = 0;
}

int64_t erase_deleted(struct database *database)
{
    SCOPED(erasure_release) struct erasure erasure = {0};
    erase_take(database, &erasure);
    erase_belongings(database, &erasure);
    return erasure.count;
}
