#include "proxy/store/runs/erase.h"

#include <inttypes.h>

#include "proxy/store/ledger.h"
#include "proxy/store/runs/run.h"

/* Foreign keys would do the same, at the price of a check for every row that is added. */
#define DELETE_FROM(table) \
    "DELETE FROM " table " WHERE run {among} SELECT CAST(value AS BIGINT) FROM {listed}($1{as_json}) {end}"
static const char *const belongings[] = {DELETE_FROM("requests"), DELETE_FROM("parts"), DELETE_FROM("seen"),
                                         DELETE_FROM("excerpts")};

int64_t erase_deleted(struct database *database)
{
    SCOPED(buffer_release) struct buffer numbers = {0};
    int64_t count = 0;
    for (; sql_next(database); count++) {
        buffer_format(&numbers, "%c%" PRId64, count ? ',' : '[', sql_take_integer(database));
        ledger_count(run_take_state(database), -1);
        ledger_add_run_bytes(-sql_take_integer(database));
    }
    buffer_append(&numbers, SLICE("]"));
    for (size_t i = 0; count && i < COUNT_OF(belongings); i++)
        SQL(database, belongings[i], sql_text(buffer_slice(&numbers)));
    return count;
}
